"""Records in JSON Lines, one at a time."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Generic

from citetrace.errors import CitetraceError
from citetrace.records import AnyRecord, Failure, Record, validate_or_fail


@dataclass(frozen=True)
class Line(Generic[AnyRecord]):
    data: Any  # as it stood in the file, with the keys that a record ignores
    record: AnyRecord | Failure


def read_lines(path: Path, shape: type[AnyRecord]) -> Iterator[Line[AnyRecord]]:
    """A line that cannot be read gives a `Failure` in its place. A record without an id is named by its line."""
    for number, line in _lines(path):
        try:
            data = json.loads(line)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
            yield Line(None, Failure(id=None, error=f"line {number}: broken JSON at column {error.colno}: {cause}"))
        except (RecursionError, ValueError):
            yield Line(
                None, Failure(id=None, error=f"line {number}: the JSON is nested too deeply or has a huge number")
            )
        else:
            if isinstance(data, dict) and data.get("id") is None:
                data["id"] = f"line {number}"
            yield Line(data, validate_or_fail(data, shape, f"line {number}"))


def read_records(path: Path, shape: type[AnyRecord]) -> Iterator[AnyRecord | Failure]:
    return (line.record for line in read_lines(path, shape))


def to_line(data: Any) -> str:
    """Bytes that were not valid text, in keys that nothing reads, are kept as escapes."""
    return json.dumps(data, ensure_ascii=False).encode(errors="backslashreplace").decode()


def read_all_lines(path: Path, shape: type[AnyRecord]) -> list[Line[AnyRecord]]:
    """For work that must not go ahead on part of a file. Only an earlier command's note of a failure may stand."""
    lines = list(read_lines(path, shape))
    for line in lines:
        noted = isinstance(line.data, dict) and line.data.keys() == Failure.model_fields.keys()
        if isinstance(line.record, Failure) and not noted:
            raise CitetraceError(f"{path}: {line.record.error}")
    return lines


def read_all(path: Path, shape: type[AnyRecord]) -> list[AnyRecord]:
    return [line.record for line in read_all_lines(path, shape) if not isinstance(line.record, Failure)]


def find_record(path: Path, record_id: str | None) -> Record:
    """Without an id, the file must hold just one."""
    found = list(islice((r for r in read_records(path, Record) if record_id in (None, r.id)), 2))
    if not found:
        raise CitetraceError(f"{path}: no readable record has the id {record_id!r}")
    if len(found) > 1:
        cause = "choose one with --id" if record_id is None else f"they share the id {record_id!r}"
        raise CitetraceError(f"{path}: there are several records; {cause}")
    if isinstance(found[0], Failure):
        raise CitetraceError(f"{path}: {found[0].error}")
    return found[0]


def count_records(path: Path) -> int | None:
    """None for a pipe, which can be read only once."""
    return sum(1 for _ in _lines(path)) if path.is_file() else None


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    empty = True
    try:
        with path.open("rb") as raw:
            # Bad bytes survive decoding, so that they fail their own record and no other.
            text = io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="surrogateescape")
            for number, line in enumerate(text, start=1):
                if empty and line.strip() in ("[", "{"):
                    raise CitetraceError(f"{path}: this is indented JSON; write JSON Lines, one record on each line")
                if line.strip():
                    empty = False
                    yield number, line.rstrip("\n")
    except OSError as error:
        raise CitetraceError(f"{path}: {(error.strerror or 'cannot be read').lower()}") from None
    except UnicodeError:
        raise CitetraceError(f"{path}: not a text file") from None
    if empty:
        raise CitetraceError(f"{path}: the file is empty")
