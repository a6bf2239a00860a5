"""Labelled citations and their signals, ready for fitting."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from citetrace.check.features import features
from citetrace.check.readings import Answer, Reading
from citetrace.errors import CitetraceError
from citetrace.records import LabelledRecord

# Fewer leave some fold of the nested cross-validation with a single class.
_LEAST_QUESTIONS = 5


@dataclass(frozen=True)
class Dataset:
    """One row per labelled citation."""

    signals: dict[str, NDArray[Any]]
    unsupported: NDArray[np.bool_]
    fully_supported: NDArray[np.bool_]
    groups: NDArray[np.intp]  # the same for citations that answer the same question
    generators: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.unsupported)

    def take(self, rows: NDArray[np.intp]) -> Self:
        signals = {name: values[rows] for name, values in self.signals.items()}
        return type(self)(
            signals, self.unsupported[rows], self.fully_supported[rows], self.groups[rows], self.generators[rows]
        )


def group_of(record: LabelledRecord) -> str:
    return record.group or record.question.strip().casefold() or record.answer


def require_both_classes(labelled: Iterable[tuple[str, bool]]) -> None:
    """`labelled` pairs each citation's group with whether it is unsupported."""
    distinct = set(labelled)
    bad = sum(unsupported for _, unsupported in distinct)
    good = len(distinct) - bad
    if min(bad, good) < _LEAST_QUESTIONS:
        raise CitetraceError(
            f"too few labels to fit: {bad} questions have an unsupported citation and {good} a supported one; "
            f"at least {_LEAST_QUESTIONS} of each are needed"
        )


def assemble(records: Sequence[LabelledRecord], readings: Iterable[list[Reading]]) -> Dataset:
    """Citations that have no label or could not be read are left out."""
    rows, supports, groups, generators = [], [], [], []
    for record, read in zip(records, readings, strict=True):
        answer = Answer.of(record)
        support = {label.start: label.support for label in record.labels}
        for mention, reading in zip(answer.parsed.mentions, read, strict=True):
            if mention.span and mention.span.start in support and not reading.reason:
                rows.append(features(answer, mention, reading))
                supports.append(support[mention.span.start])
                groups.append(group_of(record))
                generators.append(record.generator or "")
    unsupported = [support == "none" for support in supports]
    require_both_classes(zip(groups, unsupported, strict=True))
    return Dataset(
        signals={name: np.array([row[name] for row in rows], dtype=np.float64) for name in rows[0]},
        unsupported=np.array(unsupported),
        fully_supported=np.array(supports) == "full",
        groups=np.unique(groups, return_inverse=True)[1],
        generators=np.unique(generators, return_inverse=True)[1],
    )
