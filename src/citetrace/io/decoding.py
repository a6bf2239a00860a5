"""Read a file or standard input, gzipped or not, as UTF-8, UTF-16 or Windows-1252."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

from citetrace.errors import CitetraceError

STANDARD_INPUT = Path("-")

Warn = Callable[[str], None]

_UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[\x80-\ud7ff\ue000-\U0010ffff]")


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file or standard input, unzip it if need be, and name the file in any error from reading it."""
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


def decoded_lines(raw: io.BufferedReader, path: Path, longest: int, warn: Warn) -> Iterator[str]:
    """Yield lines, in pieces of at most `longest`. Bad bytes become surrogates, which fail only their own record."""
    warned = False
    with io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), "surrogateescape") as stream:
        while line := stream.readline(longest):
            if not line.isascii() and _UNDECODED.search(line) and not _DECODED.search(line):
                if not warned:
                    warn(f"{path} is not UTF-8, so it is read as Windows-1252")
                line, warned = line.encode(errors="surrogateescape").decode("cp1252", "surrogateescape"), True
            yield line


def read_text(path: Path, longest: int, warn: Warn) -> str:
    """Read a whole text file of at most `longest` characters."""
    text = io.StringIO()
    with open_bytes(path) as raw:
        for line in decoded_lines(raw, path, longest + 1, warn):
            text.write(line)
            if text.tell() > longest:
                raise CitetraceError(f"{path}: over the limit of {longest:,} for characters; raise it with --max")
    if "\0" in (whole := text.getvalue()) or _UNDECODED.search(whole):
        raise CitetraceError(f"{path}: not valid text; save the file as UTF-8")
    return whole
