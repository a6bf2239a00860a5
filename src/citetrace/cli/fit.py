"""`citetrace fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from citetrace import defaults
from citetrace.check.training.records import read_for_planting, read_labelled
from citetrace.check.views.reports import fit_view
from citetrace.cli import options, streams
from citetrace.errors import CitetraceError

if TYPE_CHECKING:
    from citetrace.check.detector import Detector


def fit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Records with `labels`; for --planted, any.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DETECTOR", help="The file to write.")],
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
    """Fit a detector to a model, from labels or from planted faults."""
    streams.guard_output(output, [*files, Path(recalibrate or ""), sources or Path()], overwrite=overwrite)
    if recalibrate and (planted or method or classifier or reading):
        raise CitetraceError("--recalibrate goes without --planted, --method, --classifier and --reading")
    if verifier and (recalibrate or planted or method or classifier):
        raise CitetraceError("--verifier goes without --recalibrate, --planted, --method and --classifier")
    if (retriever and not verifier) or (verifier and model and not reading):
        raise CitetraceError("--retriever needs --verifier, and a --model beside a verifier needs --reading")
    method = method or ("factum" if classifier else "citetrace")
    is_own = method in ("citetrace", "fast")
    reading = reading or (None if verifier else "reread" if is_own else "replay")
    if is_own and classifier:
        raise CitetraceError(f"the {method} method has its own classifier; leave out --classifier")
    if (method, reading) in (("ecs_pks", "reread"), ("fast", "replay")):
        raise CitetraceError(f"{method} needs --reading {'replay' if reading == 'reread' else 'reread'}")
    if planted and not (is_own and reading == "reread"):
        raise CitetraceError("--planted goes with the citetrace and fast methods, and with reread")

    how = options.input_options(sources, fields, first_id, most)
    records = read_for_planting(files, how) if planted else read_labelled(files, how)

    from citetrace.check.detector import load_detector
    from citetrace.check.scorers.runtime import Runtime
    from citetrace.check.scorers.settings import PRESETS, WAYS
    from citetrace.check.training import fit as fitting
    from citetrace.check.training.labelled import Study
    from citetrace.check.training.learners import require_library

    runtime = Runtime(model, None, device, precision, attention_mb, cache or defaults.cache_folder())
    study = Study(files, records, runtime, streams.progress, options.parser(marker, most))
    require_library(classifier := classifier or "logistic")
    base = load_detector(recalibrate, model) if recalibrate else None
    if verifier or (base and base.verifier):
        streams.guard_output(fitting.probes_of(output), files, overwrite=overwrite)
    settings = PRESETS[method] if is_own and reading == "reread" else WAYS[reading or "reread"]
    if base:
        fitted = fitting.recalibrate(study, base)
    elif verifier:
        fitted = fitting.fit_entailment(study, verifier, retriever, study.scorer(settings) if reading else None)
    else:
        fitted = fitting.fit_internal(study, study.scorer(settings), method, classifier, planted=planted)
    detector = fitting.as_detector(fitted, study, name=output.stem, credit=credit, base=base)
    fitting.write_detector(detector, fitted.probes, output)
    _report(detector, study.labels, chosen_format)


def _report(detector: "Detector", labels: int, chosen_format: str) -> None:
    fitted = detector.fitted_on
    if labels > fitted.citations:
        streams.warn(f"labels left out because their citations could not be read: {labels - fitted.citations}")
    auc = fitted.out_of_fold.get("auc") or fitted.out_of_fold.get("planted_auc")
    if detector.citations.calibration.slope <= 0 or auc is None or auc.low <= 0.5:
        streams.warn("this detector cannot be told from chance; give it more data before relying on it")
    with streams.open_output(None) as stream:
        if chosen_format == "json":
            print(fitted.model_dump_json(), file=stream)
            return
        heading = (
            f"{fitted.questions:,} questions: {fitted.citations:,} labelled citations ({fitted.unsupported:,} "
            f"unsupported), {fitted.claims:,} labelled claims, {fitted.planted:,} planted cases.\n"
            f"Signals: {', '.join(detector.signals)}. Threshold: {detector.thresholds().citation:.2f}"
        )
        streams.console_for(stream).print(fit_view(heading, fitted.out_of_fold))
