"""`citetrace compare`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.trace.compare.explainers import EXPLAINERS, SETS


def compare(
    suite: Annotated[
        str, typer.Argument(metavar="SUITE", help="racing-thoughts, shortcuts, planted, halogen, or a file of prompts.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A Hugging Face Hub name or a folder. May be repeated.")
    ] = None,
    methods: Annotated[
        str, typer.Option(metavar="NAMES", help=f"Comma-separated: {', '.join([*SETS, *EXPLAINERS])}.")
    ] = "all",
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the first N items.")] = None,
    checks: Annotated[
        bool, typer.Option("--checks", help="Trace each error again with another seed, and with shuffled weights.")
    ] = False,
    form: Annotated[
        Literal["completion", "yes-no"] | None, typer.Option(help="The form of racing-thoughts. [default: completion]")
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="HALoGEN's prompts, for halogen.")] = None,
    autoencoder: options.Autoencoder = None,
    judge_model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A chat model for the panel; the first verifies halogen. May be repeated."),
    ] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Ask the judges at this endpoint, not on this machine.")
    ] = None,
    people: Annotated[
        Path | None, typer.Option(metavar="CSV", help="The sheet from --sheet, with people's scores.")
    ] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="CSV", help="Also write a sheet for people to score.")] = None,
    seed: options.Seed = 0,
    resamples: options.Resamples = defaults.RESAMPLES,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    cache: options.Cache = None,
    named_format: options.PageFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Measure how faithful DST and its rivals are. A stopped run resumes from the cache."""
    inputs = [Path(suite), *filter(None, [data, autoencoder, people])]
    streams.guard_output(output, inputs, overwrite=overwrite)
    streams.guard_output(sheet, inputs, overwrite=overwrite)
    if output and sheet and output.resolve() == sheet.resolve():
        raise CitetraceError(f"{sheet}: -o and --sheet name the same file")
    chosen = report_format(named_format, output, html=True)

    from citetrace.trace.compare import request

    comparison = request.compare(
        suite,
        models=model or defaults.MODEL,
        methods=methods,
        limit=limit,
        checks=checks,
        form=form,
        data=data,
        autoencoder=autoencoder,
        judge_models=judge_model or (),
        url=url,
        people=people,
        seed=seed,
        resamples=resamples,
        device=device,
        precision=precision,
        cache=cache,
        progress=streams.progress,
        warn=streams.warn,
    )
    write_report(comparison, chosen, output)
    if sheet:
        comparison.save_sheet(sheet)
    if chosen != "text" or output:
        for one in comparison.skipped:
            streams.warn(f"{one.id} failed on {one.model}: {one.error}")
