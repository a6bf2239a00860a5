"""Draw a trace for print."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from citetrace.errors import CitetraceError
from citetrace.io.charts import Grid, Range, Ranges, Style
from citetrace.io.figures.canvas import INK, SOFT, PaperFigure, canvas, colour, pen
from citetrace.io.figures.grids import plot_grids
from citetrace.io.figures.lettering import fitted
from citetrace.io.figures.plots import plot
from citetrace.io.notebooks import chosen
from citetrace.trace.explanation import compared
from citetrace.trace.fields import TraceFields
from citetrace.trace.views.network_figure import PATHWAYS, network_figure

_LANDMARKS = {"onset": "v", "inversion": "D", "commitment": "s"}
_SITES = {"residual": "Residual stream", "attention": "Attention", "ffn": "FFN"}
_MOST_ROWS = 20


def trace_figure(trace: TraceFields, name: str | None, width: float, layer: int | None) -> PaperFigure:
    """Draw the named figure: by default the curve, or the network if a layer is given."""
    name = name or ("curve" if layer is None else "network")
    figures: dict[str, Callable[[TraceFields, float], PaperFigure]] = {
        "curve": _curve,
        "network": partial(network_figure, layer=-1 if layer is None else layer),
        "words": _words,
        "patches": _patches,
        "heads": _heads,
    }
    draw = chosen(name, figures, "figure")
    if layer is not None and name != "network":
        raise CitetraceError(f"a layer goes with the figure 'network', not {name!r}")
    return draw(trace, width)


def _curve(trace: TraceFields, width: float) -> PaperFigure:
    """Draw DSS over the two pathways, with their noise and the landmarks."""
    layers = np.arange(len(trace.layers))
    with canvas(width, 3.1) as figure:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=[1, 1.6])
        dss = np.array([layer.dss for layer in trace.layers], dtype=float)
        top.axhline(0.5, color=SOFT, linewidth=0.5)
        top.plot(layers, dss, color=INK, marker="o", markersize=2, clip_on=False)
        top.set(ylabel="DSS", ylim=(0, 1), yticks=[0, 0.5, 1])
        if np.isnan(dss).all():
            top.text(0.5, 0.7, "undefined: within noise in every layer", ha="center", transform=top.transAxes)
        bottom.axhline(0, color=SOFT, linewidth=0.5)
        for name, style in PATHWAYS.items():
            values, noise = (np.array([getattr(one, f) for one in trace.layers]) for f in (name, f"{name}_tau"))
            bottom.fill_between(layers, values - noise, values + noise, color=colour(style), alpha=0.15, linewidth=0)
            bottom.plot(layers, values, **pen(style, marked=False), label=f"{name} ± noise")
        bottom.set(xlabel="layer", ylabel="pathway (nats)", xlim=(-0.3, max(1, layers[-1]) + 0.3), ymargin=0.22)
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        for height, arrow, answer in zip((0.93, 0.07), "↑↓", _answers(trace, 0.6 * width), strict=True):
            bottom.text(0.02, height, f"{arrow} {answer}", va="center", transform=bottom.transAxes)
        keys = [*bottom.get_legend_handles_labels()[0], *_landmarks(trace, top, bottom)]
        figure.legend(handles=keys, loc="outside lower center", ncols=5 if width > 6.5 else 2, handlelength=2)
    return figure


def _landmarks(trace: TraceFields, top: Axes, bottom: Axes) -> list[Line2D]:
    """Mark each landmark above the curve. Those on one layer are stacked."""
    keys, layers = [], [getattr(trace, name) for name in _LANDMARKS]
    for index, ((name, mark), layer) in enumerate(zip(_LANDMARKS.items(), layers, strict=True)):
        if layer is None:
            keys.append(Line2D([], [], linestyle="none", label=f"{name}: absent"))
            continue
        for axes in (top, bottom):
            axes.axvline(layer, color=SOFT, linewidth=0.6, linestyle="dotted")
        height = 1.13 + 0.13 * layers[:index].count(layer)
        keys += top.plot(
            layer, height, mark, color=colour(Style(index + 2)), ms=4, clip_on=False, label=f"{name}: layer {layer}"
        )
    return keys


def _words(trace: TraceFields, width: float) -> PaperFigure:
    """Draw the strongest words' effects on the margin, in the prompt's order."""
    measured = [(word.text, word.effect, word.tau or 0) for word in trace.importance.words if word.effect is not None]
    if not measured:
        raise CitetraceError("this trace has no data for the figure 'words'")
    kept = sorted(measured, key=lambda word: -abs(word[1]))[:_MOST_ROWS]
    rows = [
        Range("trigger: " * (text in trace.trigger) + text, effect, effect - tau, effect + tau, text in trace.trigger)
        for text, effect, tau in measured
        if (text, effect, tau) in kept
    ]
    title = "positive: {}, negative: {}".format(*_answers(trace, 0.21 * width))
    some = f", {len(rows)} of {len(measured)}" * (len(rows) < len(measured))
    return plot([Ranges(title, f"effect ± noise (nats){some}", rows, guide=0)], width)


def _patches(trace: TraceFields, width: float) -> PaperFigure:
    """Draw what restoring each clean state does to the margin, by token and layer."""
    stage = trace.importance
    sites = {title: np.array(stage.estimated[site]) for site, title in _SITES.items() if site in stage.estimated}
    if not sites or not stage.tokens:
        raise CitetraceError("this trace has no data for the figure 'patches'")
    sizes = np.abs(list(sites.values())).max(axis=(0, 1))
    kept, largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_ROWS]), float(sizes.max())
    tokens = [stage.tokens[index] for index in kept]
    grids = [Grid(title, values[:, kept].tolist(), largest or 1, tokens) for title, values in sites.items()]
    some = f"\nthe strongest {len(kept)} of {len(sizes)} tokens" * (len(kept) < len(sizes))
    return plot_grids(
        grids, width, *_signs(trace, width), f"restoring a state moves an estimated {largest:.2g} nats{some}"
    )


def _heads(trace: TraceFields, width: float) -> PaperFigure:
    """Draw what the margin gains when each head or FFN at the last token is corrected."""
    if not trace.carriers:
        raise CitetraceError("this trace has no data for the figure 'heads'; only an error has, if traced anew")
    parts = {"Attention heads": trace.carriers.heads, "FFNs": [[gain] for gain in trace.carriers.ffns or []]}
    largest = max(abs(gain) for part in parts.values() for layer in part for gain in layer)
    grids = [Grid(title, values, largest or 1) for title, values in parts.items() if values]
    key = f"{'undoing the trigger there' if trace.trigger else 'silencing it'} moves {largest:.2g} nats"
    return plot_grids(grids, width, *_signs(trace, width), key)


def _signs(trace: TraceFields, width: float) -> tuple[str, str]:
    right, wrong = _answers(trace, 0.2 * width)
    return f"toward {right}", f"toward {wrong}"


def _answers(trace: TraceFields, inches: float) -> list[str]:
    """Name the right and the wrong answer, as far as they were compared."""
    return [fitted(compared(trace, right=right), inches) for right in (True, False)]
