"""A shipped detector trained anew for each fold, so that every record meets one that never saw its question."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from citetrace.check.answers import Answer
from citetrace.check.detector import Heads
from citetrace.check.intake import batches
from citetrace.check.reader import Reader
from citetrace.check.settings import PRESETS
from citetrace.check.verdicts import Verdicts
from citetrace.model.transformer import Transformer
from citetrace.records import LabelledRecord
from citetrace.results import Result
from citetrace.study import training
from citetrace.study.cache import cached_rereader
from citetrace.study.corpus import Corpus, cases_of
from citetrace.study.dataset import group_of
from citetrace.study.fit import Fit, as_detector
from citetrace.study.labelled import Study


class HeldOut:
    def __init__(self, name: str, model: Transformer, records: list[LabelledRecord], cache: Path) -> None:
        self.name = name
        self._reader = Reader(model, PRESETS["citetrace" if name == "default" else name])
        self._reader.way = cached_rereader(model, self._reader.settings, cache)
        self.corpus, self.cases = Corpus.read(cases_of(records, planted=True), self._reader.way)
        self.whole = training.train(self.corpus)
        self.risks, self.flagged, self._by_group = training.cross_validate(self.corpus, training.train)

    def rows(self, records: Sequence[LabelledRecord], *kinds: str) -> np.ndarray:
        wanted = set(map(id, records))
        rows = np.array([id(case.record) in wanted for case in self.cases])
        return rows & self.corpus.of_kind(*kinds) if kinds else rows

    def read(self, records: Sequence[LabelledRecord]) -> Corpus:
        return Corpus.read(cases_of(records, planted=False), self._reader.way)[0]

    def check(self, records: Sequence[LabelledRecord]) -> list[Result]:
        """As `check` would, with repair."""
        answers, by_heads, results = [Answer.of(record) for record in records], defaultdict(list), {}
        for record, answer in zip(records, answers, strict=True):
            by_heads[id(self._heads(record))].append(answer)
        for own in by_heads.values():
            fit = Fit(self._heads(own[0].record), {"questions": 0, "citations": 0, "unsupported": 0}, {})
            detector = as_detector(fit, Study([], [], Path()), self._reader, name=self.name, credit=None)
            verdicts = Verdicts(detector, self._reader)
            for batch in batches(own):
                results.update(zip(batch, verdicts.results(batch), strict=True))
        return [results[answer] for answer in answers]

    def _heads(self, record: LabelledRecord) -> Heads:
        return self._by_group.get(group_of(record), self.whole)
