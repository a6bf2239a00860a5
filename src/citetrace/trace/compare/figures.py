"""A comparison's statistics by method and by task. Intervals resample the items of one group together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from scipy.stats import f_oneway, tukey_hsd

from citetrace.stats import Bootstrap, Values, rate, wilson
from citetrace.trace.compare.report import Anova, Measured, MethodRow, ScoredExplanation, Statistic, TaskRow, relevance

_FEWEST_GROUPS = 4

Named = Iterator[tuple[str, Statistic | None]]


def bootstrap(groups: Sequence[str], measure: Callable[[Values], Values]) -> Statistic | None:
    """Estimate a measure, which maps weights, [samples, items], to [samples]. Returns None if it is undefined."""
    found = Bootstrap.estimate(measure(Bootstrap(groups).weights)) if groups else None
    if found is None:
        return None
    low, high = (found.low, found.high) if len(set(groups)) >= _FEWEST_GROUPS else (None, None)
    return Statistic(value=found.value, low=low, high=high, n=len(groups))


def mean(items: Sequence[Measured], values: Iterable[float | None]) -> Statistic | None:
    """Average one value per item, leaving out those that are None."""
    known = [(item.group, value) for item, value in zip(items, values, strict=True) if value is not None]
    numbers = np.array([value for _, value in known], dtype=float)
    return bootstrap([group for group, _ in known], lambda weights: rate(weights, numbers))


def share(items: Sequence[Measured], outcomes: Iterable[bool | None]) -> Statistic | None:
    """Estimate a rate, widened to Wilson's interval because a bootstrap of equal outcomes has no width."""
    figure = mean(items, outcomes)
    if figure is None:
        return None
    counted = wilson(round(figure.value * figure.n) / figure.n, figure.n)
    bounds = [counted.low, counted.high, *(bound for bound in (figure.low, figure.high) if bound is not None)]
    return Statistic(value=figure.value, low=round(min(bounds), 4), high=round(max(bounds), 4), n=figure.n)


def correlation(points: Sequence[tuple[str, float, float]]) -> Statistic | None:
    """Estimate Pearson's r of (group, x, y) points."""
    if len(points) < 3:
        return None
    x, y = np.array([point[1:] for point in points], dtype=float).T

    def measure(weights: Values) -> Values:
        dx, dy = x - rate(weights, x)[:, None], y - rate(weights, y)[:, None]
        spread = np.sqrt((weights * dx**2).sum(1) * (weights * dy**2).sum(1))
        return np.asarray((weights * dx * dy).sum(1) / np.where(spread > 1e-9, spread, np.nan))

    return bootstrap([point[0] for point in points], measure)


def anova(items: Sequence[Measured]) -> Anova | None:
    """Run the paper's ANOVA and Tukey's HSD on F. They ignore that the methods share their items."""
    methods = [one.method for one in items[0].explanations]
    scores = np.array([[one.faithfulness for one in item.explanations] for item in items]).T
    if len(methods) < 2 or len(items) < 2 or not scores.var(axis=1).any():
        return None
    f, p = f_oneway(*scores)
    pairs = tukey_hsd(*scores).pvalue.round(4).tolist()
    tukey = {method: dict(zip(methods, row, strict=True)) for method, row in zip(methods, pairs, strict=True)}
    return Anova(model=items[0].model, f=f, p=p, tukey=tukey)


def method_rows(items: Sequence[Measured], tests: Anova | None) -> list[MethodRow]:
    """Summarise each method on one model's items, best first."""
    rows = (_method_row(items, one.method, tests) for one in items[0].explanations)
    return sorted(rows, key=lambda row: -row.faithfulness.value)


def _method_row(items: Sequence[Measured], method: str, tests: Anova | None) -> MethodRow:
    against_dst = method != "dst" and any(one.method == "dst" for one in items[0].explanations)
    own = [item.by(method) for item in items]
    pairs = list(zip(items, own, strict=True))

    def behind(value: Callable[[Measured, ScoredExplanation], float | None]) -> Statistic | None:
        both = ((value(item, item.by("dst")), value(item, one)) for item, one in pairs)
        return mean(items, (None if a is None or b is None else a - b for a, b in both)) if against_dst else None

    names_layers = any(one.layer is not None for one in own)
    passes = [one.seconds / item.validation.pass_seconds for item, one in pairs if item.validation]
    said = (relevance(one.words, item.validation.reasoning) if item.validation else None for item, one in pairs)
    tasks = dict.fromkeys(item.task for item in items)
    row = {
        "faithfulness": mean(items, (one.faithfulness for one in own)),
        "evidence": mean(items, (one.evidence for one in own)),
        "agreement": share(items, (one.agreement for one in own)),
        "behind": behind(lambda _, one: one.faithfulness),
        "tukey_p": tests.tukey["dst"][method] if tests and against_dst else None,
        "by_task": {t: mean(items, (one.faithfulness if i.task == t else None for i, one in pairs)) for t in tasks},
        "relevance": mean(items, said),
        "word_found": share(items, map(_word_found, items, own)),
        "word_behind": behind(_word_found),
        "word_and_layer_found": share(items, map(_both_found, items, own)) if names_layers else None,
        "word_and_layer_behind": behind(_both_found) if names_layers else None,
        "seconds": np.median([one.seconds for one in own]),
        "passes": np.median(passes) if passes else None,
    }
    return MethodRow.model_validate(row | {"model": items[0].model, "method": method})


def _word_found(item: Measured, one: ScoredExplanation) -> bool | None:
    return one.words[0] == item.fault.word if item.fault else None


def _both_found(item: Measured, one: ScoredExplanation) -> bool | None:
    near = item.fault is not None and one.layer is not None and abs(one.layer - item.fault.layer) <= 1
    return _word_found(item, one) and near


def task_rows(items: Sequence[Measured]) -> Iterator[TaskRow]:
    """Summarise each task of one model's items. A pair counts only if both its items were measured."""
    for task in dict.fromkeys(item.task for item in items):
        own, by_pair = [item for item in items if item.task == task], defaultdict(list)
        for item in own:
            by_pair[item.pair].append(item)
        pairs = [members for pair, members in by_pair.items() if pair and len(members) > 1]
        yield TaskRow(
            model=own[0].model,
            task=task,
            items=len(own),
            wrong=share(own, (item.behaviour.is_wrong for item in own)),
            pairs_right=share([p[0] for p in pairs], (all(i.behaviour.verdict == "right" for i in p) for p in pairs)),
            dss=mean(own, (item.behaviour.dss for item in own)),
            sense_dss=mean(own, (item.behaviour.sense_dss for item in own)),
        )
