"""`citetrace check`."""

import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from citetrace import defaults
from citetrace.check.result import Checked
from citetrace.check.views.answers import Tally
from citetrace.check.views.summary import Summary
from citetrace.check.views.tables import Kept
from citetrace.check.views.terminal import summary_view
from citetrace.cli import options, streams
from citetrace.cli.check_output import FORMAT_BY_SUFFIX, write_checked
from citetrace.errors import CitetraceError, require
from citetrace.io.files import count_records, read_keeping, require_kept
from citetrace.io.kept import kept_keys, still_missing
from citetrace.io.records import DEFAULT_LIMITS, Failure, Limits

if TYPE_CHECKING:
    from citetrace.batch.journal import Journal
    from citetrace.check.blame_summary import BlameTally


def check(
    context: typer.Context,
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="Records (JSON, CSV, Parquet, xlsx; - for stdin), or a report."),
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Check the bundled example instead of a file.")] = False,
    detector: options.Detector = "default",
    max_false_alarms: options.MaxFalseAlarms = None,
    citations_only: options.CitationsOnly = False,
    escalate: options.Escalate = None,
    escalate_model: options.EscalateModel = None,
    escalate_share: options.EscalateShare = None,
    marker: options.Marker = None,
    sources: options.Sources = None,
    corpus: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="All that could be retrieved, to tell the retriever's faults from the rest."),
    ] = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            "--keep", metavar="KEY", help="A record's own field, as in user.plan, for its result. May be repeated."
        ),
    ] = None,
    keep_text: Annotated[
        bool, typer.Option("--keep-text", help="Put the question, answer and sources in each result.")
    ] = False,
    model: options.DetectorModel = None,
    device: options.Device = "auto",
    precision: options.DetectorPrecision = None,
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    engine: Annotated[Literal["local", "ray"], typer.Option(help="ray spreads the work over many workers.")] = "local",
    ray_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A running Ray cluster. [default: start a local one]")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="For Ray. [default: one for each GPU, or for two cores]")
    ] = None,
    named_format: Annotated[
        Literal["text", "jsonl", "html", "csv", "parquet", "junit"] | None,
        typer.Option("--format", help="By default, from -o's ending, or text."),
    ] = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run that was writing to -o.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="End with rates, blame and the worst answers.")] = False,
    fail_on_flag: Annotated[
        bool, typer.Option("--fail-on-flag", help="Exit with 1 if anything is flagged or unchecked.")
    ] = False,
) -> None:
    """Say which citations and claims should not be trusted, and repair what can be."""
    if example == (file is not None):
        raise CitetraceError("give either a FILE of answers or --example")
    file = file or defaults.EXAMPLE
    output_format = streams.choose_format(named_format, output, FORMAT_BY_SUFFIX)
    _require_consistent(file, output, output_format, resume=resume, overwrite=overwrite)
    inputs = [file, Path(detector), *(one for path in (sources, corpus) if path for one in (path, *path.rglob("*")))]
    streams.guard_output(output, inputs, overwrite=overwrite or resume, hint=", or --resume to finish it")
    input_options = options.input_options(sources, fields, first_id, most)
    kept = Kept(kept_keys(keep or ()), keep_text)
    if (keep or keep_text) and output_format in ("text", "html"):
        streams.warn("--keep and --keep-text add only to JSON Lines, CSV and Parquet; give -o results.jsonl")
    records = read_keeping(file, kept.keys, input_options)
    records = chain([next(records)], records)  # a missing file fails before torch is imported

    from citetrace.batch import jobs, ray_engine
    from citetrace.batch.journal import begun_with
    from citetrace.check.blame_summary import BlameTally
    from citetrace.check.detector import load_detector
    from citetrace.check.views.blame import blame_view

    # A run that was begun when the name stood for a detector that rereads is finished with that one.
    former = defaults.REREADING.get(detector)
    if former and output and resume and begun_with(output).get("detector") == load_detector(former).hash:
        detector = former
    # The options that `Checker` takes reach it by name, through the context.
    checker_arguments = options.checker_arguments(context.params) | {"detector": detector, "keep_text": keep_text}
    if engine == "local" and (ray_address or workers):
        raise CitetraceError("--ray-address and --workers go with --engine ray")
    if corpus:
        from citetrace.check.corpus import Corpus

        indexed = Corpus.of(corpus, input_options.limits, streams.warn)  # a bad one is refused here, not on a worker
        checker_arguments["corpus"] = indexed if engine == "local" else corpus.absolute()
    run = (
        ray_engine.RayEngine(checker_arguments, ray_address, workers).run
        if engine == "ray"
        else jobs.local_engine(checker_arguments)
    )
    affect_results = [
        max_false_alarms,
        citations_only,
        marker,
        _limits_that_matter(input_options.limits),
        precision,
        fields,
        first_id,
        output_format,
    ]
    affect_results += [escalate, escalate_model, escalate_share] if escalate else []
    affect_results += ["corpus"] if corpus else []
    affect_results += [vars(kept)] if keep or keep_text else []

    tally, overview, blame, unseen = Tally(), Summary(), BlameTally(), list(kept.keys)
    with ExitStack() as stack:
        journal = None
        if output and (output.is_file() or not output.exists()):
            unopened = _journal(
                output, output_format, file, sources, corpus, load_detector(detector, model).hash, affect_results
            )
            journal = stack.enter_context(unopened.opened(resume=resume, overwrite=overwrite))
            if journal.exit_status is not None:
                streams.report(f"{output} is complete.")
                raise typer.Exit(_status(journal.exit_status, fail_on_flag))
            stack.enter_context(streams.suggesting_resume(output, possible=file.is_file()))
        stored, store = (journal.stored(), journal.keep) if journal else ((), None)
        checked = jobs.checked_after(stored, records, run, store)
        checked = streams.progress(checked, count_records(file), "Checking")
        checked = _counted(checked, (tally, blame), overview, unseen, file)
        if journal and output_format == "jsonl":
            deque(checked, maxlen=0)
        else:
            write_checked(checked, output_format, output, file.name, kept)
        worst = streams.BAD_INPUT if tally.unreadable else streams.FLAGGED if tally.not_passed else 0
        if journal:
            journal.finish(worst)
    console = streams.console_for(sys.stdout) if output_format == "text" and not output else streams.stderr
    if summary:
        console.print(summary_view(overview), blame_view(blame.summary()))
    console.print(str(tally), soft_wrap=True)
    require_kept(file, unseen)
    raise typer.Exit(_status(worst, fail_on_flag))


