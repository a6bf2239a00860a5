"""`citetrace explain`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.cli.draw import TraceFormat, trace_format, write_traces
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.io.files import find_record
from citetrace.trace.compare.explainers import EXPLAINERS
from citetrace.trace.request import find_citation, make_request

Words = list[str] | None


def explain(
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="What the model is asked.")] = None,
    expected: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The right answer; for a citation, the right source's id.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Continue the prompt without the chat template.")] = False,
    trigger: Annotated[Words, typer.Option(metavar="WORDS", help="The words that cause the error, if known.")] = None,
    context: Annotated[Words, typer.Option(metavar="WORDS", help="The words that point to the right answer.")] = None,
    senses: Annotated[
        Words, typer.Option(metavar="WORD=RIGHT,WRONG", help="An ambiguous word's senses: trunk=tree,car.")
    ] = None,
    paraphrase: Annotated[Words, typer.Option(metavar="TEXT", help="A direct way to ask the same thing.")] = None,
    source_pair: Annotated[Words, typer.Option(metavar="WORDS", help="The first pair of an analogy.")] = None,
    donor: Annotated[str | None, typer.Option(metavar="TEXT", help="A similar prompt that is answered right.")] = None,
    stage: Annotated[
        Literal["importance", "drift", "subsequence", "network"] | None,
        typer.Option(help="Run one stage alone, and write its JSON."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Give only the words cited by: {', '.join(EXPLAINERS)}.")
    ] = None,
    autoencoder: options.Autoencoder = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Explain a citation instead. Only for answers that this model wrote."),
    ] = None,
    record_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Which record of the file.")] = None,
    citation: Annotated[int | None, typer.Option(metavar="N", help="Which of its citations, from 1.")] = None,
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    model: options.ReadingModel = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    resamples: options.Resamples = defaults.RESAMPLES,
    seed: options.Seed = 0,
    cache: options.Cache = None,
    named_format: TraceFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Say which words caused a wrong answer, at which layer, and what kind of failure it is."""
    chosen = trace_format(named_format, output)
    streams.guard_output(output, [record] if record else [], overwrite=overwrite)
    hints: dict[str, Any] = {
        "raw": raw,
        "trigger": trigger or (),
        "context": context or (),
        "senses": _parse_senses(senses or []),
        "paraphrases": paraphrase or (),
        "source_pair": source_pair or (),
        "donor": donor,
    }
    if (record is None) != (citation is None) or (record is None) == (prompt is None) or (record_id and not record):
        raise CitetraceError("give either a PROMPT, or --record FILE with --citation N")
    if not record and (marker or sources or fields or first_id != 1 or most):
        raise CitetraceError("--marker, --sources, --field, --first-id and --max go with --record")
    if autoencoder and method not in ("autoencoder", "best-of-n"):
        raise CitetraceError("--autoencoder goes with --method autoencoder or best-of-n")
    if method and (record or stage or any((hints | {"raw": False}).values())):
        raise CitetraceError("--method takes a PROMPT, with no --stage and no hints but --expected and --raw")
    if record and (stage or any(hints.values())):
        raise CitetraceError("--record takes no --stage, no --raw and no hints but --expected")
    if stage and (chosen not in ("text", "json") or named_format == "text"):
        raise CitetraceError("--stage writes JSON only")

    # Bad input is reported before torch is imported or a model is loaded.
    if record and citation is not None:
        found = find_record(record, record_id, options.input_options(sources, fields, first_id, most))
        limits = vars(options.limits(most))
        find_citation(found, citation, expected, marker, limits)
        from citetrace.check.training.labelled import reading_model

        model = model or reading_model([found], "replay")
    else:
        request = make_request(prompt or "", expected, **hints)
    if method:
        chosen = report_format(chosen, output)
        if method not in EXPLAINERS:
            raise CitetraceError(f"unknown method '{method}'; use {', '.join(EXPLAINERS)}")
        from citetrace.model.loading import load
        from citetrace.trace.compare.explainers.bench import explain_by

        loaded = load(model or defaults.MODEL, device=device, precision=precision)
        with streams.stderr.status("Explaining"):
            explained = explain_by(
                method, loaded, request, seed, resamples, autoencoder, cache or defaults.cache_folder()
            )
        write_report(explained, chosen, output)
        return

    from citetrace.trace.tracer import Tracer

    tracer = Tracer(model or defaults.MODEL, device=device, precision=precision, resamples=resamples)
    with streams.stderr.status("Tracing"):
        if citation is not None:
            result: Any = tracer.explain_citation(found, citation, expected, marker=marker, limits=limits, seed=seed)
        else:
            result = getattr(tracer, stage or "explain")(prompt, expected, seed=seed, **hints)
    if stage:
        content = [part.model_dump() for part in result] if isinstance(result, list) else result.model_dump()
        with streams.open_output(output) as stream:
            streams.write_line(json.dumps({"format_version": 1, stage: content}), stream)
        return
    write_traces([result], chosen, output)
    if chosen != "text" or output:
        for note in result.notes:
            streams.report(f"note: {note}", "yellow")


def _parse_senses(given: list[str]) -> dict[str, list[str]]:
    if bad := next((entry for entry in given if "=" not in entry), None):
        raise CitetraceError(f"--senses takes WORD=RIGHT,WRONG, not {bad!r}")
    return {word: pair.split(",") for word, _, pair in (entry.partition("=") for entry in given)}
