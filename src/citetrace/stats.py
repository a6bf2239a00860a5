"""Metrics for risks, with bootstrap intervals that resample whole questions.

Each metric takes `weights`, [samples, citations]: how often each citation counts in each sample. Its other arrays are
[citations]. It returns [samples], NaN where it is undefined.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from citetrace.io.records import Frozen

Flags = NDArray[np.bool_]
Values = NDArray[np.float64]

Z_95 = 1.96
_RESAMPLES = 1000
_CALIBRATION_BINS = 10


class Estimate(Frozen):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


class Bootstrap:
    """Sample weights: row 0 is the data itself, and each later row resamples whole groups."""

    def __init__(self, groups: Sequence[Any] | NDArray[Any]) -> None:
        names, members = np.unique(np.asarray(groups), return_inverse=True)
        draws = np.random.default_rng(0).integers(max(1, len(names)), size=(_RESAMPLES, len(names)))
        counts = [np.ones(len(names)), *(np.bincount(draw, minlength=len(names)) for draw in draws)]
        self.weights: Values = np.array(counts)[:, members]

    @staticmethod
    def estimate(values: Values) -> Estimate | None:
        """Summarise a metric's [samples] as its value and percentile interval; None if it is undefined."""
        if np.isnan(values[0]):
            return None
        low, high = np.nanpercentile(values[1:], [2.5, 97.5])
        return Estimate(value=round(values[0], 4), low=round(low, 4), high=round(high, 4))


def wilson(share: float, size: float) -> Estimate:
    """Give a share with Wilson's interval, for an effective number of cases that need not be whole."""
    centre, reach = share * size + Z_95**2 / 2, Z_95 * np.sqrt(share * (1 - share) * size + Z_95**2 / 4)
    low, high = np.clip((centre + np.array([-reach, reach])) / (size + Z_95**2), 0, 1).round(4)
    return Estimate(value=round(share, 4), low=low, high=high)


def auc(weights: Values, positive: Flags, scores: Values, strata: NDArray[np.intp] | None = None) -> Values:
    """Compute ROC AUC, P(positive's score > negative's) + P(tie) / 2; with `strata`, over pairs within a stratum."""
    strata = np.zeros(len(scores), dtype=np.intp) if strata is None else strata
    wins, pairs = np.zeros((2, len(weights)))
    for stratum in np.unique(strata):
        above, below = (np.flatnonzero((strata == stratum) & side) for side in (positive, ~positive))
        below = below[np.argsort(scores[below])]
        running = np.pad(weights[:, below].cumsum(axis=1), ((0, 0), (1, 0)))
        under = running[:, np.searchsorted(scores[below], scores[above], "left")]
        up_to = running[:, np.searchsorted(scores[below], scores[above], "right")]
        wins += (weights[:, above] * (under + up_to) / 2).sum(axis=1)
        pairs += weights[:, above].sum(axis=1) * running[:, -1]
    return _ratio(wins, pairs)


def plain_auc(positive: Flags, scores: Values) -> float:
    """Compute ROC AUC on the data itself, without resampling."""
    return float(auc(np.ones((1, len(scores))), positive, scores)[0])


def rate(weights: Values, outcomes: NDArray[Any], among: Flags | None = None) -> Values:
    """Compute the weighted mean of `outcomes`, over the rows in `among` if it is given."""
    counted = np.ones(len(outcomes)) if among is None else among.astype(float)
    return _ratio(weights @ (outcomes * counted), weights @ counted)


def f1(weights: Values, positive: Flags, flagged: Flags) -> Values:
    """Compute F1 = 2 TP / (positives + flagged)."""
    return _ratio(weights @ (2.0 * (positive & flagged)), weights @ (positive.astype(float) + flagged))


def pearson(weights: Values, positive: Flags, scores: Values) -> Values:
    """Compute Pearson's r = cov(positive, scores) / (sd(positive) sd(scores))."""
    centred = scores - scores.mean()
    share, mean = rate(weights, positive), rate(weights, centred)
    spread = np.sqrt(share * (1 - share) * (rate(weights, centred**2) - mean**2).clip(min=0))
    return _ratio(rate(weights, centred * positive) - share * mean, spread)


def kappa(weights: Values, first: Flags, second: Flags) -> Values:
    """Compute Cohen's kappa = (agreement - chance agreement) / (1 - chance agreement)."""
    one, other = rate(weights, first), rate(weights, second)
    by_chance = one * other + (1 - one) * (1 - other)
    return _ratio(rate(weights, first == second) - by_chance, 1 - by_chance)


def calibration_error(weights: Values, positive: Flags, risks: Values) -> Values:
    """Compute ECE, the mean of |mean risk - observed rate| over ten bins of equal weight."""
    order = np.argsort(risks)
    gaps = []
    for sample in weights[:, order]:
        bins = ((sample.cumsum() - sample / 2) / sample.sum() * _CALIBRATION_BINS).astype(int)
        gaps.append(np.abs(np.bincount(bins, sample * (risks - positive)[order])).sum() / sample.sum())
    return np.array(gaps)


def _ratio(above: Values, below: Values) -> Values:
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0))
