"""`citetrace draw`, and the writing of traces that `explain` shares with it."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from citetrace.check.evaluation.evaluation import Evaluation
from citetrace.cli import options, streams
from citetrace.cli.reports import write_report
from citetrace.errors import CitetraceError
from citetrace.io.files import count_records
from citetrace.io.notebooks import inches
from citetrace.io.records import Failure
from citetrace.io.stored import as_stored, read_json
from citetrace.trace.causes.report import Causes
from citetrace.trace.compare.comparison import Comparison
from citetrace.trace.stored import read_traces
from citetrace.trace.trace import Trace
from citetrace.trace.views.terminal import trace_view

_FOR_PRINT = ("pdf", "png")
_FORMAT_BY_SUFFIX = {f".{name}": name for name in ("json", "html", "svg", "npz", *_FOR_PRINT)} | {".htm": "html"}
# Each report is recognised by a key that no other stored file has.
_REPORTS: dict[str, tuple[type[Evaluation | Comparison | Causes], str]] = {
    "rows": (Evaluation, "an evaluation"),
    "suite": (Comparison, "a comparison"),
    "causes": (Causes, "a report of causes"),
}

TraceFormat = Annotated[
    Literal["text", "json", "html", "svg", "npz", "pdf", "png"] | None,
    typer.Option("--format", help="By default, from -o's ending, or text. svg is the curve; npz the patch effects."),
]


def draw(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="JSON from `explain`, `causes`, `evaluate` or `compare`.")
    ],
    trace_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The trace to draw, of a file from `explain --from`.")
    ] = None,
    layer: Annotated[
        int | None, typer.Option(metavar="N", help="With svg, pdf or png: draw this layer's network; -1 is the last.")
    ] = None,
    figure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="With pdf or png. Of a trace: curve, network, words, patches, heads. Of an evaluation: auc, roc, "
            "precision-recall, calibration, drift, maps, case. Of a comparison: faithfulness, faults, errors, dss, "
            "landmarks. [default: the first]",
        ),
    ] = None,
    width: Annotated[
        str | None,
        typer.Option("--width", metavar="WIDTH", help="With pdf or png: column, page, or inches. [default: column]"),
    ] = None,
    named_format: TraceFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw a saved trace, evaluation or comparison again, with no model. HTML shows several traces side by side."""
    chosen = trace_format(named_format, output)
    streams.guard_output(output, files, overwrite=overwrite)
    if (figure or width) and chosen not in _FOR_PRINT:
        raise CitetraceError("--figure and --width go with --format pdf or png")
    if layer is not None and chosen not in ("svg", *_FOR_PRINT):
        raise CitetraceError("--layer goes with --format svg, pdf or png")
    if trace_id is not None or (count_records(files[0]) or 0) > 1:
        if len(files) > 1:
            raise CitetraceError(f"{files[0]}: a file of many traces is drawn alone")
        return write_traces([_one_of(files[0], trace_id)], chosen, output, layer, figure, width or "column")
    contents = [read_json(file, "a trace") for file in files]
    for key, (shape, what) in _REPORTS.items():
        if isinstance(contents[0], dict) and key in contents[0]:
            if len(files) > 1 or layer is not None:
                raise CitetraceError(f"{files[0]}: {what} is drawn alone, and without --layer")
            report = as_stored(contents[0], shape, files[0], what)
            if output and chosen in _FOR_PRINT and not isinstance(report, Causes):
                return _write_figure(partial(report.figure, figure, width=width or "column"), chosen, output)
            if chosen not in ("text", "json", "html"):
                raise CitetraceError(f"{files[0]}: {what} cannot be drawn as {chosen}")
            return write_report(report, chosen, output)
    if len(files) > 1 and chosen not in ("text", "html"):
        raise CitetraceError(f"only text and html can hold several traces, not {chosen}")
    traces = [as_stored(data, Trace, file, "a trace") for data, file in zip(contents, files, strict=True)]
    return write_traces(traces, chosen, output, layer, figure, width or "column")


def _one_of(file: Path, trace_id: str | None) -> Trace:
    found = list(islice((one for one in read_traces(file) if trace_id in (None, one.id)), 2))
    if not found:
        raise CitetraceError(f"{file}: no trace has the id {trace_id!r}")
    if len(found) > 1:
        choose = f"choose one with --id, as in --id {found[0].id!r}"
        raise CitetraceError(
            f"{file}: there are several traces; {choose if trace_id is None else f'they share the id {trace_id!r}'}"
        )
    if isinstance(found[0], Failure):
        raise CitetraceError(f"{file}: {found[0].id} was not traced: {found[0].error}")
    return found[0]


def trace_format(named: str | None, output: Path | None) -> str:
    """Choose a trace's format from --format, or else from the output file's suffix."""
    chosen = streams.choose_format(named, output, _FORMAT_BY_SUFFIX)
    if chosen in ("npz", *_FOR_PRINT) and output is None:
        raise CitetraceError(f"{chosen} is binary: name a file with -o")
    if chosen in _FOR_PRINT:
        inches("column")  # so that a missing matplotlib is reported before the model runs
    return chosen


def write_traces(
    traces: Sequence[Trace],
    chosen: str,
    output: Path | None,
    layer: int | None = None,
    figure: str | None = None,
    width: str = "column",
) -> None:
    """Write traces in the chosen format. Only text and HTML hold more than the first."""
    first, *others = traces
    if chosen == "npz" and output:
        with output.open("wb") as file:
            first.arrays().save(file)
    elif chosen in _FOR_PRINT and output:
        _write_figure(partial(first.figure, figure, width=width, layer=layer), chosen, output)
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


def _write_figure(make: Callable[[], Any], chosen: str, output: Path) -> None:
    """Draw in memory first, so that a failure leaves an earlier file as it was."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        make().savefig(drawn := io.BytesIO(), format=chosen)
    output.write_bytes(drawn.getvalue())
    for message in dict.fromkeys(str(one.message) for one in caught):
        streams.warn(message)
