"""`citetrace report` and `citetrace diff`, which read stored results and need no model."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from citetrace.check.result import Result
from citetrace.check.stored_results import kept_record, read_results
from citetrace.cli import options, streams
from citetrace.errors import CitetraceError
from citetrace.io.decoding import STANDARD_INPUT
from citetrace.io.records import Failure

if TYPE_CHECKING:
    from citetrace.check.detector import Detector

_REPORT_FORMATS = {".json": "json", ".html": "html", ".htm": "html"}
_DIFF_FORMATS = _REPORT_FORMATS | {".md": "markdown", ".xml": "junit"}

_By = Annotated[
    str | None, typer.Option("--by", metavar="KEY", help="Also give rates by this key, from `check --keep KEY`.")
]
_Detector = Annotated[
    Path | None,
    typer.Option("--detector", metavar="FILE", help="Your own detector that gave the results, for its error rates."),
]


def report(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="What `check` wrote; - for stdin.")],
    by: _By = None,
    detector: _Detector = None,
    most_answers: Annotated[
        int, typer.Option("--answers", metavar="N", min=10, help="The most answers that a page shows: the worst.")
    ] = 5000,
    named_format: options.PageFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Give the rates of stored results, and their worst answers."""
    chosen = streams.choose_format(named_format, output, _REPORT_FORMATS)
    streams.guard_output(output, [results, *filter(None, [detector])], overwrite=overwrite)

    from citetrace.check.reporting.report import ReportTally
    from citetrace.check.views.pages import report_page
    from citetrace.check.views.rates_terminal import report_view

    tally = ReportTally(_name(results), by, _own(detector))
    checked = ((kept_record(outcome), outcome) for outcome in _read(results))
    if chosen == "html":
        pieces = report_page(tally, checked, most_answers)
        head = next(pieces)  # all is read by now, so bad input leaves the output alone
        with streams.open_output(output) as stream:
            stream.writelines(chain([head], pieces))
        return
    for record, outcome in checked:
        tally.add(outcome, record)
    made = tally.report()
    with streams.open_output(output) as stream:
        if chosen == "json":
            streams.write_line(made.model_dump_json(), stream)
        else:
            streams.console_for(stream).print(report_view(made))


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="Results from before a change.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Results from after it, on the same questions.")],
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit with 1 if a rate is worse beyond noise and the tolerance.")
    ] = False,
    tolerance: Annotated[
        list[str] | None,
        typer.Option(
            "--tolerance",
            metavar="[RATE=]SHARE",
            help="A worsening to let pass, as in 0.02 or abstentions=0.1. May be repeated. [default: 0]",
        ),
    ] = None,
    by: _By = None,
    detector: _Detector = None,
    named_format: Annotated[
        Literal["text", "json", "html", "markdown", "junit"] | None,
        typer.Option("--format", help="By default, from -o's ending, or text."),
    ] = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Say whether a change made citations worse, and which answers broke."""
    chosen = streams.choose_format(named_format, output, _DIFF_FORMATS)
    streams.guard_output(output, [old, new, *filter(None, [detector])], overwrite=overwrite)
    if old == new == STANDARD_INPUT:
        raise CitetraceError("only one of OLD and NEW can come from standard input")

    from citetrace.check.reporting.diff import compare_runs, tolerances
    from citetrace.check.views.junit import write_diff_junit
    from citetrace.check.views.markdown import diff_markdown
    from citetrace.check.views.pages import diff_page
    from citetrace.check.views.rates import VERDICTS, reason
    from citetrace.check.views.rates_terminal import diff_view

    names = (str(old), str(new)) if old.name == new.name else (_name(old), _name(new))
    tolerated = tolerances(tolerance or ())
    made = compare_runs(_read(old), _read(new), names, by=by, tolerated=tolerated, detector=_own(detector))
    with streams.open_output(output) as stream:
        if chosen == "text":
            streams.console_for(stream).print(diff_view(made))
        elif chosen == "junit":
            write_diff_junit(made, stream)
        elif chosen == "json":
            streams.write_line(made.model_dump_json(), stream)
        else:
            streams.write_line(diff_page(made) if chosen == "html" else diff_markdown(made), stream)
    if output or chosen != "text":
        streams.report(f"{VERDICTS[made.verdict]}. {reason(made)}")
    raise typer.Exit(streams.FLAGGED if fail_if_worse and made.verdict == "worse" else 0)


def _read(path: Path) -> Iterator[Result | Failure]:
    """Open a file of results now, so that a missing one fails before another is read through."""
    results = read_results(path, streams.warn)
    return chain([next(results)], results)


def _name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else path.name


def _own(path: Path | None) -> "Detector | None":
    from citetrace.check.detector import load_detector

    return load_detector(str(path)) if path else None
