"""`citetrace answer`."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TextIO

import typer

from citetrace import defaults
from citetrace.check.views.answers import Tally
from citetrace.check.views.terminal import doubts_view, heading_view
from citetrace.cli import options, streams
from citetrace.errors import CitetraceError
from citetrace.io.files import Line, Options, count_records, read_lines, to_line
from citetrace.io.folder import read_folder
from citetrace.io.records import FORMAT_VERSION, Failure, Question, validate
from citetrace.io.terminal import plain

if TYPE_CHECKING:
    from citetrace.check.generation.draft import LiveChecker, Report
    from citetrace.check.generation.writer import Event
    from citetrace.model.transformer import Transformer
    from citetrace.trace.steering.fix import Fix


_FORMAT_BY_SUFFIX = {".jsonl": "jsonl", ".json": "jsonl", ".ndjson": "jsonl"}
# They describe the answer that a record had before.
_STALE_KEYS = ("labels", "unsupported_spans", "check", "rechosen", "fix")


def answer(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Questions with sources, one a line; or a folder of documents.")
    ],
    question: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="What to ask of a folder. May be repeated.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help=f"The writer: a Hub name or folder. [default: {defaults.MODEL}]")
    ] = None,
    detector: Annotated[
        str | None, typer.Option(metavar="NAME", help="Mark doubtful citations with this detector.")
    ] = None,
    max_false_alarms: options.MaxFalseAlarms = None,
    rechoose: Annotated[
        bool, typer.Option("--rechoose", help="Point a flagged citation to a better source before writing on.")
    ] = False,
    steer: Annotated[
        Path | None, typer.Option(metavar="FIX", help="Write with this fix from `citetrace steer` applied.")
    ] = None,
    constrained: Annotated[
        bool, typer.Option("--constrained", help="Close every sentence with a marker; the model chooses the id.")
    ] = False,
    sentences: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Write exactly this many. Implies --constrained.")
    ] = None,
    max_tokens: Annotated[int, typer.Option(metavar="N", min=1, help="The longest report.")] = 512,
    temperature: Annotated[float, typer.Option(metavar="T", min=0, max=10, help="0 takes the likeliest token.")] = 0.0,
    seed: options.Seed = 0,
    batch_size: Annotated[int, typer.Option(metavar="N", min=1, help="Reports written at once.")] = 4,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    cache: options.Cache = None,
    named_format: Annotated[
        Literal["text", "jsonl"] | None, typer.Option("--format", help="By default, from -o's ending, or text.")
    ] = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write cited reports with a local model, reading its citations as it writes."""
    detector = detector or ("default" if rechoose else None)
    if max_false_alarms is not None and detector is None:
        raise CitetraceError("--max-false-alarms goes with --detector")
    lines, total, read = _questions(file, question or [], options.input_options(sources, fields, first_id, most))
    inputs = [*read, sources or Path(), Path(detector or ""), steer or Path()]
    streams.guard_output(output, inputs, overwrite=overwrite)
    chosen = streams.choose_format(named_format, output, _FORMAT_BY_SUFFIX)
    originals, to_answer = tee(lines)

    from citetrace.check.generation.decoder import DecodingSettings
    from citetrace.check.generation.writer import write_reports
    from citetrace.trace.steering.fix import Fix

    fix = Fix.load(steer) if steer else None
    writer, checker = _load(model, detector, max_false_alarms, device, precision, fix, rechoose=rechoose)
    style = DecodingSettings(max_tokens, temperature, seed, constrained or sentences is not None, sentences)
    events = write_reports(writer, (line.record for line in to_answer), style, batch_size=batch_size, checker=checker)
    tally = Tally()
    events = _recorded(events, writer, cache, tally, file)
    written_by = {"generator": writer.location} | ({"fix": fix.report.sha256} if fix else {})
    with ExitStack() as stack:
        if fix:
            stack.enter_context(fix.applied(writer))
        stream = stack.enter_context(streams.open_output(output))
        if chosen == "text":
            _stream_text(events, stream)
        else:
            for line, outcome in zip(originals, streams.progress(_outcomes(events), total, "Writing"), strict=True):
                text = outcome.to_json() if isinstance(outcome, Failure) else _as_line(line.data, outcome, written_by)
                streams.write_line(text, stream)
    streams.report(str(tally))
    if tally.without_citations and not style.constrained:
        streams.report("Small models do not cite when asked; --constrained makes them.", "yellow")
    if tally.unreadable:
        raise typer.Exit(streams.BAD_INPUT)


