"""`citetrace evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from citetrace import defaults
from citetrace.check.evaluation.report import CLASSIFIER_NAMES, METHOD_NAMES
from citetrace.check.training.records import read_labelled
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError

_CLASSIFIERS = [name for name in CLASSIFIER_NAMES if name != "saved"]


def evaluate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Records with `labels`.")],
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
    _require_known(classifier or [], _CLASSIFIERS, "classifier")
    _require_known(skip or [], list(METHOD_NAMES), "method")
    if detector and (classifier or skip or reading != "replay" or nli_model != defaults.NLI_BASELINE):
        raise CitetraceError("--detector goes without --classifier, --skip, --reading and --nli-model")

    records = read_labelled(files, options.input_options(sources, fields, first_id, most))

    from citetrace.check.detector import load_detector
    from citetrace.check.evaluation.evaluate import evaluate_methods, evaluate_saved
    from citetrace.check.scorers.runtime import Runtime
    from citetrace.check.scorers.settings import WAYS
    from citetrace.check.training.labelled import Study
    from citetrace.check.training.learners import require_library

    runtime = Runtime(model, None, device, precision, attention_mb, cache or defaults.cache_folder())
    study = Study(files, records, runtime, streams.progress, options.parser(marker, most))
    if detector:
        return write_report(evaluate_saved(study, [load_detector(name, model) for name in detector]), chosen, output)

    classifiers = [name for name in _CLASSIFIERS if name in (classifier or _CLASSIFIERS)]
    for name in list(classifiers):
        try:
            require_library(name)
        except CitetraceError as error:
            if classifier:
                raise
            streams.warn(f"{error}; it is left out")
            classifiers.remove(name)
    scorer = study.scorer(WAYS[reading])
    evaluation = evaluate_methods(study, scorer, classifiers=classifiers, skip=skip or [], nli_model=nli_model)
    return write_report(evaluation, chosen, output)


def _require_known(names: Sequence[str], known: Sequence[str], kind: str) -> None:
    for name in names:
        if name not in known:
            raise CitetraceError(f"unknown {kind} '{name}'; use {', '.join(known)}")
