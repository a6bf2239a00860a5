"""A comparison as one self-contained page."""

from citetrace.io.charts import scale
from citetrace.io.pages import render
from citetrace.trace.compare.report import ComparisonFields
from citetrace.trace.views import comparison as shown
from citetrace.trace.views import comparison_charts as charts
from citetrace.trace.views import comparison_terms as meanings
from citetrace.trace.views.summary import label


def comparison_page(comparison: ComparisonFields) -> str:
    """Render a comparison as HTML."""
    return render(
        "comparison.html",
        title=f"Comparison on {comparison.suite}",
        comparison=comparison,
        shown=shown,
        charts=charts,
        meanings=meanings,
        label=label,
        scale=scale,
    )
