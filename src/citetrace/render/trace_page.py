"""One self-contained page for a trace, or for several side by side."""

from collections.abc import Sequence
from html import escape

from markupsafe import Markup

from citetrace.render import traces as shown
from citetrace.render.curve import curve_svg
from citetrace.render.network import network_svg
from citetrace.render.pages import templates
from citetrace.traces import Trace


def trace_page(traces: Sequence[Trace]) -> str:
    panels = [(trace, Markup(curve_svg(trace)), Markup(network_svg(trace, every_layer=True))) for trace in traces]
    title = " and ".join(shown.headline(trace) for trace in traces)
    return templates().get_template("trace.html").render(title=title, panels=panels, shown=shown)


def notebook_frame(trace: Trace) -> str:
    """In a frame of its own, so that its style and script leave the notebook alone."""
    page = escape(trace_page([trace]))
    return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0" srcdoc="{page}"></iframe>'
