"""One self-contained page for a trace, or for several side by side."""

from collections.abc import Sequence

from markupsafe import Markup

from citetrace.io.pages import render
from citetrace.trace.explanation import compared
from citetrace.trace.fields import TraceFields
from citetrace.trace.views import summary as shown
from citetrace.trace.views.svg import curve_svg, network_svg


def trace_page(traces: Sequence[TraceFields]) -> str:
    """Render traces side by side as HTML."""
    title = " and ".join(shown.headline(trace) for trace in traces)
    return render("trace.html", title=title, articles=[Markup(trace_article(trace)) for trace in traces])


def trace_article(trace: TraceFields) -> str:
    """Render one trace for a page that includes trace.css and trace.js."""
    curve, network = Markup(curve_svg(trace, in_page=True)), Markup(network_svg(trace, in_page=True))
    return render("trace_article.html", trace=trace, curve=curve, network=network, shown=shown, compared=compared)
