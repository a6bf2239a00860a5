"""Draw a trace's curve and its semantic network as SVG."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from rich.cells import cell_len, set_cell_size

from citetrace.io.charts import round_ticks, scale
from citetrace.io.pages import render
from citetrace.trace.explanation import compared
from citetrace.trace.fields import Edge, Layer, Node, TraceFields
from citetrace.trace.views.summary import label, layer_of, marks

_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")

_TOKENS = {name: name for name in ("paper", "wash", "ink", "soft", "line")}
_TOKENS |= {
    "contextual": "series-1",
    "associative": "series-2",
    "onset": "good",
    "inversion": "unsure",
    "commitment": "bad",
}

# Both figures are 360 units wide with 13-unit text, so that a phone shows them at full size.
_LEFT, _RIGHT = 46, 348
_DSS_TOP, _DSS_BOTTOM = 80, 168
_NATS_TOP, _NATS_BOTTOM = 230, 394
# Marks on the same layer stay visible inside each other.
_MARK_SIZES = (9, 8, 4)

_ROW, _TOP, _HEIGHT = 50, 44, 42
_WORDS, _TARGETS = (1, 150), (247, 112)  # each column's left edge and width
_WIDEST_EDGE = 8
_FAINTEST = 0.1
_HEAD = 9
_CELL = 7.85


@cache
def _colours(in_page: bool) -> dict[str, str]:
    """In a page, name the look's tokens. A figure that stands alone gets their light values, which any viewer reads."""
    light = dict(re.findall(r"--([\w-]+): light-dark\((#\w+)", render("look.css")))
    return {name: f"var(--{token})" if in_page else light[token] for name, token in _TOKENS.items()}


def _fitted(text: str, cells: int) -> str:
    """Cut to a width in a monospaced font, where a CJK character takes two cells."""
    text = _NOT_IN_XML.sub("\ufffd", label(text))
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def curve_svg(trace: TraceFields, *, in_page: bool = False) -> str:
    """Draw DSS and the two pathways by layer, with their noise bands and the landmarks."""
    layers = trace.layers
    pathways = {
        "contextual": [(layer.contextual, layer.contextual_tau) for layer in layers],
        "associative": [(layer.associative, layer.associative_tau) for layer in layers],
    }
    reach = [value + sign * tau for points in pathways.values() for value, tau in points for sign in (-1, 1)]
    ticks = round_ticks(min(*reach, 0), max(*reach, 0))
    x = scale(0, max(1, len(layers) - 1), _LEFT, _RIGHT)
    y_dss, y_nats = scale(0, 1, _DSS_BOTTOM, _DSS_TOP), scale(ticks[0], ticks[-1], _NATS_BOTTOM, _NATS_TOP)

    def path(values: Sequence[float | None], y: Callable[[float], float]) -> str:
        """Broken where a value is undefined."""
        return " ".join(
            f"{'L' if index and values[index - 1] is not None else 'M'}{x(index)},{y(value)}"
            for index, value in enumerate(values)
            if value is not None
        )

    def band(points: Sequence[tuple[float, float]]) -> str:
        upper, lower = ([f"{x(i)},{y_nats(v + sign * t)}" for i, (v, t) in enumerate(points)] for sign in (1, -1))
        return " ".join(upper + lower[::-1])

    return render(
        "curve.svg",
        colours=_colours(in_page),
        layers=layers,
        layer_ticks=[int(tick) for tick in round_ticks(0, len(layers) - 1, 8, 1) if tick < len(layers)],
        nat_ticks=ticks,
        x=x,
        y_dss=y_dss,
        y_nats=y_nats,
        dss=path([layer.dss for layer in layers], y_dss),
        pathways={name: (path([v for v, _ in points], y_nats), band(points)) for name, points in pathways.items()},
        marks=list(zip(marks(trace), _MARK_SIZES, strict=True)),
        right=_fitted(compared(trace, right=True), 18),
        wrong=_fitted(compared(trace, right=False), 18),
    )


@dataclass(frozen=True)
class _Box:
    x: float
    y: float  # of its middle
    width: int
    height: int
    text: str


