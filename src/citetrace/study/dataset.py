"""Labelled citations and their signals, ready for fitting."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedGroupKFold

from citetrace.check.answers import Answer
from citetrace.check.features import features
from citetrace.check.readings import Array, Reading
from citetrace.errors import CitetraceError
from citetrace.records import Label, LabelledRecord
from citetrace.text.claims import Mention

Rows = NDArray[np.intp]

OUTER_FOLDS = 10
# Fewer leave some fold of the nested cross-validation with a single class.
LEAST_QUESTIONS = 5


@dataclass(frozen=True)
class Example:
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
    def of(cls, examples: Sequence[Example], *, conflicts: bool = True) -> Self:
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
