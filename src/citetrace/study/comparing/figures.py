"""Means, shares and correlations with their intervals. Items of one group are resampled together."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.stats import binomtest

from citetrace.comparisons import Figure, Measured
from citetrace.study.metrics import Bootstrap, Values, rate

_FEWEST_GROUPS = 4


def bootstrap(groups: Sequence[str], measure: Callable[[Values], Values]) -> Figure | None:
    """`measure` is of the weights, as in `metrics`. None where it is undefined."""
    found = Bootstrap.estimate(measure(Bootstrap(groups).weights)) if groups else None
    if found is None:
        return None
    low, high = (found.low, found.high) if len(set(groups)) >= _FEWEST_GROUPS else (None, None)
    return Figure(value=found.value, low=low, high=high, n=len(groups))


def mean(items: Iterable[Measured], value: Callable[[Measured], float | None]) -> Figure | None:
    """Over the items that have a value."""
    known = [(item.group, found) for item in items if (found := value(item)) is not None]
    values = np.array([found for _, found in known], dtype=float)
    return bootstrap([group for group, _ in known], lambda weights: rate(weights, values))


def share(items: Iterable[Measured], outcome: Callable[[Measured], bool | None]) -> Figure | None:
    """Widened to Wilson's interval, because a bootstrap of outcomes that are all alike has no width."""
    figure = mean(items, outcome)
    if figure is None:
        return None
    low, high = binomtest(round(figure.value * figure.n), figure.n).proportion_ci(method="wilson")
    bounds = [low, high, *(bound for bound in (figure.low, figure.high) if bound is not None)]
    return Figure(value=figure.value, low=round(min(bounds), 4), high=round(max(bounds), 4), n=figure.n)


def correlation(points: Sequence[tuple[str, float, float]]) -> Figure | None:
    """Pearson's, of points that each name their group."""
    if len(points) < 3:
        return None
    x, y = np.array([point[1:] for point in points], dtype=float).T

    def measure(weights: Values) -> Values:
        dx, dy = x - rate(weights, x)[:, None], y - rate(weights, y)[:, None]
        spread = np.sqrt((weights * dx**2).sum(1) * (weights * dy**2).sum(1))
        return np.asarray((weights * dx * dy).sum(1) / np.where(spread > 1e-9, spread, np.nan))

    return bootstrap([point[0] for point in points], measure)
