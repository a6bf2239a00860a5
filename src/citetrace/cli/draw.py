"""`citetrace draw`, and the writing of traces that `explain` shares with it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from citetrace.cli import options, streams
from citetrace.cli.compare import write_comparison
from citetrace.cli.evaluate import write_evaluation
from citetrace.comparisons import Comparison
from citetrace.errors import CitetraceError
from citetrace.evaluations import Evaluation
from citetrace.render.trace_view import trace_view
from citetrace.traces import Trace

_FORMAT_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html", ".svg": "svg", ".npz": "npz"}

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
    """Draw a saved trace, evaluation or comparison again, with no model. In HTML, several traces stand side by side."""
    chosen = trace_format(named_format, output)
    streams.guard_output(output, files, overwrite=overwrite)
    if files[0].is_file() and (report := Evaluation.load(files[0]) or Comparison.load(files[0])):
        if len(files) > 1:
            raise CitetraceError(f"{files[0]}: only traces can be drawn together")
        if isinstance(report, Evaluation):
            write_evaluation(report, streams.page_format(chosen, output), output)
        else:
            write_comparison(report, streams.page_format(chosen, output), output)
        return
    if len(files) > 1 and chosen not in ("text", "html"):
        raise CitetraceError(f"only text and html can hold several traces, not {chosen}")
    if layer is not None and chosen != "svg":
        raise CitetraceError("--layer goes with --format svg")
    write_traces([Trace.load(file) for file in files], chosen, output, layer)


def trace_format(named: str | None, output: Path | None) -> str:
    chosen = streams.choose_format(named, output, _FORMAT_BY_SUFFIX)
    if chosen == "npz" and output is None:
        raise CitetraceError("npz is binary: name a file with -o")
    return chosen


def write_traces(traces: Sequence[Trace], chosen: str, output: Path | None, layer: int | None = None) -> None:
    first, *others = traces
    if chosen == "npz" and output:
        with output.open("wb") as file:
            first.arrays().save(file)
    elif chosen == "text":
        with streams.open_output(output) as stream:
            for index, trace in enumerate(traces):
                streams.console_for(stream).print(*[""] * bool(index), trace_view(trace))
    else:
        views: dict[str, Callable[[], str]] = {
            "json": first.to_json,
            "html": lambda: first.to_html(*others),
            "svg": lambda: first.curve_svg() if layer is None else first.network_svg(layer),
        }
        content = views[chosen]()
        with streams.open_output(output) as stream:
            streams.write_line(content, stream)