def _limits_that_matter(limits: Limits) -> dict[str, int]:
    """Leave out the limits on documents unless they are changed, since older runs were stored without them."""
    usual = {(name, getattr(DEFAULT_LIMITS, name)) for name in ("pages", "unpacked")}
    return dict(vars(limits).items() - usual)


def _status(worst: int, fail_on_flag: bool) -> int:
    return 0 if worst == streams.FLAGGED and not fail_on_flag else worst


def _require_consistent(file: Path, output: Path | None, output_format: str, *, resume: bool, overwrite: bool) -> None:
    if output is None and (resume or output_format == "parquet"):
        raise CitetraceError(f"{'--resume' if resume else 'Parquet'} needs -o FILE")
    if resume and overwrite:
        raise CitetraceError("give either --resume or --overwrite")
    if resume and (str(file) == "-" or (file.exists() and not file.is_file())):
        raise CitetraceError("--resume needs its input in a file, to make sure that it is the same")
    if output_format == "parquet":
        require("pyarrow", "Parquet", extra="parquet")


def _journal(
    output: Path, output_format: str, file: Path, sources: Path | None, corpus: Path | None, detector: str, rest: object
) -> "Journal":
    from citetrace.batch.journal import Journal, fingerprint

    made_from = {
        "input": fingerprint(file) if file.is_file() else "a stream",
        "set of sources": fingerprint(sources) if sources and (sources.is_file() or sources.is_dir()) else "",
        "detector": detector,
        "choice of options": json.dumps(rest, sort_keys=True),
        "version of citetrace": version("citetrace"),
    }
    made_from |= (
        {"corpus": fingerprint(corpus) if corpus.is_file() or corpus.is_dir() else "a stream"} if corpus else {}
    )
    return Journal(output, made_from, is_jsonl=output_format == "jsonl")


def _counted(
    checked: Iterable[Checked], tallies: "Iterable[Tally | BlameTally]", summary: Summary, unseen: list[str], file: Path
) -> Iterator[Checked]:
    for record, outcome in checked:
        unseen[:] = still_missing(unseen, outcome)
        for tally in tallies:
            tally.add(outcome)
        summary.add(record, outcome)
        if isinstance(outcome, Failure):
            streams.report_error(f"{file}: {outcome.error}")
        yield record, outcome
