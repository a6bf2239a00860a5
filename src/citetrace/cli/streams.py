"""Results go to standard output or a file; progress and errors go to standard error."""

import io
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from citetrace.errors import CitetraceError
from citetrace.io.terminal import plain

FLAGGED = 1
BAD_INPUT = 2

_SECONDS_BETWEEN_LOG_LINES = 30
_Item = TypeVar("_Item")

stderr = Console(stderr=True, highlight=False)


def report(message: str, style: str = "") -> None:
    """Print a message to standard error."""
    stderr.print(plain(message, style), soft_wrap=True)


def warn(message: str) -> None:
    """Print a warning."""
    report(f"warning: {message}", "yellow")


def report_error(message: str) -> None:
    """Print an error."""
    report(f"error: {message}", "red")


def choose_format(named: str | None, output: Path | None, by_suffix: Mapping[str, str]) -> str:
    """Take the format that was named, or else the one of the output's ending."""
    suffix = output.suffix.lower() if output else ""
    if named or suffix in ("", ".txt", ".log"):
        return named or "text"
    if suffix not in by_suffix:
        raise CitetraceError(
            f"{output}: no format ends in {suffix}; use {', '.join(by_suffix)} or .txt, or give --format"
        )
    return by_suffix[suffix]


def guard_output(output: Path | None, inputs: Sequence[Path], *, overwrite: bool, hint: str = "") -> None:
    """Refuse a bad destination before the long work starts."""
    if output is None:
        return
    if output.is_dir():
        raise CitetraceError(f"{output}: is a folder; give a file name")
    if not output.parent.is_dir():
        raise CitetraceError(f"{output}: there is no folder {output.parent}")
    if output.is_file():
        if any(path.is_file() and output.samefile(path) for path in inputs):
            raise CitetraceError(f"{output}: this is an input; write to another file")
        if output.stat().st_size and not overwrite:
            raise CitetraceError(f"{output}: already exists; add --overwrite to replace it{hint}")


@contextmanager
def open_output(output: Path | None, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open the output file, or standard output as UTF-8."""
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
    else:
        with output.open("w", encoding=encoding, newline="\n") as file:
            yield file


@contextmanager
def suggesting_resume(output: Path, *, possible: bool) -> Iterator[None]:
    """After Ctrl-C or a full disk, say that nothing is lost."""
    kept = "what was done is kept" + "; add --resume to finish" * possible
    try:
        yield
    except KeyboardInterrupt:
        report(f"Stopped: {kept}.")
        raise
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CitetraceError(f"{error.filename or output}: {(error.strerror or str(error)).lower()}; {kept}") from None


def console_for(stream: TextIO) -> Console:
    """Make a stream's console. On the terminal it is the progress bar's, which prints above the bar."""
    if stream is sys.stdout and stream.isatty() and stderr.is_terminal:
        return stderr
    return Console(file=stream, highlight=False)


def progress(items: Iterable[_Item], total: int | None, activity: str) -> Iterator[_Item]:
    """Pass items on, with a bar on a terminal, and elsewhere a line now and then."""
    if stderr.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(
            *columns, console=stderr, transient=True, redirect_stdout=False, speed_estimate_period=300
        ) as bar:
            yield from bar.track(items, total=total, description=activity)
        return
    logged = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
            logged = time.monotonic()
            report(f"{activity}: {done:,}" + (f" of {total:,}" if total else ""))


def write_line(line: str, stream: TextIO) -> None:
    """Write and flush a line, so that a stopped run keeps its results."""
    if stream.isatty():
        console_for(stream).print(plain(line), soft_wrap=True)
    else:
        print(line, file=stream, flush=True)
