"""What citetrace's own detectors learn from: labelled citations, labelled sentences and planted faults."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from citetrace.batching import batched
from citetrace.check.answers import Answer, Query
from citetrace.check.classifiers import Signals
from citetrace.check.intake import DEFAULT_INTAKE, Intake
from citetrace.check.scorers.scorer import Scorer, score_together
from citetrace.records import LabelledRecord
from citetrace.study.dataset import Dataset, Rows, group_of
from citetrace.study.faults import EDITS, SWAPS, plant

UNKNOWN = -1
# Labelled sentences are many; faults are planted in this share of those without a labelled citation.
_PLANTED_IN = 0.15
_STRANGERS = 5
_CASES_AT_ONCE = 100


@dataclass(frozen=True)
class Case:
    """Each label is 1 for unsupported, 0 for supported, or UNKNOWN."""

    record: LabelledRecord
    query: Query
    kind: str  # "labelled", "assumed" to be good for want of a label, or the kind of a planted fault
    citation: int
    claim: int


def cases_of(
    records: Sequence[LabelledRecord], *, planted: bool, intake: Intake = DEFAULT_INTAKE
) -> Iterator[list[Case]]:
    """Question by question, so that cases which share passages are read together."""
    ordered = sorted(((group_of(r), r, intake.answer(r)) for r in records), key=lambda entry: entry[0])
    for group, entries in groupby(ordered, lambda entry: entry[0]):
        cases = []
        for _, record, answer in entries:
            own = list(_own_cases(record, answer, assume=planted))
            cases += own
            for case in own if planted else ():
                chance = random.Random(f"{group} {case.query.text}")
                if case.claim == 0 and (case.citation == 0 or case.kind == "assumed" or chance.random() < _PLANTED_IN):
                    drawn = chance.sample(ordered, min(_STRANGERS, len(ordered)))
                    cases += _planted_cases(case, [one for other, _, one in drawn if other != group], chance)
        yield cases


def _own_cases(record: LabelledRecord, answer: Answer, *, assume: bool) -> Iterator[Case]:
    labels = {label.start: label.support for label in record.labels}
    unlabelled = not labels and record.unsupported_spans is None
    for claim in answer.claims:
        whole, span = answer.about_claim(claim), answer.parsed.claims[claim].span
        label = 0 if unlabelled and assume else UNKNOWN
        if record.unsupported_spans is not None:
            label = int(any(bad.start < span.end and bad.end > span.start for bad in record.unsupported_spans))
        kind = "assumed" if unlabelled else "labelled"
        for mention in answer.citing.get(claim, ()):
            support = "full" if unlabelled and assume else labels.get(mention.span.start if mention.span else -1)
            if support and not answer.obstacle(mention):
                query = answer.about_citation(mention)
                # "partial" means at least partly, so it says nothing about the claim as a whole.
                alone = {"full": 0, "none": 1}.get(support, label) if label == UNKNOWN else label
                yield Case(record, query, kind, int(support == "none"), alone if query == whole else UNKNOWN)
                label = UNKNOWN if query == whole else label
        if label != UNKNOWN and whole.sources:
            yield Case(record, whole, kind, UNKNOWN, label)


def _planted_cases(case: Case, strangers: list[Answer], chance: random.Random) -> Iterator[Case]:
    for fault in plant(case.query, strangers, chance):
        citation = int(fault.kind in (*SWAPS, *EDITS))
        yield Case(case.record, fault.query, fault.kind, citation, int(fault.kind != "harmless"))


@dataclass(frozen=True)
class Corpus:
    """One row per case that could be read."""

    signals: dict[str, NDArray[Any]]
    kinds: NDArray[np.str_]
    citation: NDArray[np.int_]
    claim: NDArray[np.int_]
    groups: NDArray[np.str_]
    generators: NDArray[np.str_]

    @classmethod
    def read(cls, by_question: Iterable[list[Case]], scorers: Sequence[Scorer]) -> tuple[Self, list[Case]]:
        kept, rows = [], []
        for batch in batched(by_question, len, _CASES_AT_ONCE):
            cases = list(chain.from_iterable(batch))
            for case, score in zip(cases, score_together(scorers, [case.query for case in cases]), strict=True):
                if not isinstance(score, str):
                    kept.append(case)
                    rows.append(score.signals)
        return cls.of(kept, rows), kept

    @classmethod
    def of(cls, cases: Sequence[Case], rows: Sequence[Signals]) -> Self:
        """`rows` holds each case's signals."""
        return cls(
            signals={name: np.array([row[name] for row in rows]) for name in next(iter(rows), ())},
            kinds=np.array([case.kind for case in cases], dtype=str),
            citation=np.array([case.citation for case in cases]),
            claim=np.array([case.claim for case in cases]),
            groups=np.array([group_of(case.record) for case in cases]),
            generators=np.array([case.record.generator or "" for case in cases]),
        )

    @classmethod
    def of_citations(cls, data: Dataset) -> Self:
        kinds, claim = np.full(len(data), "labelled"), np.full(len(data), UNKNOWN)
        names = (data.groups.astype(str), data.generators.astype(str))
        return cls(data.signals, kinds, data.unsupported.astype(int), claim, *names)

    def __len__(self) -> int:
        return len(self.kinds)

    def take(self, rows: Rows | NDArray[np.bool_]) -> Self:
        columns: tuple[Any, ...] = (self.kinds, self.citation, self.claim, self.groups, self.generators)
        return type(self)({name: values[rows] for name, values in self.signals.items()}, *(c[rows] for c in columns))

    def of_kind(self, *kinds: str) -> NDArray[np.bool_]:
        return np.isin(self.kinds, kinds)

    def dataset(self, labels: NDArray[np.int_]) -> Dataset:
        """`labels` is `citation` or `claim`."""
        groups, generators = (np.unique(names, return_inverse=True)[1] for names in (self.groups, self.generators))
        return Dataset(self.signals, labels == 1, groups, generators)
