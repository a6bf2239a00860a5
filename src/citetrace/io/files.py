"""Records from a file of any kind, one at a time. The kind is told from the content."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Generic

from citetrace.errors import CitetraceError
from citetrace.io.decoding import STANDARD_INPUT, DecodedFile, Warn, open_bytes, read_text
from citetrace.io.folder import TEXT_SUFFIXES
from citetrace.io.json_rows import HOLDERS, document_rows, line_rows
from citetrace.io.records import AnyRecord, AuthoredRecord, Failure, Limits, Row, fail, validate_or_fail
from citetrace.io.shapes import ROLES, Layout, to_native
from citetrace.io.tables import parquet_rows, table_rows

_OPENS_A_DOCUMENT = re.compile(rf"""\s*(?:\[\s*(?:[{{"\]]|$)|\{{\s*$|\{{\s*"(?:{"|".join(HOLDERS)})"\s*:\s*\[)""")

_WANTED = "an answer and its sources (name them with --field)"


@dataclass(frozen=True)
class Options:
    layout: Layout = field(default_factory=Layout)
    limits: Limits = field(default_factory=Limits)
    warn: Warn = lambda _: None


@dataclass(frozen=True)
class Line(Generic[AnyRecord]):
    data: Any  # in the native form, with the keys that a record ignores
    record: AnyRecord | Failure


def read_rows(
    path: Path, limits: Limits, warn: Warn, is_header: Callable[[Sequence[str]], bool], wanted: str
) -> Iterator[Row]:
    empty = True
    with open_bytes(path) as raw:
        try:
            if raw.peek(4).startswith(b"PK\x03\x04"):
                raise CitetraceError("this is a zip file or a workbook; save it as CSV")
            if raw.peek(4).startswith(b"PAR1"):
                rows = parquet_rows(raw)
            else:
                rows = _text_rows(DecodedFile(raw, path, warn), _suffix(path), limits, is_header, wanted)
            for row in rows:
                empty = False
                yield row
        except CitetraceError as error:
            raise CitetraceError(f"{path}: {error}") from None
    if empty:
        raise CitetraceError(f"{path}: the file is empty of records")


def _text_rows(
    text: DecodedFile, suffix: str, limits: Limits, is_header: Callable[[Sequence[str]], bool], wanted: str
) -> Iterator[Row]:
    lines: list[str] = []
    while (line := text.line(limits.characters + 2)) and line.isspace() and len(lines) < 1000:
        lines.append(line)
    second = text.line(limits.characters + 2) if line.endswith("\n") else ""
    text.put_back([*lines, *filter(None, [line, second])])
    by_line = suffix in (".jsonl", ".ndjson")
    opens_an_object = line.lstrip().startswith("{")
    if opens_an_object and second.startswith("{") and second.rstrip().endswith("}"):
        return _expanded(line_rows(text, limits))
    if _OPENS_A_DOCUMENT.match(line) or (opens_an_object and not by_line and not line.rstrip().endswith("}")):
        return _expanded(document_rows(text, limits))
    if by_line or not line or line.lstrip().startswith("{") or suffix == ".json":
        return _expanded(line_rows(text, limits))
    return table_rows(text, limits, is_header, wanted)


def _expanded(rows: Iterator[Row]) -> Iterator[Row]:
    """One object may hold all the records: in a list, or by column as pandas and `datasets` write them."""
    for row in rows:
        data = row.data if isinstance(row.data, dict) else {}
        if any(type(data.get(name)) is str for name in ROLES["answer"]):
            yield row
            continue
        held = next((value for key in HOLDERS if isinstance(value := data.get(key), list)), None)
        columns = [list(value.values()) if isinstance(value, dict) else value for value in data.values()]
        by_column = len(columns) > 1 and all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns)
        if by_column and any(column and all(isinstance(cell, str) for cell in column) for column in columns):
            held = [dict(zip(data, cells, strict=True)) for cells in zip(*columns, strict=True)]
            held = held if all(type(one.get("answer", one.get("response"))) is str for one in held) else None
        yield from (Row(f"record {n}", one) for n, one in enumerate(held, start=1)) if held else [row]


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_lines(path: Path, shape: type[AnyRecord], options: Options | None = None) -> Iterator[Line[AnyRecord]]:
    """A record that cannot be read gives a `Failure` in its place. One without an id is named by its place."""
    options = options or Options()
    layout = options.layout
    if layout.library and _suffix(path) in TEXT_SUFFIXES:
        answer = read_text(path, options.limits.characters, options.warn)
        rows: Iterator[Row] = iter([Row(path.name, {layout.names("answer")[0]: answer})])
    else:
        hint = "; for one answer in a text file, give its --sources" * (_suffix(path) in TEXT_SUFFIXES)
        rows = read_rows(path, options.limits, options.warn, layout.is_header, _WANTED + hint)
    for row in rows:
        try:
            if row.error:
                raise CitetraceError(row.error)
            data = to_native(row.data, layout)
        except CitetraceError as error:
            yield Line(row.data, fail(row.data, f"{row.place}: {error}"))
            continue
        if isinstance(data, dict) and data.get("id") is None:
            data["id"] = row.place
        yield Line(
            row.data if _is_noted_failure(row.data) else _with_the_rest(data, row.data),
            validate_or_fail(data, shape, row.place),
        )


def _with_the_rest(native: Any, original: Any) -> Any:
    """Commands that write records back keep every key, and a source's other fields, such as its address."""
    if native is original or not isinstance(original, dict):
        return native
    given, read = original.get("sources"), native.get("sources")
    if isinstance(given, list) and isinstance(read, list) and len(given) == len(read):
        native = native | {
            "sources": [(a if isinstance(a, dict) else {}) | b for a, b in zip(given, read, strict=True)]
        }
    return {
        key: value for key, value in original.items() if key != "citations" or "attributions" not in native
    } | native


def read_records(path: Path, shape: type[AnyRecord], options: Options | None = None) -> Iterator[AnyRecord | Failure]:
    return (line.record for line in read_lines(path, shape, options))


def to_line(data: Any) -> str:
    """Bytes that were not valid text, in keys that nothing reads, are kept as escapes."""
    return json.dumps(data, ensure_ascii=False, default=str).encode(errors="backslashreplace").decode()


def read_all_lines(path: Path, shape: type[AnyRecord], options: Options | None = None) -> list[Line[AnyRecord]]:
    """For work that must not go ahead on part of a file. Only an earlier command's note of a failure may stand."""
    lines = list(read_lines(path, shape, options))
    for line in lines:
        if isinstance(line.record, Failure) and not _is_noted_failure(line.data):
            raise CitetraceError(f"{path}: {line.record.error}")
    return lines


def _is_noted_failure(data: Any) -> bool:
    return isinstance(data, dict) and len(data) == 2 and data.keys() == Failure.model_fields.keys()


def read_all(path: Path, shape: type[AnyRecord], options: Options | None = None) -> list[AnyRecord]:
    return [line.record for line in read_all_lines(path, shape, options) if not isinstance(line.record, Failure)]


def find_record(path: Path, record_id: str | None, options: Options) -> AuthoredRecord:
    """Without an id, the file must hold just one."""
    found = list(islice((r for r in read_records(path, AuthoredRecord, options) if record_id in (None, r.id)), 2))
    if not found:
        raise CitetraceError(f"{path}: no readable record has the id {record_id!r}")
    if len(found) > 1:
        cause = "choose one with --id" if record_id is None else f"they share the id {record_id!r}"
        raise CitetraceError(f"{path}: there are several records; {cause}")
    if isinstance(found[0], Failure):
        raise CitetraceError(f"{path}: {found[0].error}")
    return found[0]


def count_records(path: Path) -> int | None:
    """For a progress bar. None unless it is JSON Lines in a file, which can be counted quickly and read again."""
    if path == STANDARD_INPUT or not path.is_file() or _suffix(path) not in (".jsonl", ".ndjson"):
        return None
    with open_bytes(path) as raw:
        return sum(bool(line.strip(b"\0 \t\r\n")) for line in raw)
