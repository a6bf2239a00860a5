"""Read JSON Lines and JSON documents, one record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.records import Limits, Row

# Keys under which a document may hold its records.
RECORD_KEYS = ("data", "records", "samples", "rows", "examples", "test_cases", "testCases")
# Those of an OTLP export, which holds its spans two levels down. Tempo calls the first "batches".
OTLP_LEVELS = ("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans")

_CHUNK = 1 << 16
_NOT_SPACE = re.compile(r"\S")
_RECORDS_FOLLOW = re.compile(r"\s*\[\s*\{")
_OTLP_FOLLOWS = re.compile(r'\s*\[\s*\{\s*"(?:resource|scope|spans|schema)')
_HUGE = "the JSON is nested too deeply or has a huge number"


def line_rows(lines: Iterator[str], limits: Limits) -> Iterator[Row]:
    """Parse JSON Lines. A broken line gives a row with an error, and reading goes on."""
    for number, line in enumerate(lines, start=1):
        if line.isspace():
            continue
        place = f"line {number}"
        try:
            if len(line) > limits.characters + 1:
                while line and not line.endswith("\n"):
                    line = next(lines, "")
                limits.require("characters", limits.characters + 1)
            data = json.loads(line.rstrip("\n"))
            if line.count("[") + line.count("{") > limits.nesting:
                limits.require("nesting", depth(data))
            yield Row(place, data)
        except json.JSONDecodeError as error:
            yield Row(place, error=f"broken JSON at column {error.colno}: {_cause(error)}")
        except CitetraceError as error:
            yield Row(place, error=str(error))
        except (RecursionError, ValueError):
            yield Row(place, error=_HUGE)


def document_rows(lines: Iterator[str], limits: Limits) -> Iterator[Row]:
    """Parse an array of records, an object that holds one, or objects in a row. Broken JSON ends the reading."""
    number = 0
    try:
        for number, data in enumerate(_Document(lines, limits).records(), start=1):
            try:
                limits.require("nesting", depth(data))
                yield Row(f"record {number}", data)
            except CitetraceError as error:
                yield Row(f"record {number}", error=str(error))
    except CitetraceError as error:
        yield Row(f"record {number + 1}", error=f"{error}; the rest of the file was not read")


def depth(data: Any) -> int:
    """Count the levels of nested lists and objects."""
    deepest, level = 0, [data]
    while level := [value for value in level if isinstance(value, dict | list | tuple)]:
        deepest += 1
        level = [inner for value in level for inner in (value.values() if isinstance(value, dict) else value)]
    return deepest


def _cause(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").removesuffix(" starting").lower()


class _Document:
    """A streaming JSON parser. Unlike ijson, it accepts NaN and names the line of an error."""

    def __init__(self, lines: Iterator[str], limits: Limits) -> None:
        self._lines, self._limits = lines, limits
        self._buffer, self._at, self._lines_passed = "", 0, 0
        self._decoder = json.JSONDecoder()

    def records(self) -> Iterator[Any]:
        while opening := self._peek():
            yield from self._members("[", "]") if opening == "[" else self._object()

    def _members(self, opening: str, closing: str) -> Iterator[Any]:
        """Yield an array's items or an object's keys. The caller reads a key's value before it asks for the next."""
        return (self._value() for _ in self._places(opening, closing))

    def _places(self, opening: str, closing: str) -> Iterator[None]:
        """Stop before each member, for the caller to read it."""
        self._expect(opening)
        while self._peek() != closing:
            yield None
            if self._peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _object(self, outer: dict[str, Any] | None = None) -> Iterator[Any]:
        """Yield an object, or the records that it holds. Within OTLP's levels, `outer` has the fields above it."""
        fields: dict[str, Any] = {}
        holds_records = False
        for key in self._members("{", "}"):
            self._expect(":")
            self._peek()
            self._fill(_CHUNK)
            if key in RECORD_KEYS and _RECORDS_FOLLOW.match(self._buffer, self._at):
                holds_records = True
                yield from self._members("[", "]")
            elif key == "spans" and outer is not None and self._peek() == "[":
                yield from (
                    {"resource": outer.get("resource"), "scopeSpans": [span]} for span in self._members("[", "]")
                )
            elif key in OTLP_LEVELS and _OTLP_FOLLOWS.match(self._buffer, self._at) and key not in (outer or {}):
                holds_records = True
                for _ in self._places("[", "]"):
                    yield from self._object((outer or {}) | fields | {key: None})
            else:
                fields[str(key)] = self._value()
        if not holds_records and outer is None:
            yield fields

    def _value(self) -> Any:
        self._peek()
        more = self._fill(_CHUNK)
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 10
                if not (more and unfinished):
                    raise self._broken(error.pos, _cause(error)) from None
                self._limits.require("characters", len(self._buffer) - self._at)
                more = self._fill(2 * (len(self._buffer) - self._at))
            except (RecursionError, ValueError):
                raise CitetraceError(_HUGE) from None
            else:
                self._at = end
                return value

    def _peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill(1):
                return ""
        self._at = found.start()
        return found[0]

    def _expect(self, sign: str) -> None:
        if self._peek() != sign:
            raise self._broken(self._at, f"expecting '{sign}'")
        self._at += 1

    def _fill(self, wanted: int) -> bool:
        """Buffer `wanted` characters ahead; return False if the file ends first."""
        ahead = len(self._buffer) - self._at
        if ahead >= wanted:
            return True
        self._lines_passed += self._buffer.count("\n", 0, self._at)
        parts = [self._buffer[self._at :]]
        while ahead < 2 * wanted and (line := next(self._lines, "")):
            parts.append(line)
            ahead += len(line)
        self._buffer, self._at = "".join(parts), 0
        return ahead >= wanted

    def _broken(self, at: int, cause: str) -> CitetraceError:
        line = self._lines_passed + self._buffer.count("\n", 0, at) + 1
        return CitetraceError(f"broken JSON at line {line}: {cause}")
