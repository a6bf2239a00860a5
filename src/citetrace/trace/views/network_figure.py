"""Draw one layer's semantic network for print."""

from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from citetrace.io.charts import Style
from citetrace.io.figures.canvas import INK, SOFT, PaperFigure, canvas, pen
from citetrace.io.figures.lettering import fitted
from citetrace.trace.explanation import compared
from citetrace.trace.fields import Layer, TraceFields
from citetrace.trace.views.summary import layer_of

PATHWAYS = {"contextual": Style(0), "associative": Style(1)}
_HEADS = {"raises": ">", "lowers": "|"}
_FAINTEST = 0.1  # nats
_BOX = 0.72  # of a row's height
_ROW, _HEAD = 0.42, 0.035  # inches


class _Strand(NamedTuple):
    """One pathway's part of an edge."""

    source: str
    target: str
    pathway: str
    weight: float


def network_figure(trace: TraceFields, width: float, layer: int) -> PaperFigure:
    """Draw the senses, the words and the answers in columns. Lines have one scale in all layers."""
    shown, captions = (
        layer_of(trace, layer),
        {"right": "rival", "wrong": "answer"} if trace.outcome == "contest" else {},
    )
    (boxes, rows), strands = _lay_out(shown), _strands(shown)
    with canvas(width, 0.6 + _ROW * rows) as figure:
        axes = figure.add_subplot(xlim=(0, 1), ylim=(rows, 0))
        axes.set_axis_off()
        axes.set_title(f"After layer {shown.layer}: DSS {'undefined' if shown.dss is None else f'{shown.dss:.2f}'}")
        for node in shown.nodes:
            box = axes.add_patch(boxes[node.id])
            box.set(facecolor="#f4f6f8", edgecolor=INK, linewidth=1.2 if node.role == "trigger" else 0.5, clip_on=False)
            (x, y), room = boxes[node.id].get_center(), boxes[node.id].get_width() * (width - 0.1) - 0.03
            caption = f"{captions.get(node.role, node.role)} {node.strength:+z.1f}".replace("-", "−")
            name = compared(trace, right=node.role == "right") if node.role in ("right", "wrong") else node.label
            axes.text(x, y - 0.15, fitted(name, room), ha="center", va="center")
            axes.text(x, y + 0.17, caption, ha="center", va="center", color=SOFT, size=6)
        largest = max((abs(one.weight) for each in trace.layers for one in _strands(each)), default=1)
        for strand in strands:
            _arrow(axes, strand, strands, boxes, 0.4 + 2.2 * (abs(strand.weight) / largest) ** 0.75, _HEAD / width)
        keys = [Line2D([], [], **pen(style, marked=False), label=name) for name, style in PATHWAYS.items()]
        keys += [Line2D([], [], color=INK, linestyle="none", marker=m, ms=4.5, label=n) for n, m in _HEADS.items()]
        widest = max((abs(strand.weight) for strand in strands), default=0)
        title = f"the widest line is {widest:.1f} nats" if widest else f"no edge reaches {_FAINTEST} nats"
        figure.legend(
            handles=keys, loc="outside lower center", ncols=4, columnspacing=0.8, handlelength=1.5, title=title
        )
    return figure


def _lay_out(layer: Layer) -> tuple[dict[str, Rectangle], int]:
    """Place the nodes across 0 to 1, and down the rows. Senses stand beside the word that has them."""
    roles = (("sense",), ("trigger", "context"), ("right", "wrong"))
    senses, words, answers = ([node.id for node in layer.nodes if node.role in kind] for kind in roles)
    rows = max(len(senses), len(words), 3)
    spans = [(0.0, 0.19), (0.3, 0.6), (0.8, 1.0)] if senses else [(0.0, 0.0), (0.0, 0.38), (0.72, 1.0)]
    owner = next((words.index(e.source) for e in layer.edges if e.target in senses and e.source in words), 0)
    top = min(max(0, rows * (owner + 0.5) / max(1, len(words)) - len(senses) / 2), rows - len(senses))
    boxes = {}
    for column, (left, right) in zip((senses, words, answers[::-1]), spans, strict=True):
        for index, name in enumerate(column):
            middle = top + index + 0.5 if column is senses else rows * (index + 0.5) / len(column)
            height = rows / 2 - 0.3 if name in answers else _BOX
            boxes[name] = Rectangle((left, middle - height / 2), right - left, height)
    return boxes, rows


def _strands(layer: Layer) -> list[_Strand]:
    """A context word's edge to an answer has no associative part."""
    context = {node.id for node in layer.nodes if node.role == "context"}
    return [
        _Strand(edge.source, edge.target, name, weight)
        for edge in layer.edges
        for name in PATHWAYS
        if abs(weight := getattr(edge, name)) >= _FAINTEST
        and not (name == "associative" and edge.source in context and edge.target in ("right", "wrong"))
    ]


def _arrow(
    axes: Axes, strand: _Strand, strands: list[_Strand], boxes: dict[str, Rectangle], stroke: float, head: float
) -> None:
    def height(node: str) -> float:
        """Spread the strands on this side of a node in the order of their other ends, so that few cross."""
        others = {one: boxes[one.source if one.target == node else one.target] for one in strands if node in one[:2]}
        beside = [one for one, box in others.items() if box.get_x() == others[strand].get_x()]
        beside.sort(key=lambda one: others[one].get_y())
        return boxes[node].get_y() + boxes[node].get_height() * (beside.index(strand) + 0.5) / len(beside)

    source, target = boxes[strand.source].get_bbox(), boxes[strand.target].get_bbox()
    rightward, y0, y1 = target.x0 > source.x0, height(strand.source), height(strand.target)
    x0, x1 = (source.x1, target.x0 - 1.3 * head) if rightward else (source.x0, target.x1 + 1.3 * head)
    curve = Path([(x0, y0), ((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)], [Path.MOVETO, *[Path.CURVE4] * 3])
    style = pen(PATHWAYS[strand.pathway])
    axes.add_patch(PathPatch(curve, fill=False, color=style["color"], linestyle=style["linestyle"], linewidth=stroke))
    mark, edge = ("|", 1.3) if strand.weight < 0 else (">" if rightward else "<", 0)
    axes.plot(x1, y1, marker=mark, color=style["color"], markersize=3.5 + stroke, markeredgewidth=edge)
