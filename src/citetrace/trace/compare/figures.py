"""Means, shares and correlations with their intervals. Items of one group are resampled together."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from scipy.stats import binomtest, f_oneway, tukey_hsd

from citetrace.stats import Bootstrap, Values, rate
from citetrace.trace.compare.reasoning import relevance
from citetrace.trace.compare.report import Anova, Measured, MethodRow, ScoredExplanation, Statistic

_FEWEST_GROUPS = 4

_Value = Callable[[Measured, ScoredExplanation], float | None]


def bootstrap(groups: Sequence[str], measure: Callable[[Values], Values]) -> Statistic | None:
    """`measure` is of the weights, as in `metrics`. None where it is undefined."""
    found = Bootstrap.estimate(measure(Bootstrap(groups).weights)) if groups else None
    if found is None:
        return None
    low, high = (found.low, found.high) if len(set(groups)) >= _FEWEST_GROUPS else (None, None)
    return Statistic(value=found.value, low=low, high=high, n=len(groups))


def mean(items: Iterable[Measured], value: Callable[[Measured], float | None]) -> Statistic | None:
    """Over the items that have a value."""
    known = [(item.group, found) for item in items if (found := value(item)) is not None]
    values = np.array([found for _, found in known], dtype=float)
    return bootstrap([group for group, _ in known], lambda weights: rate(weights, values))


def share(items: Iterable[Measured], outcome: Callable[[Measured], bool | None]) -> Statistic | None:
    """Widened to Wilson's interval, because a bootstrap of outcomes that are all alike has no width."""
    figure = mean(items, outcome)
    if figure is None:
        return None
    low, high = binomtest(round(figure.value * figure.n), figure.n).proportion_ci(method="wilson")
    bounds = [low, high, *(bound for bound in (figure.low, figure.high) if bound is not None)]
    return Statistic(value=figure.value, low=round(min(bounds), 4), high=round(max(bounds), 4), n=figure.n)


def correlation(points: Sequence[tuple[str, float, float]]) -> Statistic | None:
    """Pearson's, of points that each name their group."""
    if len(points) < 3:
        return None
    x, y = np.array([point[1:] for point in points], dtype=float).T

    def measure(weights: Values) -> Values:
        dx, dy = x - rate(weights, x)[:, None], y - rate(weights, y)[:, None]
        spread = np.sqrt((weights * dx**2).sum(1) * (weights * dy**2).sum(1))
        return np.asarray((weights * dx * dy).sum(1) / np.where(spread > 1e-9, spread, np.nan))

    return bootstrap([point[0] for point in points], measure)


def anova(items: Sequence[Measured]) -> Anova | None:
    """The paper's tests, which take no account of the methods' sharing their items."""
    methods = [one.method for one in items[0].explanations]
    scores = np.array([[one.faithfulness for one in item.explanations] for item in items]).T
    if len(methods) < 2 or len(items) < 2 or not scores.var(axis=1).any():
        return None
    f, p = f_oneway(*scores)
    pairs = tukey_hsd(*scores).pvalue.round(4).tolist()
    tukey = {method: dict(zip(methods, row, strict=True)) for method, row in zip(methods, pairs, strict=True)}
    return Anova(model=items[0].model, f=f, p=p, tukey=tukey)


def method_rows(items: Sequence[Measured], tests: Anova | None) -> Iterator[MethodRow]:
    """For the items of one model, best first."""
    rows = (_row(items, one.method, tests) for one in items[0].explanations)
    return iter(sorted(rows, key=lambda row: -row.faithfulness.value))


def _row(items: Sequence[Measured], method: str, tests: Anova | None) -> MethodRow:
    against_dst = method != "dst" and any(one.method == "dst" for one in items[0].explanations)
    own = [item.by(method) for item in items]

    def average(value: _Value, among: Sequence[Measured] = items) -> Statistic | None:
        return mean(among, lambda item: value(item, item.by(method)))

    def behind(value: _Value) -> Statistic | None:
        def difference(item: Measured, one: ScoredExplanation) -> float | None:
            ours, theirs = value(item, item.by("dst")), value(item, one)
            return None if ours is None or theirs is None else ours - theirs

        return average(difference) if against_dst else None

    names_layers = any(one.layer is not None for one in own)
    passes = [one.seconds / i.validation.pass_seconds for i, one in zip(items, own, strict=True) if i.validation]
    tasks = dict.fromkeys(item.task for item in items)
    return MethodRow.model_validate(
        {
            "model": items[0].model,
            "method": method,
            "faithfulness": average(_faithfulness),
            "evidence": average(lambda _, one: one.evidence),
            "agreement": share(items, lambda item: item.by(method).agreement),
            "behind": behind(_faithfulness),
            "tukey_p": tests.tukey["dst"][method] if tests and against_dst else None,
            "by_task": {task: average(_faithfulness, [item for item in items if item.task == task]) for task in tasks},
            "relevance": average(lambda i, one: relevance(one.words, i.validation.reasoning) if i.validation else None),
            "word_found": share(items, lambda item: _word_found(item, item.by(method))),
            "word_behind": behind(_word_found),
            "word_and_layer_found": share(items, lambda i: _both_found(i, i.by(method))) if names_layers else None,
            "word_and_layer_behind": behind(_both_found) if names_layers else None,
            "seconds": np.median([one.seconds for one in own]),
            "passes": np.median(passes) if passes else None,
        }
    )


def _faithfulness(_: Measured, one: ScoredExplanation) -> float:
    return one.faithfulness


def _word_found(item: Measured, one: ScoredExplanation) -> bool | None:
    return one.words[0] == item.fault.word if item.fault else None


def _both_found(item: Measured, one: ScoredExplanation) -> bool | None:
    if item.fault is None:
        return None
    return one.words[0] == item.fault.word and one.layer is not None and abs(one.layer - item.fault.layer) <= 1
