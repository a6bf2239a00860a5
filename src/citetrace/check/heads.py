"""The heads of a detector: classifiers that turn signals into calibrated risks, and their thresholds."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, FiniteFloat
from scipy.special import expit

from citetrace.check.classifiers import Classifier, Scores, Signals
from citetrace.check.scorers.signals.conflicts import CONFLICT_SUMMARIES
from citetrace.defaults import FALSE_ALARMS
from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen

# The share of a claim, or of its best clause, that stands in one sentence of the source.
Match = Literal["match", "clause_match"]


class Calibration(Frozen):
    """Platt scaling, fitted on held-out scores."""

    kind: Literal["sigmoid"] = "sigmoid"
    slope: FiniteFloat
    intercept: FiniteFloat

    def probability(self, scores: Scores) -> Scores:
        """Compute sigmoid(slope * score + intercept)."""
        return np.asarray(expit(self.slope * scores + self.intercept))


class Head(Frozen):
    """A classifier and its calibration."""

    classifier: Classifier
    calibration: Calibration

    def probability(self, signals: Signals) -> Scores:
        """Give each query's calibrated risk."""
        return self.calibration.probability(self.classifier.score(signals))


class FlaggingHead(Head):
    """A head that keeps enough of its held-out risks to set a threshold for any budget."""

    # Held-out risks of good cases at evenly spaced quantiles, from the lowest to the highest.
    good_risks: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=2)
    good_cases: int = Field(ge=1)
    lowest_bad_risk: float = Field(ge=0, le=1)
    capped_by: Match | None = None

    def probability(self, signals: Signals) -> Scores:
        """Give each query's calibrated risk, which is at most its `ceiling`."""
        return np.minimum(super().probability(signals), ceiling(signals, self.capped_by))

    def threshold(self, false_alarms: float) -> float:
        """Choose the risk that a new good case exceeds with at most this chance, as in conformal prediction.

        Where good and bad cases lie far apart, spending the whole budget would gain nothing, so it goes halfway.
        """
        level = (1 - false_alarms) * (self.good_cases + 1) / self.good_cases
        quantile = np.interp(level, np.linspace(0, 1, len(self.good_risks)), self.good_risks)
        return min(1.0, round(float(max(quantile, (quantile + self.lowest_bad_risk) / 2)) + 1e-4, 4))


class Thresholds(NamedTuple):
    """The risks from which a citation and a claim are flagged."""

    citation: float
    claim: float | None


class Risks(NamedTuple):
    """Probabilities of a fault, each [queries]."""

    citation: Scores
    claim: Scores | None
    contradiction: Scores  # already included in the other two


class Heads(Frozen):
    """A citation or a claim can be wrong for lack of support, or by a contradiction; its risk is that of either."""

    citations: FlaggingHead
    claims: FlaggingHead | None = None
    contradiction: Head | None = None

    @property
    def signals(self) -> list[str]:
        """The names of the signals that the heads weigh."""
        heads = (self.citations, self.claims, self.contradiction)
        return list(dict.fromkeys(name for head in heads if head for name in head.classifier.signals))

    def all_risks(self, signals: Signals) -> Risks:
        """Compute each query's risks from its signals, [queries, ...]."""
        try:
            citation = self.citations.probability(signals)
            contradicted = self.contradiction.probability(signals) if self.contradiction else np.zeros_like(citation)
            claim = either(self.claims.probability(signals), contradicted) if self.claims else None
        except (IndexError, KeyError, ValueError):
            raise CitetraceError("the detector is damaged: it does not fit its model's signals") from None
        return Risks(either(citation, contradicted), claim, contradicted)

    def risks(self, signals: Signals) -> Scores:
        """Compute each query's risk as a citation."""
        return self.all_risks(signals).citation

    def thresholds(self, max_false_alarms: float | None = None) -> Thresholds:
        """Choose the thresholds that flag at most this share of good cases."""
        budget = FALSE_ALARMS if max_false_alarms is None else max_false_alarms
        if not 0 < budget < 1:
            raise CitetraceError(f"the budget of false alarms must be between 0 and 1, not {budget}")
        if max_false_alarms is not None and budget * (self.citations.good_cases + 1) < 1:
            raise CitetraceError(
                f"{self.citations.good_cases:,} good citations calibrated this detector, "
                f"too few to keep a budget of {budget}"
            )
        return Thresholds(self.citations.threshold(budget), self.claims.threshold(budget) if self.claims else None)


def ceiling(signals: Signals, by: Match | None) -> Scores:
    """Give the highest risk of no support: 0.15 + 2 (1 - the share of the claim that one sentence repeats)."""
    if by is None:
        return np.ones(len(next(iter(signals.values()))))
    return np.asarray(0.15 + 2 * (1 - signals["conflict"][:, CONFLICT_SUMMARIES.index(by)]), dtype=np.float64)


def either(first: Scores, second: Scores) -> Scores:
    """Give the probability that either of two independent faults is there."""
    return first + second - first * second
