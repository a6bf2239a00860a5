"""`citetrace explain --from`: trace a file's lines, in a run that can be resumed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from citetrace.cli import streams
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure
from citetrace.io.terminal import count
from citetrace.trace.jobs import Job, JobReader
from citetrace.trace.trace import Trace

Tracing = Callable[[Sequence[Job | Failure]], Iterable[Trace | Failure]]

_OUTCOMES = {"wrong": "wrong", "right": "right", "contest": "with no expected answer"}


def require_resumable(file: Path, output: Path | None, *, resume: bool, overwrite: bool) -> None:
    """Refuse options that do not go with a run over a file."""
    if output and output.suffix.lower() not in ("", ".jsonl", ".ndjson"):
        raise CitetraceError(f"{output}: --from writes JSON Lines; name the file .jsonl, and give it to `causes`")
    if resume and output is None:
        raise CitetraceError("--resume needs -o FILE")
    if resume and overwrite:
        raise CitetraceError("give either --resume or --overwrite")
    if resume and (str(file) == "-" or (file.exists() and not file.is_file())):
        raise CitetraceError("--resume needs its input in a file, to make sure that it is the same")


def read_jobs(reader: JobReader, file: Path) -> list[Job | Failure]:
    """Read every line. A file with only bad ones is refused, so that no model loads and no output is replaced."""
    jobs = list(reader.read(file))
    failures = [job for job in jobs if isinstance(job, Failure)]
    if failures and len(failures) == len(jobs):
        raise CitetraceError(f"{file}: no line can be traced; {failures[0].error}")
    return jobs


def write_many(
    jobs: Sequence[Job | Failure],
    tracing: Tracing,
    file: Path,
    output: Path | None,
    made_from: Mapping[str, str],
    *,
    resume: bool,
    overwrite: bool,
) -> int:
    """Write a line for each job that the output still lacks, and return the exit status."""
    from citetrace.batch.journal import Journal

    tally: Counter[str] = Counter()
    with ExitStack() as stack:
        journal = None
        if output and (output.is_file() or not output.exists()):
            unopened = Journal(output, made_from, is_jsonl=True, shape=Trace | Failure)
            journal = stack.enter_context(unopened.opened(resume=resume, overwrite=overwrite))
            stack.enter_context(streams.suggesting_resume(output, possible=file.is_file()))
            tally.update(map(_kind, journal.stored()))
        else:
            stream = stack.enter_context(streams.open_output(output))
        left = jobs[tally.total() :]
        for outcome in streams.progress(tracing(left), len(left), "Tracing"):
            if journal:
                journal.keep(outcome)
            else:
                streams.write_line(outcome.to_json(), stream)
            if isinstance(outcome, Failure):
                streams.report_error(f"{file}: {outcome.error}")
            tally[_kind(outcome)] += 1
    kinds = ", ".join(f"{tally[name]:,} {words}" for name, words in _OUTCOMES.items() if tally[name])
    failed = f"; {tally['failed']:,} could not be traced" * bool(tally["failed"])
    streams.report(f"{count(tally.total() - tally['failed'], 'trace')}{': ' * bool(kinds)}{kinds}{failed}.")
    return streams.BAD_INPUT if tally["failed"] else 0


def _kind(outcome: Trace | Failure) -> str:
    return "failed" if isinstance(outcome, Failure) else outcome.outcome
