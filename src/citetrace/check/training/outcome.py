"""What `fit` reports. The JSON form is described in docs/formats.md."""

from typing import Literal

from citetrace.check.detector import FittedOn
from citetrace.io.records import Frozen
from citetrace.stats import Estimate

# What may be taken from the labels: nothing, risks and a threshold, or those and a new ranking.
Change = Literal["none", "threshold", "ranking"]


class Trial(Frozen):
    """How a head does on labels of questions that it has not seen."""

    auc: Estimate | None
    false_alarms: Estimate | None
    recall: Estimate | None


class Lesson(Frozen):
    """What the labels taught the head for citations, or that for claims."""

    good: int
    faulty: int
    trials: dict[Change, Trial]  # empty if the labels are too few
    chosen: Change


class Adaptation(Frozen):
    """Before and after, for a detector that was fitted from another."""

    started_from: str
    citations: Lesson
    claims: Lesson | None

    @property
    def changed(self) -> bool:
        """Whether anything did better than the old detector."""
        return any(lesson and lesson.chosen != "none" for lesson in (self.citations, self.claims))


class FitReport(FittedOn):
    """A detector's training data and held-out figures, with what it weighs and where it flags."""

    signals: list[str]
    threshold: float
    adaptation: Adaptation | None = None
