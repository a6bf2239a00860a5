"""Draw signed values as squares and rings, which keep their sign in grey."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from citetrace.io.charts import Grid, Style
from citetrace.io.figures.canvas import PaperFigure, canvas, colour
from citetrace.io.figures.lettering import fitted

# In inches.
_TALLEST, _AROUND, _LEGEND, _ROW = 9, 0.55, 0.4, 0.115
_POINTS = 72
_RING = 0.6


def plot_grids(grids: Sequence[Grid], width: float, up: str, down: str, key: str) -> PaperFigure:
    """Draw grids with their layers across. `up` and `down` name the signs, under the legend's title `key`."""
    # Grids of one height share a row.
    groups = [list(group) for _, group in groupby(grids, lambda grid: len(grid.values[0]))]
    across = min(max(map(len, groups)), 1 if width < 5 else 3 if len(grids) == 3 else 2)
    lines = [group[at : at + across] for group in groups for at in range(0, len(group), across)]
    rows = [max(len(line[0].values[0]), len(grids[0].values[0]) / 6) for line in lines]
    named = any(grid.columns for grid in grids)
    row = _ROW if named else min(_ROW, (_TALLEST - _LEGEND - _AROUND * len(rows)) / sum(rows))
    side = 0.9 * _POINTS * min(row, (width / across - 0.5 - 0.5 * named / across) / len(grids[0].values))
    with canvas(width, row * sum(rows) + _AROUND * len(rows) + _LEGEND) as figure:
        places = figure.add_gridspec(len(rows), across, height_ratios=rows)
        for down_to, line in enumerate(lines):
            for column, grid in enumerate(line):
                axes = figure.add_subplot(places[down_to, column])
                _cells(axes, grid, side)
                axes.set_xlabel("layer" * (line is lines[-1]))
                if grid.columns:
                    names = [fitted(name, 0.7) * (column == 0) for name in grid.columns]
                    axes.set_yticks(range(len(names)), names)
                elif (heads := len(grid.values[0])) > 1:
                    axes.set(ylabel="head", yticks=range(0, heads, math.ceil(0.2 / row)))
                else:
                    axes.set_yticks([])
        square = Line2D([], [], label=up, marker="s", color=colour(Style(0)), markeredgewidth=0)
        ring = Line2D([], [], label=down, marker="o", color=colour(Style(1)), markeredgewidth=_RING, fillstyle="none")
        for mark in (square, ring):
            mark.set(linestyle="none", markersize=side)
        figure.legend(handles=[square, ring], loc="outside lower center", ncols=2, title=key, handlelength=1)
    return figure


def _cells(axes: Axes, grid: Grid, side: float) -> None:
    values = np.array(grid.values, dtype=float).T
    sides, plus, minus = side * np.sqrt(np.abs(values) / grid.largest), np.nonzero(values > 0), np.nonzero(values < 0)
    axes.scatter(plus[1], plus[0], sides[plus] ** 2, marker="s", color=colour(Style(0)), linewidths=0)
    strokes = np.minimum(_RING, sides[minus] / 4).tolist() or 0  # or a small ring would look larger than it is
    axes.scatter(minus[1], minus[0], sides[minus] ** 2, "none", edgecolors=colour(Style(1)), linewidths=strokes)
    axes.set(title=grid.title, xlim=(-0.6, values.shape[1] - 0.4), ylim=(len(values) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
