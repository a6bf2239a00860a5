"""`citetrace fit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from citetrace import defaults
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
    chosen_format: Annotated[Literal["text", "json"], typer.Option("--format", help="Of the report.")] = "text",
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

    from citetrace.check.detector import PRESETS, load_detector, read_probes, reading_settings, with_model
    from citetrace.check.scorers.loading import Reader
    from citetrace.check.training import fit as fitting
    from citetrace.check.training.fit import fit_to_study, probes_of, write_detector
    from citetrace.check.training.labelled import Study, read_for_planting, read_labelled, reading_model
    from citetrace.model.loading import load

    how = options.input_options(sources, fields, first_id, most)
    records = read_for_planting(files, how) if planted else read_labelled(files, how)
    study = Study(files, records, cache or defaults.cache_folder(), streams.progress, options.parser(marker, most))
    train = None if is_own else fitting.trainer(method, classifier or "logistic")
    name = str(with_model(recalibrate, model)) if recalibrate else ""
    base = load_detector(name) if name else None
    if verifier or (base and base.verifier):
        streams.guard_output(probes_of(output), files, overwrite=overwrite)
    reader, probes = None, None
    if base:
        models = study.load(name, base, model, device=device, precision=precision, attention_mb=attention_mb)
        reader, probes = models.reader, read_probes(name, base.verifier) if base.verifier else None
    elif reading:
        settings = PRESETS[method] if is_own and reading == "reread" else reading_settings(reading)
        model = model or reading_model(records, reading)
        reader = Reader(
            load(model, device=device, precision=precision or "float32", attention_mb=attention_mb), settings
        )

    if verifier:
        fitted, probes = fit_to_study(study, verifier, retriever, reader, device=device, precision=precision)
    else:
        if base:
            work = fitting.prepare_recalibration(study, base, models)
        else:
            assert reader is not None
            work = fitting.prepare_fit(study, reader, train, planted=planted)
        with streams.stderr.status("Cross-validating"):
            fitted = work()
    detector = fitting.as_detector(fitted, study, reader, name=output.stem, credit=credit, base=base)
    write_detector(detector, probes, output)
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
