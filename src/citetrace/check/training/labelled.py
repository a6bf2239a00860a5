"""Score labelled records' citations through the cache."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from citetrace import defaults
from citetrace.check.answers import DEFAULT_PARSER, Query, RecordParser
from citetrace.check.scorers.loading import LanguageModelScorer, internal_scorer
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Score, Scorer
from citetrace.check.scorers.settings import Replay, Reread
from citetrace.check.training.dataset import UNKNOWN, LabelledQuery, cases_of, decided_cases, score_cases
from citetrace.check.training.records import citation_supports, decisions_of, group_of, require_both_classes
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.records import AuthoredRecord, LabelledRecord


@dataclass(frozen=True)
class Study:
    """Labelled records, and the models' settings and progress display for fitting or evaluating on them."""

    paths: Sequence[Path]
    records: Sequence[LabelledRecord]
    runtime: Runtime
    progress: Progress = lambda items, *_: items
    parser: RecordParser = DEFAULT_PARSER

    def scorer(self, settings: Reread | Replay) -> LanguageModelScorer:
        """Load the chosen language model, or else the one that suits the records, to read in this way."""
        name = str(self.runtime.model or reading_model(self.records, settings.way))
        return internal_scorer(self.runtime.language_model(name), settings, self.runtime.cache)

    def cases(self, *, planted: bool = False) -> Iterable[list[LabelledQuery]]:
        """Yield each question's labelled citations and sentences, showing progress."""
        questions = len(set(map(group_of, self.records)))
        return self.progress(cases_of(self.records, planted=planted, parser=self.parser), questions, "Reading")

    def citations(self, scorers: Sequence[Scorer]) -> dict[Query, tuple[LabelledQuery, Score]]:
        """Score the labelled citations, in the files' order. Refuse if too few can be read."""
        by_record, obstacles = self._citations
        scored = list(score_cases(self.progress(by_record, len(by_record), "Reading"), scorers))
        read = {case.query: (case, score) for case, score in scored if isinstance(score, Score)}
        try:
            require_both_classes((group_of(case.record), case.citation == 1) for case, _ in read.values())
        except CitetraceError:
            reasons = Counter([*obstacles, *(score if isinstance(score, str) else "read" for _, score in scored)])
            counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
            hint = "; --reading reread takes sources of any length" * ("too_long" in reasons)
            raise CitetraceError(f"too few labelled citations could be read ({counts or 'none found'}){hint}") from None
        return read

    @cached_property
    def _citations(self) -> tuple[list[list[LabelledQuery]], list[str]]:
        by_record, obstacles = [], []
        for record in (record for record in self.records if record.labels):
            answer, faulty = self.parser.answer(record), {one.start: one.support == "none" for one in record.labels}
            labelled = [
                (m, int(faulty[m.span.start])) for m in answer.parsed.mentions if m.span and m.span.start in faulty
            ]
            obstacles += [why for mention, _ in labelled if (why := answer.unreadable_reason(mention))]
            readable = ((answer.about_citation(m), label) for m, label in labelled if not answer.unreadable_reason(m))
            by_record.append([LabelledQuery(record, query, "labelled", label, UNKNOWN) for query, label in readable])
        for record in filter(decisions_of, self.records):
            by_record.append([one for one in decided_cases(record, self.parser.answer(record)) if one.citation >= 0])
        return by_record, obstacles

    @property
    def labels(self) -> int:
        """The number of labelled citations."""
        return sum(len(citation_supports(record)) for record in self.records)

    @property
    def judges(self) -> list[str]:
        """The judges that gave the labels."""
        return sorted({label.judge for record in self.records for label in record.labels if label.judge})


def reading_model(records: Sequence[AuthoredRecord], reading: str) -> str:
    """Choose the model to read with when none is named. Replay is for the model that wrote the reports."""
    writers = {record.generator for record in records if record.generator and record.finish and record.prompt}
    if reading != "replay" or not writers:
        return defaults.MODEL
    if len(writers) > 1:
        raise CitetraceError("several models wrote these reports; choose the one to replay them with --model")
    return writers.pop()
