"""A comparison's charts, for its page and for print."""

from collections.abc import Callable, Iterable, Sequence
from statistics import StatisticsError, linear_regression
from string import ascii_lowercase

from citetrace.io.charts import SHARES, Chart, Panel, Points, Range, Ranges, Series, Style, labelled
from citetrace.io.terminal import count
from citetrace.trace.compare.report import ComparisonFields, Statistic
from citetrace.trace.views.comparison import method_name, model_names

_LANDMARKS = ("onset", "inversion", "commitment")
_KINDS = {"dss": "Final-layer DSS", "sense_dss": "Sense DSS"}


def faithfulness(comparison: ComparisonFields) -> list[Ranges]:
    """Chart each method's F on each model."""
    return _by_method(comparison, "faithfulness", "faithfulness, 95% interval")


def faults(comparison: ComparisonFields) -> list[Ranges]:
    """Chart how often each method cites the planted word first."""
    return _by_method(comparison, "word_found", "word found, 95% interval")


def _by_method(comparison: ComparisonFields, field: str, axis: str) -> list[Ranges]:
    panels = []
    for model, name in model_names(comparison).items():
        figures = [
            (row.method, one) for row in comparison.methods if row.model == model if (one := getattr(row, field))
        ]
        figures.sort(key=lambda pair: -pair[1].value)
        if rows := [_range(method_name(method).rstrip("°"), one, method == "dst") for method, one in figures]:
            panels.append(Ranges(f"{name}, {count(figures[0][1].n, 'item')}", axis, rows, x_range=(0, 1)))
    return panels


def errors(comparison: ComparisonFields) -> list[Ranges]:
    """Chart each model's rate of error on each task."""
    panels = []
    for model, name in model_names(comparison).items():
        own = (row for row in comparison.tasks if row.model == model)
        if rows := [_range(f"{row.task} ({row.wrong.n})", row.wrong) for row in own if row.wrong]:
            panels.append(Ranges(name, "share wrong, 95% interval", rows, x_range=(0, 1)))
    return panels


def _range(name: str, figure: Statistic, strong: bool = False) -> Range:
    return Range(name, figure.value, figure.low, figure.high, strong)


def letters(tasks: Iterable[str]) -> dict[str, str]:
    """Give each task a letter of its own, or a number if there are too many."""
    distinct = list(dict.fromkeys(tasks))
    marks = ascii_lowercase if len(distinct) <= len(ascii_lowercase) else map(str, range(1, len(distinct) + 1))
    return dict(zip(distinct, marks, strict=False))


def dss(comparison: ComparisonFields) -> list[Chart]:
    """Chart the paper's Figure 5: a dot for each model and task."""
    marks, charts = letters(row.task for row in comparison.tasks), []
    key = ", ".join(f"{letter}: {task}" for task, letter in marks.items())
    for field, title in _KINDS.items():
        lines = []
        for number, (model, name) in enumerate(model_names(comparison).items()):
            rows = [row for row in comparison.tasks if row.model == model and getattr(row, field)]
            known = [(getattr(row, field).value, row.wrong.value, marks[row.task]) for row in rows if row.wrong]
            points, beside = [(x, y) for x, y, _ in known], [letter for *_, letter in known]
            lines.append(Series(name, points, Style(number), dots=True, joined=False, letters=beside))
        if len(points := [point for line in lines for point in line.points]) > 1:
            axes, fit = (title, "share wrong", labelled(SHARES), SHARES), _fit(points)
            charts.append(Chart(f"{title} and errors", *axes, lines, fit, (0, 1), guide_name="straight fit", key=key))
    return charts


def _fit(points: Points) -> Points:
    across, up = zip(*points, strict=True)
    try:
        slope, intercept = linear_regression(across, up)
    except StatisticsError:
        return []
    along = (min(across) + (max(across) - min(across)) * step / 50 for step in range(51))
    return [(x, y) for x in along if 0 <= (y := intercept + slope * x) <= 1]


def landmarks(comparison: ComparisonFields) -> list[Chart]:
    """Chart the share of each model's errors that have passed each landmark, by depth."""
    charts = []
    for model, short in model_names(comparison).items():
        own = (item for item in comparison.items if item.model == model and item.behaviour.verdict == "wrong")
        if not (courses := [item.course for item in own if item.course]):
            continue
        lines = []
        for number, name in enumerate(_LANDMARKS):
            depths = sorted(depth for course in courses if (depth := course.depth(name)) is not None)
            steps = [(depth, (n + rise) / len(courses)) for n, depth in enumerate(depths) for rise in (0, 1)]
            lines.append(Series(name, [(0, 0), *steps, (1.0, len(depths) / len(courses))], Style(number)))
        axes = ("depth", "share of errors past it", labelled(SHARES), SHARES)
        charts.append(Chart(f"{short}, {count(len(courses), 'error')}", *axes, lines, [], (0, 1)))
    return charts


FIGURES: dict[str, Callable[[ComparisonFields], Sequence[Panel]]] = {
    "faithfulness": faithfulness,
    "faults": faults,
    "errors": errors,
    "dss": dss,
    "landmarks": landmarks,
}
