"""A comparison as one self-contained page."""

from collections.abc import Iterator
from itertools import cycle
from statistics import StatisticsError, linear_regression

from citetrace.io.charts import PALETTE, SHARES, Chart, Points, Series, labelled, scale
from citetrace.io.pages import render
from citetrace.trace.compare.report import Comparison
from citetrace.trace.views import comparison as shown
from citetrace.trace.views.svg import COLOURS

_LANDMARKS = ("onset", "inversion", "commitment")
_KINDS = {"dss": "Final-layer DSS", "sense_dss": "Sense DSS"}


def comparison_page(comparison: Comparison) -> str:
    """Render a comparison as HTML."""
    colours = dict(zip(comparison.models, cycle(PALETTE)))
    tasks = dict.fromkeys(row.task for row in comparison.tasks)
    letters = dict(zip(tasks, cycle("abcdefghijklmnopqrstuvwxyz")))
    return render(
        "comparison.html",
        title=comparison.suite,
        comparison=comparison,
        shown=shown,
        scale=scale,
        colours=colours,
        letters=letters,
        scatters=list(_scatters(comparison, colours, letters)),
        landmarks=list(_landmarks(comparison)),
        landmark_colours={name: COLOURS[name] for name in _LANDMARKS},
    )


def _scatters(comparison: Comparison, colours: dict[str, str], letters: dict[str, str]) -> Iterator[Chart]:
    """Draw the paper's Figure 5: a dot for each model and task."""
    for field, name in _KINDS.items():
        lines = []
        for model, colour in colours.items():
            rows = [row for row in comparison.tasks if row.model == model and getattr(row, field)]
            known = [(getattr(row, field).value, row.wrong.value, letters[row.task]) for row in rows if row.wrong]
            points, marks = [(x, y) for x, y, _ in known], "".join(letter for *_, letter in known)
            lines.append(Series(points, colour, dots=True, joined=False, letters=marks))
        if len(points := [point for line in lines for point in line.points]) > 1:
            title = f"{name} and errors"
            yield Chart(title, name, "share wrong", labelled(SHARES), SHARES, lines, _fit(points), (0, 1))


def _fit(points: Points) -> Points:
    across, up = zip(*points, strict=True)
    try:
        slope, intercept = linear_regression(across, up)
    except StatisticsError:
        return []
    along = (min(across) + (max(across) - min(across)) * step / 50 for step in range(51))
    return [(x, y) for x in along if 0 <= (y := intercept + slope * x) <= 1]


def _landmarks(comparison: Comparison) -> Iterator[Chart]:
    for model in comparison.models:
        own = (item for item in comparison.items if item.model == model and item.behaviour.verdict == "wrong")
        if not (errors := [item.course for item in own if item.course]):
            continue
        lines = []
        for name in _LANDMARKS:
            depths = sorted(depth for course in errors if (depth := course.depth(name)) is not None)
            steps = [(depth, (n + rise) / len(errors)) for n, depth in enumerate(depths) for rise in (0, 1)]
            ends = (1.0, len(depths) / len(errors))
            lines.append(Series([(0, 0), *steps, ends], COLOURS[name], dashed=name == "inversion"))
        title = f"{shown.short(model)}, {len(errors)} errors"
        yield Chart(title, "depth", "share of errors past it", labelled(SHARES), SHARES, lines, [], (0, 1))
