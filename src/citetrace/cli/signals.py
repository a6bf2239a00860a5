"""`citetrace signals`."""

from pathlib import Path
from typing import Annotated

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.io.files import read_records
from citetrace.io.records import AuthoredRecord, Failure
from citetrace.io.terminal import count


def signals(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Answers with sources, as for `check`.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="The .npz file to write.")],
    model: options.ReadingModel = None,
    reading: options.Reading = "reread",
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    overwrite: options.Overwrite = False,
) -> None:
    """Export every citation's raw signals as labelled arrays."""
    streams.guard_output(output, [file], overwrite=overwrite)
    lines = list(read_records(file, AuthoredRecord, options.input_options(sources, fields, first_id, most)))
    records = [line for line in lines if isinstance(line, AuthoredRecord)]
    for line in lines:
        if isinstance(line, Failure):
            streams.report_error(f"{file}: {line.error}")

    from citetrace.check.export import read_signals
    from citetrace.check.training.labelled import reading_model

    arrays = read_signals(
        streams.progress(records, len(records), "Reading"),
        model=model or reading_model(records, reading),
        reading=reading,
        marker=marker,
        limits=vars(options.limits(most)),
        device=device,
        precision=precision,
        attention_mb=attention_mb,
    )
    with output.open("wb") as stream:
        arrays.save(stream)
    unread = (arrays["reason"] != "").sum()
    streams.report(f"Wrote {count(len(arrays['reason']), 'citation')} to {output}; {unread} could not be read.")
    if len(records) < len(lines):
        raise typer.Exit(streams.BAD_INPUT)
