"""Append to a review's file, so that each decision is on the disk before the next claim is shown."""

import codecs
import os
from pathlib import Path

from citetrace.check.review.decisions import Entry, parse_review
from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn

_LINE_ENDS = (b"\n", b"\r")


class ReviewLog:
    """An open review. It holds the file's lock until it is closed."""

    def __init__(self, path: Path, warn: Warn) -> None:
        self.path, self._file = path, path.open("a+b", buffering=0)
        try:
            self._lock()
            self._file.seek(0)
            content = self._file.read()
            lines = content.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
            self.review, torn = parse_review(map(self._decoded, lines), path)
        except BaseException:
            self._file.close()
            raise
        if torn:
            warn(f"{path}: the last line was cut short, so its claim is shown again")
            self._file.truncate(len(content) - len(lines[-1]))
        elif lines and not content.endswith(_LINE_ENDS):
            self._file.write(b"\n")

    def append(self, *entries: Entry) -> None:
        """Save entries, all or none."""
        content, size = "".join(f"{one.model_dump_json()}\n" for one in entries).encode(), self._file.seek(0, 2)
        try:
            if not (self.path.exists() and os.path.samestat(self.path.stat(), os.fstat(self._file.fileno()))):
                raise CitetraceError(f"{self.path} was moved or replaced; start the review again")
            while content:
                content = content[self._file.write(content) :]
            os.fsync(self._file.fileno())
        except OSError as error:
            self._file.truncate(size)
            raise CitetraceError(f"{self.path}: {(error.strerror or str(error)).lower()}") from None
        for one in entries:
            self.review.add(one)

    def close(self) -> None:
        """Release the file."""
        self._file.close()

    def _decoded(self, line: bytes) -> str:
        """Decode a whole line strictly, and a last one, which may end inside a character, as far as it goes."""
        try:
            return f"{line.decode()}\n" if line.endswith(_LINE_ENDS) else line.decode(errors="ignore")
        except UnicodeDecodeError:
            raise CitetraceError(f"{self.path}: not a review in UTF-8, so nothing can be added to it") from None

    def _lock(self) -> None:
        if os.name == "posix":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CitetraceError(f"{self.path}: another review is writing to it") from None
