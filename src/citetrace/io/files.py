"""Read records from a file of any supported format, which is told from its content."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Generic

from citetrace.errors import CitetraceError
from citetrace.io.decoding import STANDARD_INPUT, Warn, decoded_lines, open_bytes
from citetrace.io.documents import SUFFIXES, TEXT_SUFFIXES, read_report
from citetrace.io.frames import expanded
from citetrace.io.json_rows import OTLP_LEVELS, RECORD_KEYS, document_rows, line_rows
from citetrace.io.kept import missing_message, still_missing, with_kept
from citetrace.io.records import DEFAULT_LIMITS, AnyRecord, Failure, Limits, Record, Row, fail, validate
from citetrace.io.shapes import OPTIONAL_ROLES, Layout, to_native
from citetrace.io.spans.exports import names_spans, spans_in
from citetrace.io.spans.traces import with_traces
from citetrace.io.tables import IsHeader, csv_rows, parquet_rows
from citetrace.io.workbooks import workbook_rows

_HOLDS_RECORDS = "|".join([*RECORD_KEYS, *OTLP_LEVELS])
_OPENS_A_DOCUMENT = re.compile(rf"""\s*(?:\[\s*(?:[{{"\]]|$)|\{{\s*(?:$|"(?:{_HOLDS_RECORDS})"\s*:\s*\[))""")
_JSON_LINES = (".jsonl", ".ndjson")
_WANTED = "an answer and its sources (name them with --field)"


@dataclass(frozen=True)
class Options:
    """How to read a file of records."""

    layout: Layout = field(default_factory=Layout)
    limits: Limits = DEFAULT_LIMITS
    warn: Warn = lambda _: None


@dataclass(frozen=True)
class Line(Generic[AnyRecord]):
    """A record, or its failure, with the data that it was read from."""

    data: Any  # in the native form, with the keys that a record ignores
    record: AnyRecord | Failure


def read_rows(
    path: Path, limits: Limits, warn: Warn, is_header: IsHeader, wanted: str, *, strict: bool = True
) -> Iterator[Row]:
    """Yield the rows of a JSON, JSON Lines, CSV, Excel or Parquet file.

    For a table, `is_header` finds the header and `wanted` names its columns in errors. `strict` rejects stray quotes,
    repeated columns and surplus cells.
    """
    row = None
    with open_bytes(path) as raw:
        try:
            if raw.peek(4).startswith(b"\xd0\xcf\x11\xe0"):
                raise CitetraceError("this is an old Office file, or has a password; save it as .xlsx without one")
            if raw.peek(4).startswith(b"PK\x03\x04"):
                rows = workbook_rows(raw, limits, lambda text: warn(f"{path}: {text}"), is_header, wanted, strict)
            elif raw.peek(4).startswith(b"PAR1"):
                rows = parquet_rows(raw)
            else:
                lines = decoded_lines(raw, path, limits.characters + 2, warn)
                rows = _text_rows(lines, _suffix(path), limits, is_header, wanted, strict)
            for row in rows:
                yield row
        except CitetraceError as error:
            raise CitetraceError(f"{path}: {error}") from None
    if row is None:
        raise CitetraceError(f"{path}: the file is empty of records")


def _text_rows(
    lines: Iterator[str], suffix: str, limits: Limits, is_header: IsHeader, wanted: str, strict: bool
) -> Iterator[Row]:
    blank: list[str] = []
    while (first := next(lines, "")).isspace() and len(blank) < 1000:
        blank.append(first)
    second = next(lines, "") if first.endswith("\n") else ""
    lines = chain(blank, filter(None, [first, second]), lines)
    is_object = first.lstrip().startswith("{")
    is_log = is_object and second.startswith("{") and second.rstrip().endswith("}")
    runs_on = is_object and suffix not in _JSON_LINES and not first.rstrip().endswith("}")
    if not is_log and (runs_on or _OPENS_A_DOCUMENT.match(first)):
        return expanded(document_rows(lines, limits), is_header)
    if is_object or not first or suffix in (*_JSON_LINES, ".json"):
        return expanded(line_rows(lines, limits), is_header)
    return csv_rows(lines, limits, is_header, wanted, strict)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_lines(path: Path, shape: type[AnyRecord], options: Options | None = None) -> Iterator[Line[AnyRecord]]:
    """Yield each record with its data. An unreadable one gives a `Failure`; one with no id is named by its place."""
    options = options or Options()
    return (line_of(row, shape, options.layout) for row in _record_rows(path, options))


def _record_rows(path: Path, options: Options) -> Iterator[Row]:
    layout, is_text = options.layout, _suffix(path) in TEXT_SUFFIXES
    if _suffix(path) in SUFFIXES and not (layout.library or is_text):
        raise CitetraceError(f"{path}: to check a report, give its --sources")
    if layout.library and _suffix(path) in SUFFIXES:
        answer = read_report(path, options.limits, options.warn)
        yield Row(path.name, {layout.names("answer")[0]: answer})
    else:
        hint = "; for one answer in a text file, give its --sources" * is_text
        row, wanted = None, _WANTED + hint
        rows = read_rows(
            path, options.limits, options.warn, lambda one: layout.is_header(one) or names_spans(one), wanted
        )
        for row in with_traces(rows, layout, lambda text: options.warn(f"{path}: {text}")):
            yield row
        if row is None:
            raise CitetraceError(f"{path}: no trace has an answer to check")


def line_of(row: Row, shape: type[AnyRecord], layout: Layout) -> Line[AnyRecord]:
    """Convert and validate one row."""
    data = kept = row.data
    try:
        if row.error:
            raise CitetraceError(row.error)
        data = to_native(row.data, layout)
        if isinstance(data, dict) and data.get("id") is None:
            data["id"] = row.place
        kept = row.data if is_failure(row.data) else _with_other_keys(data, row.data)
        return Line(kept, validate(data, shape))
    except CitetraceError as error:
        return Line(kept, fail(data, f"{row.place}: {error}"))


def _with_other_keys(native: Any, original: Any) -> Any:
    """Keep the keys that a record ignores, such as a source's URL, for commands that write records back."""
    if native is original or not isinstance(original, dict):
        return native
    given, read = original.get("sources"), native.get("sources")
    if isinstance(given, list) and isinstance(read, list) and given is not read and len(given) == len(read):
        sources = [(old if isinstance(old, dict) else {}) | new for old, new in zip(given, read, strict=True)]
        native = native | {"sources": sources}
    others = {key: old for key, old in original.items() if key != "citations" or "attributions" not in native}
    return others | native | {key: original[key] for key in OPTIONAL_ROLES if key in original}


def read_records(path: Path, shape: type[AnyRecord], options: Options | None = None) -> Iterator[AnyRecord | Failure]:
    """Yield each record, or a `Failure` in its place."""
    return (line.record for line in read_lines(path, shape, options))


def read_keeping(path: Path, keys: Sequence[str], options: Options) -> Iterator[Record | Failure]:
    """Yield each record or failure with its own values under `keys`.

    A key that no record has is refused before the first is given. A pipe can be read only once, so `require_kept`
    must be asked at its end.
    """
    if not keys:
        yield from read_records(path, Record, options)
        return

    def read(how: Options) -> Iterator[tuple[Any, Record | Failure]]:
        for row in _record_rows(path, how):
            yield row.data, with_kept(line_of(row, Record, how.layout).record, row.data, keys, how.layout)

    if path != STANDARD_INPUT and path.is_file():
        missing, example = keys, None
        for data, record in read(replace(options, warn=lambda _: None)):
            example = data if example is None else example
            if not (missing := still_missing(missing, record)):
                break
        require_kept(path, missing, example)
    yield from (record for _, record in read(options))


def require_kept(path: Path, missing: Sequence[str], example: Any = None) -> None:
    """Refuse the keys that no record of a file has."""
    if missing:
        raise CitetraceError(f"{path}: {missing_message(missing[0], example)}")


def to_line(data: Any) -> str:
    """Serialise as one line of JSON. Bytes that were not valid text are kept as escapes."""
    return json.dumps(data, ensure_ascii=False, default=str).encode(errors="backslashreplace").decode()


def read_all_lines(path: Path, shape: type[AnyRecord], options: Options | None = None) -> list[Line[AnyRecord]]:
    """Read the whole file or raise. Only a failure that an earlier command wrote into the file is let through."""
    lines = list(read_lines(path, shape, options))
    for line in lines:
        if isinstance(line.record, Failure) and not is_failure(line.data):
            raise CitetraceError(f"{path}: {line.record.error}")
    return lines


def is_failure(data: Any) -> bool:
    """Tell a failure that an earlier command wrote in a record's place."""
    return isinstance(data, dict) and data.keys() == {"id", "error"}


def read_all(path: Path, shape: type[AnyRecord], options: Options | None = None) -> list[AnyRecord]:
    """Read all records or raise, skipping the failures that an earlier command wrote into the file."""
    return [line.record for line in read_all_lines(path, shape, options) if not isinstance(line.record, Failure)]


def count_records(path: Path) -> int | None:
    """Count a JSON Lines file's records for a progress bar. Return None for other formats, traces and pipes."""
    if path == STANDARD_INPUT or not path.is_file() or _suffix(path) not in _JSON_LINES:
        return None
    with open_bytes(path) as raw, suppress(ValueError, RecursionError):
        if spans_in(json.loads(raw.readline(DEFAULT_LIMITS.characters)), Layout()):
            return None
    with open_bytes(path) as raw:
        return sum(bool(line.strip(b"\0 \t\r\n")) for line in raw)


def read_column(path: Path, column: str, warn: Warn, *, strict: bool = True) -> Iterator[tuple[str, str, str]]:
    """Yield the place, key and value of each row of a sheet in which people have filled in `column`."""

    def is_header(names: Sequence[str]) -> bool:
        return {"key", column} <= {name.strip().casefold() for name in names}

    for row in read_rows(path, DEFAULT_LIMITS, warn, is_header, f"key and {column}", strict=strict):
        if row.error or not isinstance(row.data, dict):
            raise CitetraceError(f"{path}: {row.place}: {row.error or f'expected a key and a {column}'}")
        cells = {name.casefold(): str(cell).strip() for name, cell in row.data.items() if cell is not None}
        if cells.get(column) and not is_header([cells.get("key", ""), cells[column]]):
            yield f"{path}: {row.place}", cells.get("key", ""), cells[column]
