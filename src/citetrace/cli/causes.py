"""`citetrace causes`."""

from pathlib import Path
from typing import Annotated

import typer

from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.trace.causes.fields import NO_MODEL


def causes(
    file: Annotated[Path, typer.Argument(metavar="TRACES", help="Traces from `explain --from`; - for stdin.")],
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The traced model, to test each cause on. [default: leave them unconfirmed]"),
    ] = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    seed: options.Seed = 0,
    named_format: options.PageFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find what many traced errors have in common, and test each shared cause on errors that were held out."""
    chosen = report_format(named_format, output, html=True)
    streams.guard_output(output, [file], overwrite=overwrite)
    from citetrace.trace.causes.causes import causes as find_causes

    with streams.stderr.status("Finding causes"):
        report = find_causes(file, model, device=device, precision=precision, seed=seed)
    write_report(report, chosen, output)
    if any(cause.untested == NO_MODEL for cause in report.causes):
        streams.report(f"The causes are unconfirmed. To test them, add --model {report.model}", "yellow")
