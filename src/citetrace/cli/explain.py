"""`citetrace explain`."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from citetrace import defaults
from citetrace.check.result import Result
from citetrace.check.stored_results import read_results
from citetrace.cli import options, streams
from citetrace.cli.draw import TraceFormat, trace_format, write_traces
from citetrace.cli.explain_many import read_jobs, require_resumable, write_many
from citetrace.cli.reports import report_format, write_report
from citetrace.errors import CitetraceError
from citetrace.io.records import AuthoredRecord, Failure
from citetrace.trace.compare.explainers import EXPLAINERS
from citetrace.trace.jobs import Job, JobReader
from citetrace.trace.request import CitationRequest, find_citation, make_request

if TYPE_CHECKING:
    from citetrace.trace.steering.fix import Fix

Words = list[str] | None


def explain(
    invocation: typer.Context,
    prompt: Annotated[str | None, typer.Argument(metavar="PROMPT", help="What the model is asked.")] = None,
    file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Trace each line: id, prompt and expected, or a record."),
    ] = None,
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
    results: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Results of `check`: trace a flagged citation against its better source."),
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --record: check it first, in place of --results.")
    ] = None,
    marker: options.Marker = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    model: options.ReadingModel = None,
    steer: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A fix from `steer`: trace its model with the fix in force.")
    ] = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    resamples: options.Resamples = defaults.RESAMPLES,
    seed: options.Seed = 0,
    cache: options.Cache = None,
    named_format: TraceFormat = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run of --from that was writing to -o.")] = False,
) -> None:
    """Say which words caused a wrong answer, at which layer, and what kind of failure it is."""
    hints: dict[str, Any] = {
        "raw": raw,
        "trigger": trigger or (),
        "context": context or (),
        "senses": _parse_senses(senses or []),
        "paraphrases": paraphrase or (),
        "source_pair": source_pair or (),
        "donor": donor,
    }
    _require_consistent(invocation.params, hints)
    inputs = [path for path in (file, record, results, steer) if path]
    if file:
        require_resumable(file, output, resume=resume, overwrite=overwrite)
    chosen = "json" if file else trace_format(named_format, output)
    if stage and (chosen not in ("text", "json") or named_format == "text"):
        raise CitetraceError("--stage writes JSON only")
    streams.guard_output(output, inputs, overwrite=overwrite or resume, hint=", or --resume to finish it" * bool(file))

    # Bad input is reported before torch is imported or a model is loaded.
    reader = JobReader(raw, marker, options.input_options(sources, fields, first_id, most), _by_id(results))
    if file:
        jobs = read_jobs(reader, file)
    elif record and citation is not None:
        jobs = [_citation_job(reader, record, record_id, citation, expected, detector, device)]
    else:
        jobs, request = [], make_request(prompt or "", expected, **hints)
    fix = _load_fix(steer) if steer else None
    model = model or (fix.model if fix else _writer(jobs))
    if method:
        chosen = report_format(chosen, output)
        from citetrace.model.loading import load
        from citetrace.trace.compare.explainers.bench import explain_by

        loaded = load(model, device=device, precision=precision)
        with streams.stderr.status("Explaining"):
            explained = explain_by(
                method, loaded, request, seed, resamples, autoencoder, cache or defaults.cache_folder()
            )
        write_report(explained, chosen, output)
        return

    from citetrace.trace.tracer import Tracer

    tracer = Tracer(model, device=device, precision=precision, resamples=resamples, steer=fix)
    if file:
        settings = [raw, marker, fields, first_id, most, precision, resamples, seed]
        files = {"input": file, "set of sources": sources, "set of results": results, "fix": steer}
        made_from = _made_from(files, model, settings)
        tracing = partial(tracer.explain_many, seed=seed)
        raise typer.Exit(write_many(jobs, tracing, file, output, made_from, resume=resume, overwrite=overwrite))
    with streams.stderr.status("Tracing"):
        if record:
            result: Any = next(tracer.explain_many(jobs, seed=seed))
        else:
            result = getattr(tracer, stage or "explain")(prompt, expected, seed=seed, **hints)
    if isinstance(result, Failure):
        raise CitetraceError(result.error)
    if stage:
        content = [part.model_dump() for part in result] if isinstance(result, list) else result.model_dump()
        with streams.open_output(output) as stream:
            streams.write_line(json.dumps({"format_version": 1, stage: content}), stream)
        return
    write_traces([result], chosen, output)
    if chosen != "text" or output:
        for note in result.notes:
            streams.report(f"note: {note}", "yellow")


def _require_consistent(given: Mapping[str, Any], hints: Mapping[str, Any]) -> None:
    def has(*names: str) -> bool:
        return any(given[name] not in (None, (), []) and given[name] is not False for name in names)

    file, record, method = has("file"), has("record"), given["method"]
    hinted, reads = any(value for name, value in hints.items() if name != "raw"), file or record
    problems = {
        "give either a PROMPT, --from FILE, or --record FILE with --citation N": (
            has("prompt") + file + record != 1 or record != has("citation") or (has("record_id") and not record)
        ),
        "--results, --marker, --sources, --field, --first-id and --max go with --record or --from": (
            not reads and (has("results", "marker", "sources", "fields", "most") or given["first_id"] != 1)
        ),
        "--detector goes with --record, in place of --results": has("detector") and (has("results") or not record),
        "--resume goes with --from": has("resume") and not file,
        "--from takes no --expected and no hints but --raw: put them in its lines": file
        and (hinted or has("expected")),
        "--from writes whole traces as JSON Lines, so it takes no --stage and no other --format": (
            file and (has("stage") or given["named_format"] not in (None, "json"))
        ),
        "--autoencoder goes with --method autoencoder or best-of-n": (
            has("autoencoder") and method not in ("autoencoder", "best-of-n")
        ),
        "--method takes a PROMPT, with no --stage, no --steer and no hints but --expected and --raw": (
            method and (reads or hinted or has("stage", "steer"))
        ),
        f"unknown method '{method}'; use {', '.join(EXPLAINERS)}": method and method not in EXPLAINERS,
        "--record takes no --stage, no --raw and no hints but --expected": record and (hinted or has("stage", "raw")),
    }
    if problem := next((message for message, applies in problems.items() if applies), None):
        raise CitetraceError(problem)


def _by_id(results: Path | None) -> dict[str | None, Result] | None:
    if results is None:
        return None
    found: dict[str | None, Result] = {}
    for result in read_results(results, streams.warn):
        if isinstance(result, Result) and found.setdefault(result.id, result) != result:
            raise CitetraceError(f"{results}: several results have the id {result.id!r}")
    return found


def _citation_job(
    reader: JobReader,
    path: Path,
    record_id: str | None,
    number: int,
    expected: str | None,
    detector: str | None,
    device: str,
) -> Job:
    record, result = reader.find(path, record_id)
    find = partial(find_citation, record, number, expected, reader.marker, vars(reader.options.limits))
    if detector:
        find()
        from citetrace.check.checker import Checker

        checker = Checker(detector, marker=reader.marker, limits=vars(reader.options.limits), device=device)
        result = checker.check(record)
    return Job(f"{record.id}#{number}", str(path), find(result))


def _load_fix(path: Path) -> "Fix":
    from citetrace.trace.steering.fix import Fix

    return Fix.load(path)


def _writer(jobs: Sequence[Job | Failure]) -> str:
    """Choose the model that wrote the reports among these jobs, or else the default."""
    requests = [job.request for job in jobs if isinstance(job, Job)]
    records = [request.record for request in requests if isinstance(request, CitationRequest)]
    if not records:
        return defaults.MODEL
    from citetrace.check.training.labelled import reading_model

    return reading_model([record for record in records if isinstance(record, AuthoredRecord)], "replay")


def _made_from(inputs: Mapping[str, Path | None], model: str, settings: object) -> dict[str, str]:
    from citetrace.batch.journal import fingerprint

    files = {
        name: fingerprint(path) if path and (path.is_file() or path.is_dir()) else "" for name, path in inputs.items()
    }
    return files | {
        "model": fingerprint(Path(model)) if Path(model).is_dir() else model,
        "choice of options": json.dumps(settings),
        "version of citetrace": version("citetrace"),
    }


def _parse_senses(given: list[str]) -> dict[str, list[str]]:
    if bad := next((entry for entry in given if "=" not in entry), None):
        raise CitetraceError(f"--senses takes WORD=RIGHT,WRONG, not {bad!r}")
    return {word: pair.split(",") for word, _, pair in (entry.partition("=") for entry in given)}
