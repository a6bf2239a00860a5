"""`citetrace fit`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.errors import CitetraceError
from citetrace.render.terminal import table

_MEASURES = {
    "auc": "AUC",
    "auc_word_overlap": "  word overlap alone",
    "auc_within_generators": "AUC within generators",
    "auc_word_overlap_within_generators": "  word overlap alone",
    "precision": "Flags that are right",
    "recall": "Unsupported citations flagged",
    "false_alarms": "Good citations flagged",
    "calibration_error": "Calibration error",
}


def fit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Records with `labels`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DETECTOR", help="The file to write.")],
    model: options.ReadingModel = None,
    method: Annotated[
        Literal["citetrace", "factum", "cas_pfs", "ecs_pks", "source_aware"] | None,
        typer.Option(help="All but citetrace use the paper's pipeline. [default: citetrace; factum with --classifier]"),
    ] = None,
    classifier: Annotated[
        Literal["logistic", "lightgbm", "ebm"] | None,
        typer.Option(help="For the paper's pipeline. [default: logistic]"),
    ] = None,
    reading: Annotated[
        Literal["reread", "replay"] | None,
        typer.Option(help="replay is for answers that this model wrote. [default: reread for citetrace; else replay]"),
    ] = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    cache: options.Cache = None,
    credit: Annotated[str | None, typer.Option(help="Who made the data; stored in the detector.")] = None,
    chosen_format: options.ReportFormat = "text",
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a detector to a model and labelled citations."""
    streams.guard_output(output, files, overwrite=overwrite)
    method = method or ("factum" if classifier else "citetrace")
    reading = reading or ("reread" if method == "citetrace" else "replay")
    if method == "citetrace" and classifier:
        raise CitetraceError("the citetrace method has its own classifier; leave out --classifier")
    if (method, reading) == ("ecs_pks", "reread"):
        raise CitetraceError("ecs_pks needs --reading replay")

    from citetrace.check.reader import Reader
    from citetrace.check.settings import reading_settings
    from citetrace.model.loading import load
    from citetrace.study.cache import default_folder
    from citetrace.study.dataset import Dataset
    from citetrace.study.fit import fit_detector, trainer
    from citetrace.study.labelled import Study, read_labelled, reading_model

    study = Study(files, read_labelled(files), cache or default_folder(), streams.progress)
    train = trainer(method, classifier or "logistic")
    model = model or reading_model(study.records, reading)
    reader = Reader(
        load(model, device=device, precision=precision, attention_mb=attention_mb), reading_settings(reading)
    )
    data = Dataset.of(study.examples(reader))
    if left_out := study.labels - len(data):
        streams.report(f"warning: labels left out because their citations could not be read: {left_out}", "yellow")
    with streams.stderr.status("Cross-validating"):
        detector = fit_detector(data, reader, train, name=output.stem, paths=files, credit=credit)
    output.write_text(detector.to_json(), encoding="utf-8")

    fitted = detector.fitted_on
    if detector.calibration.slope <= 0 or fitted.out_of_fold["auc"].low <= 0.5:
        streams.report("warning: this detector cannot be told from chance; label more before relying on it", "yellow")
    with streams.open_output(None) as stream:
        if chosen_format == "json":
            print(fitted.model_dump_json(), file=stream)
            return
        print(f"{fitted.citations:,} citations, {fitted.unsupported:,} unsupported, {fitted.questions:,} questions")
        print(f"Signals: {', '.join(detector.classifier.signals)}. Threshold: {detector.threshold:.2f}\n")
        rows = [
            (label, f"{estimate.value:.3f}", f"{estimate.low:.3f} to {estimate.high:.3f}")
            for name, label in _MEASURES.items()
            if (estimate := fitted.out_of_fold.get(name))
        ]
        streams.console_for(stream).print(table(rows, ["Out of fold, split by question", "", "95% interval"]))
