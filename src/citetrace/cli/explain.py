"""`citetrace explain`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.cli.draw import TraceFormat, trace_format, write_traces
from citetrace.comparisons import EXPLAINER_NAMES, Explained
from citetrace.errors import CitetraceError
from citetrace.formats.files import find_record
from citetrace.render.comparison_view import explained_view
from citetrace.trace.request import find_citation, make_request

Words = list[str] | None


def explain(
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="What the model is asked.")] = None,
    expected: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The right answer; for a citation, the right source's id.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Continue the prompt as plain text, with no chat template.")
    ] = False,
    trigger: Annotated[Words, typer.Option(metavar="WORDS", help="What brings the wrong answer, if known.")] = None,
    context: Annotated[Words, typer.Option(metavar="WORDS", help="What should bring the right one.")] = None,
    senses: Annotated[
        Words, typer.Option(metavar="WORD=RIGHT,WRONG", help="An ambiguous word's senses: trunk=tree,car.")
    ] = None,
    paraphrase: Annotated[Words, typer.Option(metavar="TEXT", help="A direct way to ask the same thing.")] = None,
    source_pair: Annotated[Words, typer.Option(metavar="WORDS", help="The first pair of an analogy.")] = None,
    donor: Annotated[str | None, typer.Option(metavar="TEXT", help="A like prompt that the model gets right.")] = None,
    stage: Annotated[
        Literal["importance", "drift", "subsequence", "network"] | None,
        typer.Option(help="Run one stage alone, and write its JSON."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"Give only the words cited by: {', '.join(EXPLAINER_NAMES)}.")
    ] = None,
    autoencoder: options.Autoencoder = None,
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Explain a citation instead. Only for answers that this model wrote."),
    ] = None,
    record_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Which record of the file.")] = None,
    citation: Annotated[int | None, typer.Option(metavar="N", help="Which of its citations, from 1.")] = None,
    model: options.Model = defaults.MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    resamples: options.Resamples = defaults.RESAMPLES,
    seed: Annotated[int, typer.Option(metavar="N", help="For the choice of neutral words.")] = 0,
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
    if method is not None:
        if method not in EXPLAINER_NAMES:
            raise CitetraceError(f"unknown method '{method}'; use {', '.join(EXPLAINER_NAMES)}")
        if prompt is None or record or stage or any((hints | {"raw": False}).values()):
            raise CitetraceError("--method takes a PROMPT, and of the options that describe it, --expected and --raw")
        if chosen not in ("text", "json"):
            raise CitetraceError(f"--method {method} writes text or json, not {chosen}")
        request = make_request(prompt, expected, raw=raw)

        from citetrace.model.loading import load
        from citetrace.study.cache import default_folder
        from citetrace.study.explainers.single import explain_by

        loaded, folder = load(model, device=device, precision=precision), cache or default_folder()
        with streams.stderr.status("Explaining"):
            explained = explain_by(
                method, loaded, request, seed=seed, resamples=resamples, autoencoder=autoencoder, cache=folder
            )
        _write_explained(explained, chosen, output)
        return
    if record is not None and citation is not None and prompt is None:
        if stage or any(hints.values()):
            raise CitetraceError("of the options that describe a prompt, only --expected goes with --record")
        cited = find_record(record, record_id)
        find_citation(cited, citation, expected)
    elif prompt is not None and (record, record_id, citation) == (None, None, None):
        make_request(prompt, expected, **hints)
        if stage and (chosen not in ("text", "json") or named_format == "text"):
            raise CitetraceError("--stage writes JSON only")
    else:
        raise CitetraceError("give either a PROMPT, or --record FILE with --citation N")

    from citetrace.trace.tracer import Tracer

    tracer = Tracer(model, device=device, precision=precision, resamples=resamples)
    with streams.stderr.status("Tracing"):
        if prompt is None:
            result = tracer.explain_citation(cited, citation or 0, expected, seed=seed)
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


def _write_explained(explained: Explained, chosen: str, output: Path | None) -> None:
    with streams.open_output(output) as stream:
        if chosen == "json":
            streams.write_line(explained.model_dump_json(), stream)
        else:
            streams.console_for(stream).print(explained_view(explained))


def _parse_senses(given: list[str]) -> dict[str, list[str]]:
    if bad := next((entry for entry in given if "=" not in entry), None):
        raise CitetraceError(f"--senses takes WORD=RIGHT,WRONG, not {bad!r}")
    return {word: pair.split(",") for word, _, pair in (entry.partition("=") for entry in given)}
