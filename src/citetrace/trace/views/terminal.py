"""A trace in the terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.io.terminal import plain, table
from citetrace.trace.fields import TraceFields
from citetrace.trace.views import summary as shown

_BARS = "▁▂▃▄▅▆▇█"
_MARK_STYLES = {"onset": "green", "inversion": "yellow", "commitment": "red"}
_WRONG, _RIGHT = "dark_orange", "dodger_blue2"
_LONGEST_PROMPT = 600


def trace_view(trace: TraceFields) -> RenderableType:
    """Render a trace for the terminal."""
    layers, last = trace.layers, trace.layers[-1]
    scale = max(max(abs(layer.contextual), abs(layer.associative)) for layer in layers) or 1
    contextual = _bars([x.contextual / scale if abs(x.contextual) > x.contextual_tau else None for x in layers])
    associative = _bars([x.associative / scale if abs(x.associative) > x.associative_tau else None for x in layers])
    rows: list[tuple[str | Text, ...]] = [
        ("words", shown.strongest_words(trace)),
        ("trigger", " + ".join(trace.trigger) or "none"),
        ("margin", f"{trace.margin:+.1f} nats, of which the frame alone gives {trace.prior:+.1f}"),
        ("contextual", contextual.append(f" {last.contextual:+.1f}")),
        ("associative", associative.append(f" {last.associative:+.1f}")),
        ("DSS", _bars([x.dss for x in layers], signed=False).append("" if last.dss is None else f" {last.dss:.2f}")),
    ]
    for mark in shown.marks(trace):
        found = plain(f"{' ' * (mark.layer or 0)}^ layer {mark.layer}", _MARK_STYLES[mark.name])
        rows.append((mark.name, plain(f"absent; {mark.absent}", "dim") if mark.layer is None else found))
    if trace.carriers:
        rows.append(("carriers", shown.strongest_carriers(trace)))
    if trace.untested_classes:
        rows.append(("untested", plain(", ".join(trace.untested_classes).replace("_", " "), "dim")))
    parts: list[RenderableType] = [
        plain(shown.headline(trace), "bold"),
        _prompt(trace),
        "",
        plain("\n".join(shown.paragraphs(trace))),
    ]
    parts += [*(plain(note, "yellow") for note in trace.notes), ""]
    repairs = table(shown.repair_rows(trace), ["taken away", "layers", "blocked", "steered"])
    return Group(*parts, table(rows), *(("", repairs) if trace.repairs else ()))


def _prompt(trace: TraceFields) -> Text:
    text = Text()
    in_reply = trace.raw or trace.citation is not None
    for piece in shown.shaded_prompt(trace):
        if piece.forced and not in_reply:
            text.append("\n")
            in_reply = True
        colour = "" if not piece.shade else _WRONG if piece.shade < 0 else _RIGHT
        text.append(plain(piece.text, f"{colour} bold underline" if piece.trigger else colour))
    if len(text) > _LONGEST_PROMPT:
        text = Text("…") + text[-_LONGEST_PROMPT:]
    return text.append(" → ", "dim").append(plain(shown.label(shown.after_forced(trace)), "bold"))


def _bars(values: Sequence[float | None], *, signed: bool = True) -> Text:
    """Draw one character per layer: its height is the size, from 0 to 1, and a dot is noise."""
    bars = Text()
    for value in values:
        if value is None:
            bars.append("·", "dim")
        else:
            colour = (_WRONG if value < 0 else _RIGHT) if signed else ""
            bars.append(_BARS[round(abs(value) * (len(_BARS) - 1))], colour)
    return bars
