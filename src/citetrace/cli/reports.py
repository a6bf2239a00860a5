"""Write a report as text, JSON or HTML."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from rich.console import RenderableType

from citetrace.check.evaluation.evaluation import Evaluation
from citetrace.check.evaluation.report import LabelReport
from citetrace.check.views.evaluation import evaluation_view
from citetrace.check.views.reports import label_view
from citetrace.cli import streams
from citetrace.errors import CitetraceError
from citetrace.trace.causes.report import Causes
from citetrace.trace.compare.comparison import Comparison
from citetrace.trace.compare.report import Explained
from citetrace.trace.views.causes import causes_view
from citetrace.trace.views.comparison import comparison_view, explained_view

_VIEWS: dict[type, Callable[[Any], RenderableType]] = {
    Causes: causes_view,
    Comparison: comparison_view,
    Evaluation: evaluation_view,
    Explained: explained_view,
    LabelReport: label_view,
}
_PAGES: dict[type, Callable[[Any], str]] = {shape: shape.to_html for shape in (Causes, Comparison, Evaluation)}


def report_format(named: str | None, output: Path | None, *, html: bool = False) -> str:
    """Choose a report's format from --format or the output's name."""
    by_suffix = {".json": "json"} | ({".html": "html", ".htm": "html"} if html else {})
    chosen = streams.choose_format(named, output, by_suffix)
    if chosen not in ("text", *by_suffix.values()):
        raise CitetraceError(f"this is written as {'text, json or html' if html else 'text or json'}, not {chosen}")
    return chosen


def write_report(report: BaseModel, chosen: str, output: Path | None) -> None:
    """Write to a file, or to standard output, in the chosen format."""
    with streams.open_output(output) as stream:
        if chosen == "text":
            streams.console_for(stream).print(_VIEWS[type(report)](report))
        else:
            streams.write_line(report.model_dump_json() if chosen == "json" else _PAGES[type(report)](report), stream)
