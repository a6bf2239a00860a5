"""What a review says of all the results that it was drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from citetrace.check.review.decisions import Decision, weigh
from citetrace.check.training.records import group_of
from citetrace.io.records import Record
from citetrace.stats import Bootstrap, Estimate, Flags, Values, rate

_Z = 1.96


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
    own, share = weights[0, among], found.value
    size = own.sum() ** 2 / (own**2).sum()
    reach = _Z * np.sqrt(share * (1 - share) * size + _Z**2 / 4)
    low, high = (share * size + _Z**2 / 2 + np.array([-reach, reach])) / (size + _Z**2)
    return Estimate(
        value=share, low=round(max(0, min(found.low, low)), 4), high=round(min(1, max(found.high, high)), 4)
    )
