"""Resume a stopped run, from its results so far and a note of its inputs and settings.

The note is a hidden file beside the output. A JSON Lines output is its own record of results; for other formats
they are kept in a second hidden file until the run ends, and the output is written anew from them.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

from pydantic import TypeAdapter, ValidationError

from citetrace.batch.jobs import Outcome
from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen


class _Note(Frozen):
    format_version: Literal[1] = 1
    made_from: dict[str, str]
    exit_status: int | None = None  # once the run has ended


def fingerprint(path: Path) -> str:
    """Hash a file, or a folder's files and their names."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
        listing = [(file.relative_to(path).as_posix(), fingerprint(file)) for file in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def begun_with(output: Path) -> dict[str, str]:
    """Read what the run that wrote `output` was made from; nothing, if its note cannot be read."""
    try:
        return _Note.model_validate_json(_note_of(output).read_bytes().strip().split(b"\n")[0]).made_from
    except (OSError, ValidationError):
        return {}


def _note_of(output: Path) -> Path:
    return output.with_name(f".{output.name}.run")


class Journal:
    """One output file's results so far; `made_from` must match for a run to resume. `shape` is a result's type."""

    def __init__(self, output: Path, made_from: Mapping[str, str], *, is_jsonl: bool, shape: Any = Outcome) -> None:
        self._shape: TypeAdapter[Any] = TypeAdapter(shape)
        self._output, self._made_from = output, dict(made_from)
        self._note = _note_of(output)
        self._results = output if is_jsonl else output.with_name(f".{output.name}.results")
        self._file: BinaryIO
        self._done = 0
        self.exit_status: int | None = None  # set if the run had ended and left nothing to read again

    @contextmanager
    def opened(self, *, resume: bool, overwrite: bool) -> Iterator[Self]:
        """Lock the output, and resume the run or start it afresh."""
        with self._note.open("a+b") as note:
            _lock(note, self._output)
            note.seek(0)
            stored = note.read()
            begun = any(path.is_file() and path.stat().st_size for path in (self._output, self._results))
            try:
                if resume and begun:
                    self._resume(stored)
                elif begun and not overwrite:
                    advice = "add --resume, or --overwrite to start again"
                    raise CitetraceError(f"{self._output}: a run was begun; {advice}")
                else:
                    self._results.write_bytes(b"")
                    self._write_note(None)
            except CitetraceError:
                if not stored:
                    self._note.unlink()
                raise
            if self.exit_status is not None:
                yield self
                return
            with self._results.open("ab", buffering=0) as self._file:
                yield self

    def stored(self) -> Iterator[Any]:
        """Read the results from before the stop."""
        with self._results.open("rb") as stored:
            yield from map(self._shape.validate_json, islice(stored, self._done))

    def keep(self, outcome: Any) -> None:
        """Append a result, unbuffered."""
        line = memoryview(f"{outcome.to_json()}\n".encode())
        while line:
            line = line[self._file.write(line) :]

    def finish(self, exit_status: int) -> None:
        """Note that the run has ended, and delete the hidden results."""
        if self._results != self._output:
            self._write_note(exit_status)
            self._file.close()
            self._results.unlink()

    def _resume(self, stored: bytes) -> None:
        try:
            note = _Note.model_validate_json(stored.strip().split(b"\n")[0 if self._results.exists() else -1])
        except ValidationError:
            raise CitetraceError(f"{self._output}: cannot resume: {self._note.name} is missing or damaged") from None
        for name, value in self._made_from.items():
            if note.made_from.get(name) != value:
                raise CitetraceError(f"{self._output}: cannot resume: it was begun with another {name}")
        if note.exit_status is not None and not self._results.exists():
            self.exit_status = note.exit_status
            return
        with self._results.open("a+b") as results:
            results.seek(0)
            whole = 0
            for line in takewhile(lambda line: line.endswith(b"\n"), results):
                self._done, whole = self._done + 1, whole + len(line)
                try:
                    self._shape.validate_json(line)
                except ValidationError:
                    raise CitetraceError(f"{self._results}: cannot resume: line {self._done} is not a result") from None
            results.truncate(whole)

    def _write_note(self, exit_status: int | None) -> None:
        """Write the note. The end goes on a second line, so that a stop while writing it cannot damage the first."""
        with self._note.open("w" if exit_status is None else "a") as note:
            note.write(f"\n{_Note(made_from=self._made_from, exit_status=exit_status).model_dump_json()}")


def _lock(note: BinaryIO, output: Path) -> None:
    """Refuse a second run on one output, which would double its records. The lock ends with the process."""
    if os.name == "posix":
        import fcntl

        try:
            fcntl.flock(note, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CitetraceError(f"{output}: another run is writing to it") from None
