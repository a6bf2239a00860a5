"""The semantic network as SVG: senses, words and answers in three columns that never move."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from citetrace.errors import CitetraceError
from citetrace.render.drawing import COLOURS, fitted
from citetrace.render.pages import templates
from citetrace.traces import Edge, Layer, Node, Trace

_ROW, _TOP, _HEIGHT = 50, 30, 38
_WIDEST_EDGE = 9
_FAINTEST = 0.1
_HEAD = 9
_CELL = 7.4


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


def network_svg(trace: Trace, layer: int = -1, *, every_layer: bool = False) -> str:
    """With `every_layer`, the others are drawn too, hidden, for a slider to show."""
    if not -len(trace.layers) <= layer < len(trace.layers):
        raise CitetraceError(f"there is no layer {layer}: this trace has layers 0 to {len(trace.layers) - 1}")
    shown = trace.layers[layer]
    boxes, height = _lay_out(shown.nodes)
    parts = (abs(part) for each in trace.layers for edge in each.edges for part in (edge.associative, edge.contextual))
    largest = max(parts, default=1)
    frames = [(each, list(_arrows(each, boxes, largest))) for each in (trace.layers if every_layer else [shown])]
    template = templates().get_template("network.svg")
    captions = {"right": "rival", "wrong": "answer"} if trace.outcome == "contest" else {}
    return template.render(
        captions=captions, colours=COLOURS, boxes=boxes, height=height, frames=frames, shown=shown, fitted=fitted
    )


def _lay_out(nodes: Sequence[Node]) -> tuple[dict[str, _Box], int]:
    senses = [node for node in nodes if node.role == "sense"]
    words = [node for node in nodes if node.role in ("trigger", "context")]
    answers = [node for node in nodes if node.role in ("right", "wrong")][::-1]
    rows = max(len(senses), len(words), 3)
    boxes = {}
    for column, x, width in [(senses, 2, 100), (words, 180 if senses else 60, 148), (answers, 478, 120)]:
        for index, node in enumerate(column):
            y = _TOP + rows * _ROW * (index + 0.5) / len(column)
            if column is senses:  # beside the trigger, which heads its column
                y = _TOP + _ROW * (index + 0.5)
            # An answer is tall enough for an arrow or two from every word.
            height = max(_HEIGHT, rows * _ROW // 2 - 30) if column is answers else _HEIGHT
            boxes[node.id] = _Box(x, round(y), width, height, fitted(node.label, int((width - 8) / _CELL)))
    return boxes, _TOP + rows * _ROW


def _arrows(layer: Layer, boxes: dict[str, _Box], largest: float) -> Iterator[_Arrow]:
    labels = {node.id: fitted(node.label, 40) for node in layer.nodes}
    strands = [(edge, pathway) for edge in layer.edges for pathway in _pathways(edge, layer)]
    for edge, pathway in strands:
        weight = getattr(edge, pathway)
        if abs(weight) < _FAINTEST:
            continue
        source, target = boxes[edge.source], boxes[edge.target]
        arriving = [strand for strand in strands if strand[0].target == edge.target]
        way = 1 if target.x > source.x else -1
        x1, y1 = source.x + source.width * (way > 0), source.y + (-6 if pathway == "associative" else 6)
        tip = target.x + target.width * (way < 0) - 2 * way
        spread = min(18 * len(arriving), target.height)
        y2 = round(target.y + spread * ((arriving.index((edge, pathway)) + 0.5) / len(arriving) - 0.5), 1)
        width = round(0.6 + (_WIDEST_EDGE - 0.6) * (abs(weight) / largest) ** 0.75, 1)
        half, base = max(4, width * 0.9), tip - way * (_HEAD if weight > 0 else 3)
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
