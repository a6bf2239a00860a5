"""`citetrace draw`, and the writing of traces that `explain` shares with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import BaseModel

from citetrace.check.evaluation.report import Evaluation
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.io.stored import as_stored, read_json
from citetrace.trace.compare.report import Comparison
from citetrace.trace.trace import Trace
from citetrace.trace.views.terminal import trace_view

_FORMAT_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html", ".svg": "svg", ".npz": "npz"}
# Each report is recognised by a key that no other stored file has.
_REPORTS: dict[str, tuple[type[BaseModel], str]] = {
    "rows": (Evaluation, "an evaluation"),
    "suite": (Comparison, "a comparison"),
}

TraceFormat = Annotated[
    Literal["text", "json", "html", "svg", "npz"] | None,
    typer.Option("--format", help="By default, from -o's ending, or text. svg is the curve; npz the patch effects."),
]


def draw(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="JSON from `explain`, `evaluate` or `compare`.")
    ],
    layer: Annotated[
        int | None, typer.Option(metavar="N", help="With svg: draw this layer's network; -1 is the last.")
    ] = None,
    named_format: TraceFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a saved trace, evaluation or comparison again, with no model. HTML shows several traces side by side."""
    chosen = trace_format(named_format, output)
    streams.guard_output(output, files, overwrite=overwrite)
    contents = [read_json(file, "a trace") for file in files]
    for key, (shape, what) in _REPORTS.items():
        if isinstance(contents[0], dict) and key in contents[0]:
            if len(files) > 1:
                raise CitetraceError(f"{files[0]}: {what} is drawn alone")
            report = as_stored(contents[0], shape, files[0], what)
            write_report(report, report_format(chosen, output, html=True), output)
            return
    if len(files) > 1 and chosen not in ("text", "html"):
        raise CitetraceError(f"only text and html can hold several traces, not {chosen}")
    if layer is not None and chosen != "svg":
        raise CitetraceError("--layer goes with --format svg")
    traces = [as_stored(data, Trace, file, "a trace") for data, file in zip(contents, files, strict=True)]
    write_traces(traces, chosen, output, layer)


def trace_format(named: str | None, output: Path | None) -> str:
    """Choose a trace's format from --format, or else from the output file's suffix."""
    chosen = streams.choose_format(named, output, _FORMAT_BY_SUFFIX)
    if chosen == "npz" and output is None:
        raise CitetraceError("npz is binary: name a file with -o")
    return chosen


def write_traces(traces: Sequence[Trace], chosen: str, output: Path | None, layer: int | None = None) -> None:
    """Write traces in the chosen format. Only text and HTML hold more than the first."""
    first, *others = traces
    if chosen == "npz" and output:
        with output.open("wb") as file:
            first.arrays().save(file)
    elif chosen == "text":
        with streams.open_output(output) as stream:
            for index, trace in enumerate(traces):
                streams.console_for(stream).print(*[""] * bool(index), trace_view(trace))
    else:
        if chosen == "svg":
            content = first.curve_svg() if layer is None else first.network_svg(layer)
        else:
            content = first.to_json() if chosen == "json" else first.to_html(*others)
        with streams.open_output(output) as stream:
            streams.write_line(content, stream)
