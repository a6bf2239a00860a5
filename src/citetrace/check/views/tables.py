"""Write results as CSV for spreadsheets, and as Parquet."""

import csv
import types
import typing
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from pydantic import BaseModel

from citetrace.check.result import Checked, Citation, Claim, Result
from citetrace.errors import require
from citetrace.io.records import Failure, Record
from citetrace.io.tables import write_rows

_COLUMNS = ["id", "kind", "source", "verdict", "risk", "reason", "better_source"]
_COLUMNS += ["claim", "unsupported", "evidence", "fault", "decided_by", "file", "page"]
_ROWS_AT_ONCE = 1000


def write_csv(checked: Iterable[Checked], stream: TextIO, delimiter: str = ",") -> None:
    """Write a row for each citation, checked claim, skipped text, warning and failed record."""
    write_rows(stream, [_COLUMNS], delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    for record, outcome in checked:
        rows = (map((row | {"id": outcome.id}).get, _COLUMNS) for row in _rows(record, outcome))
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


def _row(record: Record, judged: Citation | Claim, **cells: str | None) -> dict[str, Any]:
    shared = judged.model_dump(include={"verdict", "risk", "reason", "better_source", "decided_by"})
    evidence = judged.evidence
    place = {"evidence": evidence.quote(record), "file": evidence.file, "page": evidence.page} if evidence else {}
    return shared | cells | place


def write_parquet(checked: Iterable[Checked], path: Path) -> None:
    """Write a row for each record, with the fields of the JSON form and `error`."""
    arrow, parquet = (require(name, "Parquet", extra="parquet") for name in ("pyarrow", "pyarrow.parquet"))
    schema = arrow.schema([*_arrow_type(Result, arrow), ("error", arrow.string())])
    rows = (outcome.model_dump() for _, outcome in checked)
    with parquet.ParquetWriter(path, schema) as writer:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            writer.write_table(arrow.Table.from_pylist(batch, schema))


def _arrow_type(hint: Any, arrow: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return _arrow_type(arguments[0], arrow)
    if origin is typing.Literal:
        return _arrow_type(type(arguments[0]), arrow)
    if origin in (list, dict):
        return (arrow.list_ if origin is list else arrow.map_)(*(_arrow_type(inner, arrow) for inner in arguments))
    if issubclass(hint, BaseModel):
        return arrow.struct([(name, _arrow_type(one.annotation, arrow)) for name, one in hint.model_fields.items()])
    return {str: arrow.string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}[hint]
