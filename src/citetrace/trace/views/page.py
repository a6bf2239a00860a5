"""One self-contained page for a trace, or for several side by side."""

from collections.abc import Sequence
from html import escape

from markupsafe import Markup

from citetrace.io.pages import render
from citetrace.trace.fields import TraceFields
from citetrace.trace.views import summary as shown
from citetrace.trace.views.svg import curve_svg, network_svg


def trace_page(traces: Sequence[TraceFields]) -> str:
    """Render traces side by side as HTML."""
    panels = [(trace, Markup(curve_svg(trace)), Markup(network_svg(trace, every_layer=True))) for trace in traces]
    title = " and ".join(shown.headline(trace) for trace in traces)
    return render("trace.html", title=title, panels=panels, shown=shown)


def notebook_frame(trace: TraceFields) -> str:
    """Render a trace in an iframe, so that its style and script leave the notebook alone."""
    page = escape(trace_page([trace]))
    return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0" srcdoc="{page}"></iframe>'
