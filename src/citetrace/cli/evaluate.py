"""`citetrace evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from citetrace import defaults
from citetrace.check.evaluation.report import CLASSIFIER_NAMES, METHOD_NAMES
from citetrace.cli import options, streams
from citetrace.cli.fit import study_arguments
from citetrace.cli.reports import report_format, write_report

_CLASSIFIERS = [name for name in CLASSIFIER_NAMES if name != "saved"]


def evaluate(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Records with `labels`, or reviews.")],
    model: options.ReadingModel = None,
    reading: options.Reading = "replay",
    classifier: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Only these of {', '.join(_CLASSIFIERS)}. May be repeated."),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="METHOD", help=f"Leave out: {', '.join(METHOD_NAMES)}. May be repeated.")
    ] = None,
    detector: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Fit nothing: score this saved detector. May be repeated.")
    ] = None,
    nli_model: Annotated[str, typer.Option(metavar="NAME", help="For the NLI baseline.")] = defaults.NLI_BASELINE,
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    device: options.Device = "auto",
    precision: options.DetectorPrecision = None,
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    cache: options.Cache = None,
    named_format: options.PageFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Compare ways of detecting false citations, by cross-validation on labelled answers."""
    streams.guard_output(output, [*files, *map(Path, detector or [])], overwrite=overwrite)
    chosen = report_format(named_format, output, html=True)

    from citetrace.check import evaluate as evaluating

    how = study_arguments(context.params)
    evaluation = evaluating.evaluate(
        files, detectors=detector or (), classifiers=classifier or (), skip=skip or (), nli_model=nli_model, **how
    )
    write_report(evaluation, chosen, output)
