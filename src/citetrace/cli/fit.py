"""`citetrace fit`."""

from pathlib import Path
from typing import Annotated

import typer

from citetrace import defaults
from citetrace.cli import options, streams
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
    model: options.Model = defaults.MODEL,
    reading: options.Reading = "reread",
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    cache: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where signals are kept; by default ~/.cache/citetrace."),
    ] = None,
    credit: Annotated[str | None, typer.Option(help="Who made the data; stored in the detector.")] = None,
    chosen_format: options.ReportFormat = "text",
    overwrite: options.Overwrite = False,
) -> None:
    """Fit a detector to a model and labelled citations."""
    streams.guard_output(output, files, overwrite=overwrite)

    from citetrace.check.reader import Reader
    from citetrace.check.readings import Answer
    from citetrace.check.settings import reading_settings
    from citetrace.model.loading import load
    from citetrace.study.cache import default_folder, read_cached
    from citetrace.study.dataset import assemble
    from citetrace.study.fit import fit_detector, read_labelled

    records = read_labelled(files)
    transformer = load(model, device=device, precision=precision, attention_mb=attention_mb)
    reader = Reader(transformer, reading_settings(reading))
    readings = read_cached(reader, map(Answer.of, records), cache or default_folder())
    data = assemble(records, streams.progress(readings, len(records), "Reading"))
    if left_out := sum(len(record.labels) for record in records) - len(data):
        streams.report(f"warning: labels left out because their citations could not be read: {left_out}", "yellow")
    with streams.stderr.status("Cross-validating"):
        detector = fit_detector(data, reader, name=output.stem, paths=files, credit=credit)
    output.write_text(detector.to_json(), encoding="utf-8")

    fitted = detector.fitted_on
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
