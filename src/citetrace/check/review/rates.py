"""What a review says of all the results that it was drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from citetrace.check.review.decisions import Decision, weigh
from citetrace.check.training.records import group_of
from citetrace.io.records import Record
from citetrace.stats import Bootstrap, Estimate, Flags, Values, rate, wilson


@dataclass(frozen=True)
class Rates:
    """Shares of all the pool's claims. Each is None until the decisions can tell."""

    faulty: Estimate | None = None
    precision: Estimate | None = None
    false_alarms: Estimate | None = None
    recall: Estimate | None = None


def rates(decisions: Sequence[Decision], texts: Mapping[str, Record]) -> Rates:
    """Estimate from one pool's decisions, each weighed by its draw."""
    if not (weighted := weigh(decisions)):
        return Rates()
    groups = [group_of(texts[one.decision.key]) for one in weighted]
    weights = Bootstrap(groups).weights * [one.weight for one in weighted]
    bad = np.array([one.decision.verdict != "supported" for one in weighted])
    flagged = np.array([one.decision.draw.stratum == "flagged" for one in weighted])
    return Rates(
        _share(weights, bad, np.ones_like(bad)),
        _share(weights, bad, flagged),
        _share(weights, flagged, ~bad),
        _share(weights, flagged, bad),
    )


def _share(weights: Values, outcomes: Flags, among: Flags) -> Estimate | None:
    """Widen the bootstrap's interval to Wilson's, at Kish's effective n: a few decisions that agree prove little."""
    if not (found := Bootstrap.estimate(rate(weights, outcomes, among))):
        return None
    own = weights[0, among]
    wide = wilson(found.value, own.sum() ** 2 / (own**2).sum())
    return Estimate(value=found.value, low=min(found.low, wide.low), high=max(found.high, wide.high))