@dataclass(frozen=True)
class _Arrow:
    line: str
    head: str
    pathway: str
    width: float
    tooltip: str


def network_svg(trace: TraceFields, layer: int = -1, *, in_page: bool = False) -> str:
    """Draw the network after one layer. In a page the others are drawn hidden, for a slider to show."""
    shown = layer_of(trace, layer)
    boxes, height = _lay_out(trace, shown.nodes)
    parts = (abs(part) for each in trace.layers for edge in each.edges for part in (edge.associative, edge.contextual))
    largest = max(parts, default=1)
    frames = [(each, list(_arrows(each, boxes, largest))) for each in (trace.layers if in_page else [shown])]
    captions = {"right": "rival", "wrong": "answer"} if trace.outcome == "contest" else {}
    return render(
        "network.svg",
        captions=captions,
        colours=_colours(in_page),
        boxes=boxes,
        height=height,
        frames=frames,
        shown=shown,
        fitted=_fitted,
    )


def _lay_out(trace: TraceFields, nodes: Sequence[Node]) -> tuple[dict[str, _Box], int]:
    """Put the words on the left; and on the right the senses, with the answers below them."""
    senses = [node for node in nodes if node.role == "sense"]
    words = [node for node in nodes if node.role in ("trigger", "context")]
    answers = [node for node in nodes if node.role in ("right", "wrong")][::-1]
    whole, above = max(len(words), len(senses) + 3) * _ROW, len(senses) * _ROW
    boxes = {}
    for column, (x, width), top, room in [
        (words, _WORDS, 0, whole),
        (senses, _TARGETS, 0, above),
        (answers, _TARGETS, above, whole - above),
    ]:
        for index, node in enumerate(column):
            y = round(_TOP + top + room * (index + 0.5) / len(column))
            # An answer is tall enough for an arrow or two from every word.
            height = room // 2 - 16 if column is answers else _HEIGHT
            text = compared(trace, right=node.role == "right") if column is answers else node.label
            boxes[node.id] = _Box(x, y, width, height, _fitted(text, int((width - 6) / _CELL)))
    return boxes, _TOP + whole


def _arrows(layer: Layer, boxes: dict[str, _Box], largest: float) -> Iterator[_Arrow]:
    labels = {node.id: _fitted(node.label, 40) for node in layer.nodes}
    strands = [(edge, pathway) for edge in layer.edges for pathway in _pathways(edge, layer)]
    for edge, pathway in strands:
        weight = getattr(edge, pathway)
        if abs(weight) < _FAINTEST:
            continue
        source, target = boxes[edge.source], boxes[edge.target]
        arriving = [strand for strand in strands if strand[0].target == edge.target]
        x1, y1 = source.x + source.width, source.y + (-6 if pathway == "associative" else 6)
        tip = target.x - 2
        spread = min(18 * len(arriving), target.height)
        y2 = round(target.y + spread * ((arriving.index((edge, pathway)) + 0.5) / len(arriving) - 0.5), 1)
        width = round(0.6 + (_WIDEST_EDGE - 0.6) * (abs(weight) / largest) ** 0.75, 1)
        half, base = max(4, width * 0.9), tip - (_HEAD if weight > 0 else 3)
        head = f"L{tip},{y2}" if weight > 0 else f"H{tip} V{y2 + half:.1f}"
        yield _Arrow(
            line=f"M{x1},{y1} C{(x1 + base) / 2},{y1} {(x1 + base) / 2},{y2} {base},{y2}",
            head=f"M{base},{y2 - half:.1f} {head} L{base},{y2 + half:.1f} Z",
            pathway=pathway,
            width=width,
            tooltip=f"{labels[edge.source]} to {labels[edge.target]}, {pathway}: {weight:+.2f} nats",
        )


def _pathways(edge: Edge, layer: Layer) -> tuple[str, ...]:
    """A context word's edge to an answer has no associative part."""
    from_context = any(node.id == edge.source and node.role == "context" for node in layer.nodes)
    return ("contextual",) if from_context and edge.target in ("right", "wrong") else ("associative", "contextual")
