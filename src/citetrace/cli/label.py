"""`citetrace label`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from citetrace import defaults
from citetrace.check.labelling.sheets import SHEET_SUFFIXES
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.io.terminal import count


def label(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Answers with sources, one JSON object a line.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="The labelled records; or a .csv sheet for people."),
    ] = None,
    judge: Annotated[
        Literal["verifier", "nli", "chat", "endpoint"] | None,
        typer.Option(
            help="The verifier, a local NLI or chat model, or one at --url. [default: verifier; nli with --model]"
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The judge's model; for the verifier, a detector.")
    ] = None,
    sample_size: Annotated[
        int | None, typer.Option("--sample", metavar="N", min=1, help="Only this many citations, at random.")
    ] = None,
    seed: options.Seed = 0,
    runs: Annotated[int, typer.Option(metavar="N", min=1, help="Ask this often at each temperature.")] = 1,
    temperature: Annotated[
        list[float] | None,
        typer.Option(metavar="T", min=0, max=10, help="May be repeated; the first gives the labels."),
    ] = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(metavar="OTHER", help="Judge nothing: give kappa with these records or sheet. May be repeated."),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Judge nothing: take the labels from this filled-in sheet.")
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The endpoint, as in http://localhost:8000/v1.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0.01, help="How long to wait for each request.")
    ] = defaults.JUDGE_TIMEOUT,
    retries: Annotated[
        int, typer.Option(metavar="N", min=0, help="Retries of a failed request.")
    ] = defaults.JUDGE_RETRIES,
    requests_per_minute: Annotated[float | None, typer.Option(metavar="N", min=0.01, help="A rate limit.")] = None,
    concurrency: Annotated[
        int, typer.Option(metavar="N", min=1, help="Requests at once.")
    ] = defaults.JUDGE_CONCURRENCY,
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    device: options.Device = "auto",
    precision: options.DetectorPrecision = None,
    cache: options.Cache = None,
    named_format: options.ReportFormat = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Have a judge, or people, say whether each cited source attests its sentence."""
    if not compare and output is None:
        file.stat()  # a misspelt file is the first thing to mend
        raise CitetraceError("name a file for the labels with -o")
    blank = output is not None and not compare and output.suffix.lower() in SHEET_SUFFIXES
    if blank and sheet:
        raise CitetraceError(f"{output}: labels from --sheet are written as records; name a .jsonl file")
    streams.guard_output(output, [file, *(compare or []), *([sheet] if sheet else [])], overwrite=overwrite)
    report_as = report_format(named_format, output if compare else None)

    from citetrace.check.labelling import label as labelling

    labelled = labelling.label(
        file,
        judge="people" if blank else judge,
        model=model,
        url=None if blank else url,
        sample=sample_size,
        seed=seed,
        runs=runs,
        temperatures=temperature or 0.0,
        sheet=sheet,
        compare=compare or (),
        timeout=timeout,
        retries=retries,
        requests_per_minute=requests_per_minute,
        concurrency=concurrency,
        marker=marker,
        sources=sources,
        fields=options.input_options(None, fields, 1, None).layout.fields,
        first_id=first_id,
        limits=vars(options.limits(most)),
        device=device,
        precision=precision,
        cache=cache,
        progress=streams.progress,
        warn=streams.warn,
    )
    if compare or output is None:
        write_report(labelled.report, report_as, output)
    elif blank:
        written = count(labelled.save_sheet(output), "citation")
        streams.report(f"Wrote {written} to {output}. Fill in support: full, partial or none.")
    else:
        labelled.save(output)
        write_report(labelled.report, report_as, None)
