"""`citetrace compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.trace.compare.explainers import EXPLAINERS, REFERENCE
from citetrace.trace.compare.sheets import write_scores

if TYPE_CHECKING:
    from citetrace.judges.judge import Judge


_SETS = {"all": list(EXPLAINERS), "reference": REFERENCE, "none": []}


def compare(
    suite: Annotated[
        str, typer.Argument(metavar="SUITE", help="racing-thoughts, shortcuts, planted, halogen, or a file of prompts.")
    ],
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A Hugging Face Hub name or a folder. May be repeated.")
    ] = None,
    methods: Annotated[
        str, typer.Option(metavar="NAMES", help=f"Comma-separated: {', '.join([*_SETS, *EXPLAINERS])}.")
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
    chosen, names = report_format(named_format, output, html=True), _methods(methods)
    models, judges = list(dict.fromkeys(model or [defaults.MODEL])), list(dict.fromkeys(judge_model or []))
    if url and not judges:
        raise CitetraceError("--url goes with --judge-model")

    from citetrace.model.loading import identify, load
    from citetrace.trace.compare import compare as comparing
    from citetrace.trace.compare.explainers.bench import require_libraries
    from citetrace.trace.compare.measuring import Setup
    from citetrace.trace.compare.suites.catalogue import load_suite

    items = load_suite(suite, data=data, form=form, seed=seed, warn=streams.warn)
    require_libraries(names)
    for name in models:
        identify(name)  # so that a misspelt second model is reported now, and not in an hour
    panel, verifier = _judges(judges, url, device, precision)
    setup = Setup(
        suite=suite,
        items=items,
        limit=limit,
        methods=names,
        checks=checks,
        seed=seed,
        resamples=resamples,
        cache=cache or defaults.cache_folder(),
        autoencoder=autoencoder,
        verifier=verifier if data else None,
        panel=panel,
        people=people,
    )
    loaded = (load(name, device=device, precision=precision) for name in models)
    comparison = comparing.compare(setup, loaded, streams.progress, streams.warn)
    write_report(comparison, chosen, output)
    if sheet:
        with streams.open_output(sheet, "utf-8-sig") as stream:
            write_scores(comparison, stream)
    if chosen != "text" or output:
        for one in comparison.skipped:
            streams.warn(f"{one.id} failed on {one.model}: {one.error}")


def _methods(given: str) -> list[str]:
    named = [name.strip() for name in given.split(",")]
    if unknown := [name for name in named if name not in _SETS and name not in EXPLAINERS]:
        raise CitetraceError(f"unknown method '{unknown[0]}'; use {', '.join([*_SETS, *EXPLAINERS])}")
    wanted = {method for name in named for method in _SETS.get(name, [name])}
    return [method for method in EXPLAINERS if method in wanted]


def _judges(names: list[str], url: str | None, device: str, precision: str) -> "tuple[list[Judge], Judge | None]":
    """Make the panel that rates explanations, and the judge that verifies HALoGEN's facts."""
    from citetrace.judges.endpoint import Pacing, endpoint_judge
    from citetrace.judges.judge import TRUTH
    from citetrace.judges.local import chat_judge
    from citetrace.trace.compare.panel import RUBRIC, writing_judge

    if url:
        panel = [endpoint_judge(name, url, Pacing(), RUBRIC, warn=streams.warn) for name in names]
        return panel, endpoint_judge(names[0], url, Pacing(), TRUTH, warn=streams.warn)
    panel = [writing_judge(name, RUBRIC, device=device, precision=precision) for name in names]
    return panel, chat_judge(names[0], TRUTH, device=device, precision=precision) if names else None
