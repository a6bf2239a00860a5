"""Write results as CSV for spreadsheets, and as Parquet."""

import csv
import json
import tempfile
import types
import typing
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic import BaseModel, JsonValue

from citetrace.check.result import Checked, Citation, Claim, Result
from citetrace.errors import require
from citetrace.io.records import Failure, Record
from citetrace.io.tables import write_rows

_COLUMNS = ["id", "kind", "source", "verdict", "risk", "reason", "better_source"]
_COLUMNS += ["claim", "unsupported", "evidence", "fault", "decided_by", "file", "page", "cause"]
_ROWS_AT_ONCE = 1000
_EXACT_IN_A_FLOAT = 2**53


@dataclass(frozen=True)
class Kept:
    """What results carry of their records. A table must know it before its first row."""

    keys: Sequence[str] = ()
    text: bool = False


def write_csv(checked: Iterable[Checked], stream: TextIO, kept: Kept, delimiter: str = ",") -> None:
    """Write a row for each citation, checked claim, skipped text, warning, failed record and kept source."""
    columns = [*_COLUMNS, *(f"meta.{key}" for key in kept.keys), *["question", "answer"] * kept.text]
    write_rows(stream, [columns], delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    for record, outcome in checked:
        shared = {name: getattr(outcome, name, None) for name in ("id", "question", "answer")}
        for key, value in (outcome.meta or {}).items():
            shared[f"meta.{key}"] = _as_text(value) if isinstance(value, bool | list | dict) else value
        rows = (map((row | shared).get, columns) for row in _rows(record, outcome))
        write_rows(stream, rows, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        stream.flush()


def _rows(record: Record | Failure, outcome: Result | Failure) -> Iterator[dict[str, Any]]:
    if isinstance(outcome, Failure):
        yield {"kind": "error", "verdict": "unchecked", "reason": outcome.error}
        return
    assert isinstance(record, Record)
    for citation in outcome.citations:
        span = citation.marker if citation.claim is None else outcome.claims[citation.claim]
        claim = span.of(record.answer) if span else None
        yield _row(record, citation, kind="citation", source=citation.source, claim=claim)
    for one in outcome.claims:
        if one.verdict:
            words = " | ".join(span.of(record.answer) for span in one.unsupported or ())
            yield _row(record, one, kind="claim", claim=one.of(record.answer), unsupported=words, fault=one.kind)
    for skipped in outcome.skipped or ():
        yield {"kind": "skipped", "reason": skipped.reason, "claim": skipped.of(record.answer)}
    yield from ({"kind": "warning", "reason": warning} for warning in outcome.warnings)
    for source in outcome.sources or ():
        yield {"kind": "source", "source": source.id, "evidence": source.text, "file": source.file, "page": source.page}


def _row(record: Record, judged: Citation | Claim, **cells: str | None) -> dict[str, Any]:
    shared = judged.model_dump(include={"verdict", "risk", "reason", "better_source", "decided_by", "cause"})
    evidence = judged.evidence
    place = {"evidence": evidence.quote(record), "file": evidence.file, "page": evidence.page} if evidence else {}
    return shared | cells | place


def write_parquet(checked: Iterable[Checked], path: Path, kept: Kept) -> None:
    """Write a row for each record, with the fields of the JSON form and `error`."""
    arrow, parquet = (require(name, "Parquet", extra="parquet") for name in ("pyarrow", "pyarrow.parquet"))
    with _typed((outcome.model_dump() for _, outcome in checked), kept.keys, path.parent) as (rows, kinds):
        meta = arrow.struct([(key, _arrow_type(kind, arrow)) for key, kind in kinds.items()]) if kinds else arrow.null()
        hints = {name: one.annotation for name, one in Result.model_fields.items()} | {"error": str}
        schema = arrow.schema([(name, meta if name == "meta" else _arrow_type(hints[name], arrow)) for name in hints])
        with parquet.ParquetWriter(path, schema) as writer:
            while batch := list(islice(rows, _ROWS_AT_ONCE)):
                writer.write_table(arrow.Table.from_pylist(batch, schema))


@contextmanager
def _typed(
    rows: Iterator[dict[str, Any]], keys: Sequence[str], folder: Path
) -> Iterator[tuple[Iterator[dict[str, Any]], dict[str, type]]]:
    """Find the one type of each kept key, while the rows wait on disk. Values of several types become text."""
    if not keys:
        yield rows, {}
        return
    seen: dict[str, set[type]] = {key: set() for key in keys}
    with tempfile.TemporaryFile("w+", dir=folder) as waiting:
        for row in rows:
            print(json.dumps(row), file=waiting)
            for key, value in (row.get("meta") or {}).items():
                if value is not None:
                    seen[key].add(str if type(value) is int and abs(value) > _EXACT_IN_A_FLOAT else type(value))
        kinds = {key: _shared_type(found) for key, found in seen.items()}

        def converted(row: dict[str, Any]) -> dict[str, Any]:
            meta = row.get("meta") or {}
            return row | {"meta": {key: _as_text(one) if kinds[key] is str else one for key, one in meta.items()}}

        waiting.seek(0)
        yield (converted(json.loads(line)) for line in waiting), kinds


def _shared_type(found: set[type]) -> type:
    return float if found == {int, float} else next((kind for kind in (bool, int, float) if found == {kind}), str)


def _as_text(value: JsonValue) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _arrow_type(hint: Any, arrow: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        return _arrow_type(arguments[0], arrow)
    if origin is typing.Literal:
        return _arrow_type(type(arguments[0]), arrow)
    if origin in (list, tuple):
        return arrow.list_(_arrow_type(arguments[0], arrow))
    if origin is dict:
        return arrow.map_(*(_arrow_type(inner, arrow) for inner in arguments))
    if issubclass(hint, BaseModel):
        return arrow.struct([(name, _arrow_type(one.annotation, arrow)) for name, one in hint.model_fields.items()])
    return {str: arrow.string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}[hint]
