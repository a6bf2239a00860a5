"""JSON Lines and JSON documents, one record at a time."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.decoding import DecodedFile
from citetrace.io.records import Limits, Row

# Keys under which a document may hold its records.
HOLDERS = ("data", "records", "samples", "rows", "examples", "test_cases", "testCases")

_CHUNK = 1 << 16
_NOT_SPACE = re.compile(r"\S")
_RECORDS_FOLLOW = re.compile(r"\s*\[\s*\{")
_HUGE = "the JSON is nested too deeply or has a huge number"


def line_rows(text: DecodedFile, limits: Limits) -> Iterator[Row]:
    for number in count(1):
        if not (line := text.line(limits.characters + 2)):
            return
        if line.isspace():
            continue
        place = f"line {number}"
        try:
            if len(line) > limits.characters + 1:
                while (rest := line) and not rest.endswith("\n"):
                    line = text.line(_CHUNK)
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


def document_rows(text: DecodedFile, limits: Limits) -> Iterator[Row]:
    """An array of records, an object that holds one, or objects one after another. Broken JSON ends the reading."""
    number = 0
    try:
        for number, data in enumerate(_Document(text, limits).records(), start=1):
            try:
                limits.require("nesting", depth(data))
                yield Row(f"record {number}", data)
            except CitetraceError as error:
                yield Row(f"record {number}", error=str(error))
    except CitetraceError as error:
        yield Row(f"record {number + 1}", error=f"{error}; the rest of the file was not read")


def depth(data: Any) -> int:
    deepest, level = 0, [data]
    while level := [value for value in level if isinstance(value, dict | list | tuple)]:
        deepest += 1
        level = [inner for value in level for inner in (value.values() if isinstance(value, dict) else value)]
    return deepest


def _cause(error: json.JSONDecodeError) -> str:
    return error.msg.removesuffix(" at").removesuffix(" starting").lower()


class _Document:
    """Holds no more of the file than the value that is being read."""

    def __init__(self, text: DecodedFile, limits: Limits) -> None:
        self._text, self._limits = text, limits
        self._buffer, self._at, self._lines_passed = "", 0, 0
        self._decoder = json.JSONDecoder()

    def records(self) -> Iterator[Any]:
        while opening := self._peek():
            yield from self._array() if opening == "[" else self._object()

    def _array(self) -> Iterator[Any]:
        self._expect("[")
        while self._peek() != "]":
            yield self._value()
            if self._peek() != "]":
                self._expect(",")
        self._expect("]")

    def _object(self) -> Iterator[Any]:
        self._expect("{")
        fields, holds_records = {}, False
        while self._peek() != "}":
            key = self._value()
            self._expect(":")
            if key in HOLDERS and self._peek() and self._records_follow():
                holds_records = True
                yield from self._array()
            else:
                fields[str(key)] = self._value()
            if self._peek() != "}":
                self._expect(",")
        self._expect("}")
        if not holds_records:
            yield fields

    def _records_follow(self) -> bool:
        self._fill(_CHUNK)
        return bool(_RECORDS_FOLLOW.match(self._buffer, self._at))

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
        """False if the file ends first."""
        ahead = len(self._buffer) - self._at
        if ahead >= wanted:
            return True
        self._lines_passed += self._buffer.count("\n", 0, self._at)
        parts = [self._buffer[self._at :]]
        while ahead < 2 * wanted and (line := self._text.line(_CHUNK)):
            parts.append(line)
            ahead += len(line)
        self._buffer, self._at = "".join(parts), 0
        return ahead >= wanted

    def _broken(self, at: int, cause: str) -> CitetraceError:
        line = self._lines_passed + self._buffer.count("\n", 0, at) + 1
        return CitetraceError(f"broken JSON at line {line}: {cause}")
