"""What detectors learn from: labelled citations, labelled sentences and planted faults, with their signals."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from citetrace.check.answers import DEFAULT_PARSER, Answer, Query, RecordParser
from citetrace.check.review.decisions import ReviewedRecord
from citetrace.check.scorers.scorer import Score, Scorer, score_together
from citetrace.check.training.faults import EDITS, SWAPS, plant
from citetrace.check.training.records import decisions_of, group_of
from citetrace.io.batching import batched
from citetrace.io.records import LabelledRecord

Rows = NDArray[np.intp]

OUTER_FOLDS = 10

UNKNOWN = -1
# Labelled sentences are many; faults are planted in this share of those without a labelled citation.
_PLANTED_IN = 0.15
_STRANGERS = 5
_CASES_AT_ONCE = 100


@dataclass(frozen=True)
class LabelledQuery:
    """A query and its labels. Each is 1 for unsupported, 0 for supported, or UNKNOWN."""

    record: LabelledRecord
    query: Query
    kind: str  # "labelled", "assumed" to be good for want of a label, or the kind of a planted fault
    citation: int
    claim: int
    weight: float = 1.0  # in a rate; a review draws some claims more often than others


def cases_of(
    records: Sequence[LabelledRecord], *, planted: bool, parser: RecordParser = DEFAULT_PARSER
) -> Iterator[list[LabelledQuery]]:
    """Yield the labelled cases of each question in turn; with `planted`, also faults planted in them."""
    ordered = sorted(((group_of(r), r, parser.answer(r)) for r in records), key=lambda entry: entry[0])
    for group, entries in groupby(ordered, lambda entry: entry[0]):
        cases = []
        for _, record, answer in entries:
            reviewed = isinstance(record, ReviewedRecord)
            own = list(decided_cases(record, answer) if reviewed else _own_cases(record, answer, assume=planted))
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
        whole, span = answer.about_claim(claim), answer.parsed.sentences[claim].span
        label = 0 if unlabelled and assume else UNKNOWN
        if record.unsupported_spans is not None:
            label = int(any(bad.start < span.end and bad.end > span.start for bad in record.unsupported_spans))
        kind = "assumed" if unlabelled else "labelled"
        for mention in answer.citing.get(claim, ()):
            support = "full" if unlabelled and assume else labels.get(mention.span.start if mention.span else -1)
            if support and not answer.unreadable_reason(mention):
                query = answer.about_citation(mention)
                # "partial" means at least partly, so it says nothing about the claim as a whole.
                alone = {"full": 0, "none": 1}.get(support, label) if label == UNKNOWN else label
                yield LabelledQuery(record, query, kind, int(support == "none"), alone if query == whole else UNKNOWN)
                label = UNKNOWN if query == whole else label
        if label != UNKNOWN and whole.sources:
            yield LabelledQuery(record, whole, kind, UNKNOWN, label)


def decided_cases(record: LabelledRecord, answer: Answer) -> Iterator[LabelledQuery]:
    """Yield the claims that a review decided, and their citations. The answer's other claims stay unknown."""
    sentences = {sentence.span: index for index, sentence in enumerate(answer.parsed.sentences)}
    for one in decisions_of(record):
        if (claim := sentences.get(one.decision.claim)) is None:
            continue
        whole, label = answer.about_claim(claim), int(one.decision.verdict != "supported")
        readable = [mention for mention in answer.citing.get(claim, ()) if not answer.unreadable_reason(mention)]
        labels = {whole: UNKNOWN} if whole.sources else {}
        for source, support in one.decision.citations.items():
            if mention := next((mention for mention in readable if mention.source == source), None):
                labels[answer.about_citation(mention)] = int(support == "none")
        for query, citation in labels.items():
            yield LabelledQuery(record, query, "labelled", citation, label if query == whole else UNKNOWN, one.weight)


def _planted_cases(case: LabelledQuery, strangers: list[Answer], chance: random.Random) -> Iterator[LabelledQuery]:
    for kind, query in plant(case.query, strangers, chance):
        yield LabelledQuery(case.record, query, kind, int(kind in (*SWAPS, *EDITS)), int(kind != "harmless"))


def score_cases(
    groups: Iterable[list[LabelledQuery]], scorers: Sequence[Scorer]
) -> Iterator[tuple[LabelledQuery, Score | str]]:
    """Score cases a few groups at a time, so that they share passages and forward passes."""
    for batch in batched(groups, len, _CASES_AT_ONCE):
        cases = list(chain.from_iterable(batch))
        yield from zip(cases, score_together(scorers, [case.query for case in cases]), strict=True)


@dataclass(frozen=True)
class Dataset:
    """The signals and labels of the cases that could be read, one row each."""

    signals: dict[str, NDArray[Any]]
    citation: NDArray[np.int_]
    claim: NDArray[np.int_]
    kinds: NDArray[np.str_]
    groups: NDArray[Any]  # the same for cases that answer the same question
    generators: NDArray[Any]
    weights: NDArray[np.float64]  # of each row in a rate

    @classmethod
    def of(cls, scored: Iterable[tuple[LabelledQuery, Score | str]]) -> Self:
        """Collect the cases that have a score."""
        read = [(case, score.signals) for case, score in scored if isinstance(score, Score)]
        names = read[0][1] if read else ()
        return cls(
            signals={name: np.array([signals[name] for _, signals in read], dtype=np.float64) for name in names},
            citation=np.array([case.citation for case, _ in read]),
            claim=np.array([case.claim for case, _ in read]),
            kinds=np.array([case.kind for case, _ in read], dtype=str),
            groups=np.array([group_of(case.record) for case, _ in read]),
            generators=np.array([case.record.generator or "" for case, _ in read]),
            weights=np.array([case.weight for case, _ in read]),
        )

    def __len__(self) -> int:
        return len(self.citation)

    @property
    def unsupported(self) -> NDArray[np.bool_]:
        """The label that classifiers learn. `labelled_by` puts another in its place."""
        return np.asarray(self.citation == 1)

    def labelled_by(self, labels: NDArray[np.int_]) -> Self:
        """Take these labels for those of the citations."""
        return replace(self, citation=labels)

    def take(self, rows: Rows | NDArray[np.bool_]) -> Self:
        """Select rows."""
        columns = {name: values[rows] for name, values in vars(self).items() if name != "signals"}
        return type(self)({name: values[rows] for name, values in self.signals.items()}, **columns)

    def keep(self, names: Collection[str]) -> Self:
        """Select signals."""
        return replace(self, signals={name: values for name, values in self.signals.items() if name in names})

    def of_kind(self, *kinds: str) -> NDArray[np.bool_]:
        """Mark the rows of these kinds."""
        return np.isin(self.kinds, kinds)

    def folds(self, most: int) -> list[tuple[Rows, Rows]]:
        """Split into training and test rows, stratified, with no question on both sides."""
        scarcest = min(len(set(self.groups[self.unsupported == label])) for label in (False, True))
        splitter = StratifiedGroupKFold(min(most, scarcest), shuffle=True, random_state=0)
        return [split for split in splitter.split(self.groups, self.unsupported, self.groups) if len(split[1])]
