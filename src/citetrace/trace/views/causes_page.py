"""One self-contained page for common causes, which opens each trace."""

import base64
import gzip
from collections.abc import Sequence

from citetrace.io.pages import render
from citetrace.trace.causes.fields import NO_MODEL, CausesFields
from citetrace.trace.fields import TraceFields
from citetrace.trace.views import causes as words
from citetrace.trace.views.page import trace_article

_MOST_TRACES = 1000


def causes_page(report: CausesFields, traces: Sequence[TraceFields], *, examples_only: bool = False) -> str:
    """Render the causes as HTML. `traces` has one for each error, or none. A notebook keeps the examples' only.

    A trace lies in the page compressed, and becomes elements only when it is opened.
    """
    groupings = {name: groups[: words.MOST_GROUPS] for name, groups in words.groupings(report).items()}
    examples = {group.example for groups in groupings.values() for group in groups}
    examples |= {cause.example for cause in report.causes}
    packed = {
        index: base64.b64encode(gzip.compress(trace_article(trace).encode(), mtime=0)).decode()
        for index, trace in enumerate(traces)
        if index in examples or index < _MOST_TRACES * (not examples_only)
    }
    why = f"It keeps the examples and the first {_MOST_TRACES:,}."
    if examples_only or not traces:
        why = "to_html() gives a page with them all." if traces else "A page made straight from the traces opens each."
    shown = {"report": report, "words": words, "packed": packed, "why_not_all": why, "no_model": NO_MODEL}
    return render("causes.html", None, title="Common causes", **shown)
