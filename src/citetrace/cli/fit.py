"""`citetrace fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams

_FOR_FIT = ("start", "recalibrate", "planted", "verifier", "retriever", "method", "classifier", "credit")
_FOR_BOTH = ("model", "reading", "marker", "sources", "first_id", "device", "precision", "attention_mb", "cache")


def fit(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Records with `labels`, or reviews; for --planted, any records."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DETECTOR", help="The file to write.")],
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="DETECTOR", help="Start from this detector, so that tens of labels are enough."),
    ] = None,
    planted: Annotated[
        bool, typer.Option("--planted", help="Also learn from faults planted in the answers. Needs no labels.")
    ] = False,
    recalibrate: Annotated[
        str | None,
        typer.Option(metavar="DETECTOR", help="Keep this detector's weights; refit its risks and thresholds."),
    ] = None,
    verifier: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Fit a probe to this entailment model, or to that of `default`."),
    ] = None,
    retriever: Annotated[
        str | None, typer.Option(metavar="NAME", help="The verifier's sentence encoder. [default: that of `default`]")
    ] = None,
    model: options.ReadingModel = None,
    method: Annotated[
        Literal["citetrace", "fast", "factum", "cas_pfs", "ecs_pks", "source_aware"] | None,
        typer.Option(help="The last four use the paper's pipeline. [default: citetrace; factum with --classifier]"),
    ] = None,
    classifier: Annotated[
        Literal["logistic", "lightgbm", "ebm"] | None,
        typer.Option(help="For the paper's pipeline. [default: logistic]"),
    ] = None,
    reading: Annotated[
        Literal["reread", "replay"] | None,
        typer.Option(help="replay is for answers that this model wrote. [default: replay for the paper's pipeline]"),
    ] = None,
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    device: options.Device = "auto",
    precision: options.DetectorPrecision = None,
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    cache: options.Cache = None,
    credit: Annotated[str | None, typer.Option(help="Who made the data; stored in the detector.")] = None,
    chosen_format: Annotated[
        Literal["text", "json"], typer.Option("--format", help="The format of the report.")
    ] = "text",
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a detector, from labels, a review or planted faults."""
    from citetrace.check import fit as fitting
    from citetrace.check.detector import load_detector
    from citetrace.check.training.fitted import probes_of
    from citetrace.check.views.fitting import fit_report_view

    old = start or recalibrate
    streams.guard_output(output, [*files, Path(old or ""), sources or Path()], overwrite=overwrite)
    if verifier or (old and load_detector(old, model).verifier):
        streams.guard_output(probes_of(output), files, overwrite=overwrite)
    how = {name: context.params[name] for name in _FOR_FIT} | study_arguments(context.params)
    fitted = fitting.fit(files, **how)
    fitted.save(output)
    with streams.open_output(None) as stream:
        if chosen_format == "json":
            print(fitted.report.model_dump_json(), file=stream)
        else:
            streams.console_for(stream).print(fit_report_view(fitted.report, output))


def study_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """Pick what `fit` and `evaluate` share from a command's arguments."""
    return {name: given[name] for name in _FOR_BOTH} | {
        "fields": options.input_options(None, given["fields"], 1, None).layout.fields,
        "limits": vars(options.limits(given["most"])),
        "progress": streams.progress,
        "warn": streams.warn,
    }
