"""Labelled citations and their signals, ready for fitting."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from citetrace.check.answers import DEFAULT_PARSER, Answer, Query, RecordParser
from citetrace.check.classifiers import Signals
from citetrace.check.scorers.features import features
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.scorer import Scorer, score_together
from citetrace.check.training.faults import EDITS, SWAPS, plant
from citetrace.errors import CitetraceError
from citetrace.io.arrays import Array
from citetrace.io.batching import batched
from citetrace.io.records import Label, LabelledRecord
from citetrace.text.claims import Mention

Rows = NDArray[np.intp]

OUTER_FOLDS = 10
# Fewer leave some fold of the nested cross-validation with a single class.
LEAST_QUESTIONS = 5

UNKNOWN = -1
# Labelled sentences are many; faults are planted in this share of those without a labelled citation.
_PLANTED_IN = 0.15
_STRANGERS = 5
_CASES_AT_ONCE = 100


@dataclass(frozen=True)
class LabelledCitation:
    """A labelled citation."""

    record: LabelledRecord
    answer: Answer
    mention: Mention
    label: Label
    reading: Reading
    scored: dict[str, Array] | None = None  # the signals, where scorers have made them already


@dataclass(frozen=True)
class Dataset:
    """One row per example."""

    signals: dict[str, NDArray[Any]]
    unsupported: NDArray[np.bool_]
    groups: Rows  # the same for citations that answer the same question
    generators: Rows

    @classmethod
    def of(cls, examples: Sequence[LabelledCitation], *, conflicts: bool = True) -> Self:
        """`conflicts` are slow to find, and only saved detectors use them."""
        groups = [group_of(example.record) for example in examples]
        supports = np.array([example.label.support for example in examples])
        require_both_classes((group, support == "none") for group, support in zip(groups, supports, strict=True))
        rows = [
            example.scored
            or features(example.answer.about_citation(example.mention), example.reading, conflicts=conflicts)
            for example in examples
        ]
        return cls(
            signals={name: np.array([row[name] for row in rows], dtype=np.float64) for name in rows[0]},
            unsupported=supports == "none",
            groups=np.unique(groups, return_inverse=True)[1],
            generators=np.unique([example.record.generator or "" for example in examples], return_inverse=True)[1],
        )

    def __len__(self) -> int:
        return len(self.unsupported)

    def take(self, rows: Rows) -> Self:
        signals = {name: values[rows] for name, values in self.signals.items()}
        return type(self)(signals, self.unsupported[rows], self.groups[rows], self.generators[rows])

    def keep(self, names: Collection[str]) -> Self:
        return replace(self, signals={name: values for name, values in self.signals.items() if name in names})

    def folds(self, most: int) -> list[tuple[Rows, Rows]]:
        """Training and test rows, stratified; no group is on both sides."""
        scarcest = min(len(set(self.groups[self.unsupported == label])) for label in (False, True))
        splitter = StratifiedGroupKFold(min(most, scarcest), shuffle=True, random_state=0)
        return [split for split in splitter.split(self.groups, self.unsupported, self.groups) if len(split[1])]


def group_of(record: LabelledRecord) -> str:
    return record.group or record.question.strip().casefold() or record.answer


def require_both_classes(labelled: Iterable[tuple[str, bool]]) -> None:
    """`labelled` pairs each citation's group with whether it is unsupported."""
    distinct = set(labelled)
    bad = sum(unsupported for _, unsupported in distinct)
    good = len(distinct) - bad
    if min(bad, good) < LEAST_QUESTIONS:
        raise CitetraceError(
            f"too few labels: {bad} questions have an unsupported citation and {good} a supported one; "
            f"at least {LEAST_QUESTIONS} of each are needed"
        )


@dataclass(frozen=True)
class LabelledQuery:
    """Each label is 1 for unsupported, 0 for supported, or UNKNOWN."""

    record: LabelledRecord
    query: Query
    kind: str  # "labelled", "assumed" to be good for want of a label, or the kind of a planted fault
    citation: int
    claim: int


def cases_of(
    records: Sequence[LabelledRecord], *, planted: bool, parser: RecordParser = DEFAULT_PARSER
) -> Iterator[list[LabelledQuery]]:
    """Question by question, so that cases which share passages are read together."""
    ordered = sorted(((group_of(r), r, parser.answer(r)) for r in records), key=lambda entry: entry[0])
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


def _own_cases(record: LabelledRecord, answer: Answer, *, assume: bool) -> Iterator[LabelledQuery]:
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
                yield LabelledQuery(record, query, kind, int(support == "none"), alone if query == whole else UNKNOWN)
                label = UNKNOWN if query == whole else label
        if label != UNKNOWN and whole.sources:
            yield LabelledQuery(record, whole, kind, UNKNOWN, label)


def _planted_cases(case: LabelledQuery, strangers: list[Answer], chance: random.Random) -> Iterator[LabelledQuery]:
    for fault in plant(case.query, strangers, chance):
        citation = int(fault.kind in (*SWAPS, *EDITS))
        yield LabelledQuery(case.record, fault.query, fault.kind, citation, int(fault.kind != "harmless"))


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
    def read(
        cls, by_question: Iterable[list[LabelledQuery]], scorers: Sequence[Scorer]
    ) -> tuple[Self, list[LabelledQuery]]:
        kept, rows = [], []
        for batch in batched(by_question, len, _CASES_AT_ONCE):
            cases = list(chain.from_iterable(batch))
            for case, score in zip(cases, score_together(scorers, [case.query for case in cases]), strict=True):
                if not isinstance(score, str):
                    kept.append(case)
                    rows.append(score.signals)
        return cls.of(kept, rows), kept

    @classmethod
    def of(cls, cases: Sequence[LabelledQuery], rows: Sequence[Signals]) -> Self:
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
