"""Set texts aside on disk, for output that can be written only once a long input has been read."""

import tempfile
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO


class Spool:
    """A list of texts in a temporary file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._ends = file, array("q", [0])

    def append(self, text: str) -> int:
        """Store a text, and give its index."""
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(text.encode(errors="replace")))
        return len(self) - 1

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: int) -> str:
        self._file.seek(self._ends[index])
        return self._file.read(self._ends[index + 1] - self._ends[index]).decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


@contextmanager
def spool() -> Iterator[Spool]:
    """Open an empty spool, which is deleted on leaving."""
    with tempfile.TemporaryFile() as file:
        yield Spool(file)
