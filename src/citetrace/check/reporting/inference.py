"""Intervals and tests for shares that are counted answer by answer. Each array is [answers] unless it says otherwise.

The intervals are closed forms, since a bootstrap's weights would take gigabytes for a long log, and have no width
where nothing varies.
"""

from typing import NamedTuple

import numpy as np

from citetrace.stats import Z_95, Estimate, Values

# Enough that a share is not rounded twice on its way to a table: 28 of 33 is 84.8%.
DIGITS = 6
_FLIPS = 3999
_ANSWERS_AT_ONCE = 1000


class Share(NamedTuple):
    """Each answer's part and whole. The share is sum(part) / sum(whole), so an answer with no whole is left out."""

    part: Values
    whole: Values

    def value(self) -> float:
        """Compute the share; there must be some whole."""
        return float(self.part.sum() / self.whole.sum())

    def residuals(self, around: float) -> Values:
        """Compute (part - around whole) / sum(whole): what each answer adds to the share's distance from `around`."""
        return np.asarray((self.part - around * self.whole) / self.whole.sum())


def estimate(share: Share) -> Estimate | None:
    """Give a share with a cluster-robust interval, after Agresti and Coull's two added successes and two failures."""
    if not share.whole.any():
        return None
    size = share.whole[share.whole > 0].mean()
    padded = Share(np.append(share.part, [0, 0, size, size]), np.append(share.whole, [size] * 4))
    value, centre = share.value(), padded.value()
    margin = Z_95 * np.linalg.norm(padded.residuals(centre))
    return _rounded(value, min(value, max(0, centre - margin)), max(value, min(1, centre + margin)))


def change(old: Share, new: Share) -> Estimate | None:
    """Give new - old with a paired interval. As in Bonett and Price's, an added gain and loss widen it."""
    if not (old.whole.any() and new.whole.any()):
        return None
    value, pairs = new.value() - old.value(), np.count_nonzero(old.whole + new.whole)
    residuals = new.residuals(new.value()) - old.residuals(old.value())
    margin = Z_95 * float(np.sqrt(residuals @ residuals + 2 / pairs**2))
    return _rounded(value, max(-1, value - margin), min(1, value + margin))


def differences(old: Share, new: Share) -> Values:
    """Give each pair's part in new - old. Swapping a pair's two answers changes its sign, and nothing else."""
    if not (old.whole.any() and new.whole.any()):
        return np.zeros(len(old.whole))
    pooled = (old.part.sum() + new.part.sum()) / (old.whole.sum() + new.whole.sum())
    return np.asarray(new.part - old.part - pooled * (new.whole - old.whole)).round(12)


def standardised(differences: Values) -> Values:
    """Scale [pairs, rates] so that each rate's sum is T = sum(d) / sqrt(sum(d²)), of variance 1 under random signs."""
    norms = np.linalg.norm(differences, axis=0)
    return np.asarray(differences / np.where(norms > 0, norms, 1))


class Noise:
    """The largest T that chance gives over a family of tests: Westfall and Young's max-T, by flipping signs.

    If two systems are equally good, either answer of a pair was as likely to be the new one. So pairs are swapped at
    random, with all their rates at once, which keeps the rates' correlations.
    """

    def __init__(self) -> None:
        self._largest = np.full(_FLIPS, -np.inf)
        self._chance = np.random.default_rng(0)

    def add(self, scaled: Values) -> None:
        """Add the tests on one group's `standardised` differences, [pairs, rates]. Groups share no pair."""
        changed = scaled[scaled.any(axis=1)]
        sums = np.zeros((_FLIPS, scaled.shape[1]))
        for start in range(0, len(changed), _ANSWERS_AT_ONCE):
            rows = changed[start : start + _ANSWERS_AT_ONCE]
            swapped = self._chance.integers(2, size=(_FLIPS, len(rows)), dtype=np.bool_)
            sums += rows.sum(axis=0) - 2 * (swapped @ rows)
        self._largest = np.maximum(self._largest, sums.max(axis=1))

    def p_value(self, statistic: float) -> float:
        """Give the chance that some test of the family reaches this T by noise alone."""
        return float(1 + np.count_nonzero(self._largest >= statistic - 1e-9)) / (1 + _FLIPS)


def _rounded(value: float, low: float, high: float) -> Estimate:
    return Estimate(value=round(value, DIGITS) + 0.0, low=round(low, DIGITS) + 0.0, high=round(high, DIGITS) + 0.0)
