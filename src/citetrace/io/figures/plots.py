"""Draw the panels of `charts.py` with matplotlib."""

import math
import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from citetrace.io.charts import Chart, Grid, Panel, Ranges, Style
from citetrace.io.figures.canvas import INK, SOFT, PaperFigure, canvas, colour, pen
from citetrace.io.figures.grids import plot_grids
from citetrace.io.figures.lettering import TITLE_SIZE, fitted, width_of

# In inches.
_WIDE, _TALL, _ROW, _LETTER = 3, 2.1, 0.15, 0.07


def plot(panels: Sequence[Panel], width: float) -> PaperFigure:
    """Draw panels of one kind, in as many columns as fit, over one legend."""
    if grids := [one for one in panels if isinstance(one, Grid)]:
        size = f"{grids[0].largest:.2f}"
        return plot_grids(grids, width, f"+{size}", f"−{size}", "correlation with being correct")
    charts = [one for one in panels if isinstance(one, Chart)]
    down = math.ceil(len(panels) / max(1, int(width / _WIDE)))
    across = math.ceil(len(panels) / down)
    keys = _keys(charts, width - 0.7) if charts else []
    names = [str(key.get_label()) for key in keys]
    columns = max(1, min(len(keys), int(width / (0.5 + max(map(width_of, names), default=0)))))
    note = textwrap.wrap(fitted(charts[0].key, 10 * width), int(width / _LETTER)) if charts and charts[0].key else []
    tall = max((0.65 + _ROW * len(one.rows) for one in panels if isinstance(one, Ranges)), default=0)
    tall, below = tall or max(_TALL, 0.5 * width / across), _ROW * (math.ceil(len(keys) / columns) + len(note))
    with canvas(width, down * tall + below) as figure:
        for index, panel in enumerate(panels):
            axes = figure.add_subplot(down, across, index + 1)
            title = fitted(panel.title, width / across - 0.6 + 0.4 * (not charts), TITLE_SIZE)
            if isinstance(panel, Chart):
                _chart(axes, panel)
                axes.set_title(title)
            elif isinstance(panel, Ranges):
                _ranges(axes, panel, 0.42 * width / across)
                axes.set_title(title, loc="right")  # the rows' names leave no room for a long one at the left
        if keys:
            figure.legend(keys, names, loc="outside lower center", ncols=columns, title="\n".join(note))
    return figure


def _keys(charts: Sequence[Chart], room: float) -> list[Line2D]:
    lines = {line.style: line for chart in charts for line in chart.lines if not line.hidden}.values()
    keys = [Line2D([], [], label=fitted(one.name, room), **pen(one.style, joined=one.joined)) for one in lines]
    return keys + [Line2D([], [], label=charts[0].guide_name, color=SOFT, linewidth=0.5)] * bool(charts[0].guide)


def _chart(axes: Axes, chart: Chart) -> None:
    if chart.guide:
        axes.plot(*zip(*chart.guide, strict=True), color=SOFT, linewidth=0.5)
    for at, low, high in chart.whiskers:
        axes.plot([at, at], [low, high], color=colour(chart.lines[0].style), linewidth=0.7, marker="_", clip_on=False)
    for line in (line for line in chart.lines if line.points and not line.hidden):
        axes.plot(*zip(*line.points, strict=True), **pen(line.style, joined=line.joined, marked=False))
        axes.plot(*zip(*line.marked, strict=True), **pen(line.style, joined=False), clip_on=False, zorder=3)
        for letter, point in zip(line.letters, line.points, strict=False):
            axes.annotate(letter, point, (3, 2), textcoords="offset points", annotation_clip=False)
    axes.set_xticks(*zip(*chart.x_ticks, strict=True))
    if max(len(name) for _, name in chart.x_ticks) * len(chart.x_ticks) > 40:
        axes.tick_params("x", labelrotation=45)
    axes.set_yticks(chart.y_ticks, [f"{tick:g}".replace("-", "−") for tick in chart.y_ticks])
    axes.set(xlabel=chart.x_name, ylabel=chart.y_name, xlim=chart.x_range, ylim=(chart.y_ticks[0], chart.y_ticks[-1]))
    axes.grid(axis="y")


def _ranges(axes: Axes, ranges: Ranges, room: float) -> None:
    for place, row in enumerate(ranges.rows):
        style = Style(int(row.strong))
        if row.low is not None and row.high is not None:
            axes.plot([row.low, row.high], [place, place], color=colour(style), clip_on=False)
        if row.value is not None:
            axes.plot(row.value, place, **pen(style, joined=False), clip_on=False, zorder=3)
    if ranges.guide is not None:
        axes.axvline(ranges.guide, color=SOFT, linewidth=0.6)
    axes.set_yticks(range(len(ranges.rows)), [fitted(row.name, room) for row in ranges.rows])
    for label, row in zip(axes.get_yticklabels(), ranges.rows, strict=True):
        label.set(color=INK, fontweight="bold" if row.value is None else "normal")
    axes.set(xlabel=ranges.x_name, xlim=ranges.x_range, ylim=(len(ranges.rows) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.tick_params("y", length=0)
    axes.grid()
