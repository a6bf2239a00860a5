"""An evaluation as one self-contained page."""

from citetrace.check.evaluation.report import EvaluationFields
from citetrace.check.views import evaluation as shown
from citetrace.check.views import evaluation_charts as charts
from citetrace.check.views import evaluation_terms as meanings
from citetrace.io.charts import scale
from citetrace.io.pages import render


def evaluation_page(evaluation: EvaluationFields) -> str:
    """Render the tables, curves, maps and case studies as HTML."""
    return render(
        "evaluation.html",
        title=f"Evaluation on {', '.join(evaluation.files)}" if evaluation.files else "Evaluation",
        evaluation=evaluation,
        shown=shown,
        charts=charts,
        meanings=meanings,
        scale=scale,
    )
