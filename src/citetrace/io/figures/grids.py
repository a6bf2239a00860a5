"""Draw signed values as squares and rings, which keep their sign in grey."""

import math
from collections.abc import Sequence

import numpy as np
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
    across = 1 if width < 5 else 3 if len(grids) == 3 else 2
    rows = [max(len(one.values[0]) for one in grids[at : at + across]) for at in range(0, len(grids), across)]
    named = any(grid.columns for grid in grids)
    row = _ROW if named else min(_ROW, (_TALLEST - _LEGEND - _AROUND * len(rows)) / sum(rows))
    side = 0.9 * _POINTS * min(row, (width / across - 0.5 - 0.5 * named / across) / len(grids[0].values))
    with canvas(width, row * sum(rows) + _AROUND * len(rows) + _LEGEND) as figure:
        places = figure.add_gridspec(len(rows), across, height_ratios=rows)
        for index, grid in enumerate(grids):
            axes, values = figure.add_subplot(places[divmod(index, across)]), np.array(grid.values, dtype=float).T
            areas, plus, minus = side**2 * np.abs(values) / grid.largest, np.nonzero(values > 0), np.nonzero(values < 0)
            axes.scatter(plus[1], plus[0], areas[plus], marker="s", color=colour(Style(0)), linewidths=0)
            axes.scatter(minus[1], minus[0], areas[minus], "none", edgecolors=colour(Style(1)), linewidths=_RING)
            axes.set(title=grid.title, xlim=(-0.6, values.shape[1] - 0.4), ylim=(len(values) - 0.4, -0.6))
            axes.set(xlabel="layer" * (index >= len(grids) - across), ylabel="head" * (len(values) > 1 and not named))
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            if named:
                axes.set_yticks(range(len(values)), [fitted(name, 12) * (index % across == 0) for name in grid.columns])
            else:
                axes.set_yticks(range(0, len(values), math.ceil(0.2 / row)) if len(values) > 1 else [])
        square = Line2D([], [], label=up, marker="s", color=colour(Style(0)), markeredgewidth=0)
        ring = Line2D([], [], label=down, marker="o", color=colour(Style(1)), markeredgewidth=_RING, fillstyle="none")
        for mark in (square, ring):
            mark.set(linestyle="none", markersize=side)
        figure.legend(handles=[square, ring], loc="outside lower center", ncols=2, title=key, handlelength=1)
    return figure
