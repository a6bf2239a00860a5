"""Read a pandas or Polars DataFrame as records. Neither library is imported unless its frame is given."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError, require
from citetrace.io.fields import get
from citetrace.io.records import Row
from citetrace.io.shapes import ROLES, Layout
from citetrace.io.spans.traces import with_traces
from citetrace.io.tables import column_names


def records_in(records: Any) -> Iterable[Any]:
    """Give the rows of a DataFrame or of any other iterable. Spans among them become records, which come last."""
    rows = (Row("", record) for record in _rows(records))
    return (row.data for row in with_traces(rows, Layout(), warnings.warn))


def _rows(records: Any) -> Iterable[Any]:
    kind = type(records)
    if hasattr(kind, "itertuples"):
        return _pandas_rows(records, column_names([_label(name, ".") for name in records.columns], strict=True))
    if hasattr(kind, "iter_rows") and hasattr(kind, "columns"):
        return map(_plain, records.iter_rows(named=True))
    if kind.__name__ == "LazyFrame":
        raise CitetraceError("give a DataFrame, not a LazyFrame; call its collect()")
    if isinstance(records, str | Path | Mapping) or not (isinstance(records, Iterable) or hasattr(kind, "__getitem__")):
        raise CitetraceError(f"give an iterable of records, not a {kind.__name__}")
    return records  # type: ignore[no-any-return]


def _pandas_rows(frame: Any, names: list[str]) -> Iterator[dict[str, Any]]:
    """A named index is read as a column. A row without an id is named by its index."""
    pandas = require("pandas", "A DataFrame", extra="pandas")
    levels, gaps = frame.index.names, (pandas.NA, pandas.NaT)
    for index, *cells in frame.itertuples(name=None):
        labels = zip(levels, index if len(levels) > 1 else [index], strict=True)
        named = {str(level): label for level, label in labels if level is not None}
        row = _plain(named | dict(zip(names, cells, strict=True)), gaps)
        yield row if get(row, *ROLES["id"]) is not None else row | {"id": _label(index, "/")}


def _label(label: Any, between: str) -> str:
    return between.join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _plain(cell: Any, gaps: tuple[Any, ...] = ()) -> Any:
    """Turn arrays into lists, and each kind of gap into None. Other objects, such as documents, stay."""
    if callable(getattr(cell, "tolist", None)):
        cell = cell.tolist()
    if isinstance(cell, dict):
        return {name: _plain(inner, gaps) for name, inner in cell.items()}
    if isinstance(cell, list):
        return [_plain(inner, gaps) for inner in cell]
    return None if any(cell is gap for gap in gaps) or (isinstance(cell, float) and cell != cell) else cell
