"""From a file or standard input to text, whether gzipped or not, in the encodings that people save."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from citetrace.errors import CitetraceError

STANDARD_INPUT = Path("-")

Warn = Callable[[str], None]

_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[\x80-\ud7ff\ue000-\U0010ffff]")


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            buffered = cast(io.BufferedReader, raw if hasattr(raw, "peek") else io.BufferedReader(raw))
            if buffered.peek(2)[:2] == b"\x1f\x8b":
                buffered = io.BufferedReader(gzip.GzipFile(fileobj=buffered))
            yield buffered
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise CitetraceError(f"{path}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise CitetraceError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    except UnicodeError:
        raise CitetraceError(f"{path}: not a text file") from None


class DecodedFile:
    """Bad bytes survive decoding, so that they fail their own record and no other."""

    def __init__(self, raw: io.BufferedReader, path: Path, warn: Warn) -> None:
        self._stream = io.TextIOWrapper(cast(BinaryIO, raw), json.detect_encoding(raw.peek(4)), "surrogateescape")
        self._path, self._warn = path, warn
        self._warned = False
        self._returned: list[str] = []

    def line(self, longest: int) -> str:
        """The next line, or as much of it as `longest`; empty at the end."""
        if self._returned:
            return self._returned.pop()
        line = self._stream.readline(longest)
        if line.isascii() or not _UNDECODED.search(line) or _DECODED.search(line):
            return line
        if not self._warned:
            self._warned = True
            self._warn(f"{self._path} is not UTF-8, so it is read as Windows-1252")
        return line.encode(errors="surrogateescape").decode("cp1252", "surrogateescape")

    def put_back(self, lines: list[str]) -> None:
        self._returned += reversed(lines)


def read_text(path: Path, longest: int, warn: Warn) -> str:
    with open_bytes(path) as raw:
        text, parts, room = DecodedFile(raw, path, warn), [], longest
        while line := text.line(room + 1):
            parts.append(line)
            if (room := room - len(line)) < 0:
                raise CitetraceError(f"{path}: over the limit of {longest:,} for characters; raise it with --max")
    if "\0" in (whole := "".join(parts)) or _UNDECODED.search(whole):
        raise CitetraceError(f"{path}: not valid text; save the file as UTF-8")
    return whole