def _questions(file: Path, asked: list[str], how: Options) -> tuple[Iterable[Line[Question]], int | None, list[Path]]:
    if not file.is_dir():
        total, lines = count_records(file), read_lines(file, Question, how)
        first = next(lines)
        if asked:
            raise CitetraceError(f"--question goes with a folder; the records of {file} hold their own")
        return chain([first], lines), total, [file]
    if not asked:
        raise CitetraceError(f"{file} is a folder: say what to ask of it with --question")
    folder = read_folder(file, how.limits, how.warn)
    objects = [{"id": str(n), "question": text, "sources": folder.sources} for n, text in enumerate(asked, start=1)]
    return [Line(data, validate(data, Question)) for data in objects], len(objects), folder.read


def _load(
    model: str | None,
    name: str | None,
    budget: float | None,
    device: str,
    precision: str,
    fix: "Fix | None",
    *,
    rechoose: bool,
) -> "tuple[Transformer, LiveChecker | None]":
    from citetrace.check.detector import load_detector
    from citetrace.check.generation.draft import LiveChecker
    from citetrace.check.scorers.loading import load_models
    from citetrace.check.scorers.runtime import Runtime

    detector, runtime = None if name is None else load_detector(name), Runtime(model, None, device, precision)
    fitted = detector.model if detector else None
    replayed = fitted if detector and detector.replays else None
    if replayed and rechoose:
        raise CitetraceError(f"--rechoose needs a detector that reads other sources, and {name} only replays")
    if replayed and fix:
        raise CitetraceError(f"{name} reads the writer's own signals, which --steer changes; use another detector")
    named = fix.report.model if fix else replayed
    writer = runtime.language_model(*(named.name, named.revision) if named else (defaults.MODEL, None))
    if detector is None:
        return writer, None
    shared = writer if replayed or (fitted and not fix and writer.fingerprint == fitted.fingerprint) else None
    models = load_models(detector, Runtime(shared, device=device))
    return writer, LiveChecker(detector, models, budget, rechoose=rechoose)


def _recorded(
    events: "Iterable[Event]", writer: "Transformer", cache: Path | None, tally: Tally, file: Path
) -> "Iterator[Event]":
    from citetrace.check.generation.draft import Report
    from citetrace.check.scorers.readings import ReadingFiles
    from citetrace.check.scorers.replay import ReplayScorer
    from citetrace.check.scorers.settings import Replay

    (folder := cache or defaults.cache_folder()).mkdir(parents=True, exist_ok=True)
    scorer = ReplayScorer(writer, Replay(), store=ReadingFiles(folder, writer))
    for event in events:
        if isinstance(event, Failure):
            tally.add(event)
            streams.report_error(f"{file}: {event.error}")
        elif isinstance(event, Report):
            if writer.edit is None:  # the cache is of the model as it comes
                scorer.remember(event.answer, event.readings)
            if event.result:
                tally.add(event.result)
            else:
                tally.add_unchecked(len(event.readings))
        yield event


def _outcomes(events: "Iterable[Event]") -> "Iterator[Report | Failure]":
    from citetrace.check.generation.draft import Report

    return (event for event in events if isinstance(event, Report | Failure))


def _stream_text(events: "Iterable[Event]", stream: TextIO) -> None:
    from citetrace.check.generation.draft import Report
    from citetrace.check.generation.writer import Begun

    console = streams.console_for(stream)
    for event in events:
        if isinstance(event, Begun):
            console.print(heading_view(event.record))
        elif isinstance(event, str):
            print(plain(event).plain, end="", file=stream, flush=True)
        elif isinstance(event, Report):
            console.print(plain(" [cut off]" if event.finish == "length" else "", "dim"))
            for one in event.rechosen or ():
                console.print(plain(f"Re-chosen: source {one.chosen} in place of {one.written}.", "dim"))
            console.print(*([doubts_view(event.answer.record, event.result)] if event.result else []), "")


def _as_line(original: dict[str, Any], report: "Report", written_by: dict[str, Any]) -> str:
    record = report.answer.record
    data = {key: value for key, value in original.items() if key not in _STALE_KEYS}
    data |= {"format_version": FORMAT_VERSION, "answer": record.answer, "prompt": record.prompt}
    data |= written_by | {"finish": report.finish}
    data |= {} if report.rechosen is None else {"rechosen": [one.model_dump() for one in report.rechosen]}
    return to_line(data | ({"check": report.result.model_dump()} if report.result else {}))
