"""Unpack a JSON object that holds all the records: in a list, or as pandas and `datasets` write a table."""

from collections.abc import Iterator
from typing import Any

from citetrace.io.json_rows import RECORD_KEYS
from citetrace.io.records import Row
from citetrace.io.tables import IsHeader


def expanded(rows: Iterator[Row], is_header: IsHeader) -> Iterator[Row]:
    """Replace each row that holds records with those records."""
    for row in rows:
        records = _records(row.data, is_header) if isinstance(row.data, dict) and row.data else None
        yield from (Row(f"record {n}", one) for n, one in enumerate(records, start=1)) if records else [row]


def _records(data: dict[str, Any], is_header: IsHeader) -> list[Any] | None:
    values = list(data.values())
    if all(isinstance(value, dict) for value in values):
        return _indexed(data, is_header)
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values) and _is_table(data, is_header):
        return [dict(zip(data, cells, strict=True)) for cells in zip(*values, strict=True)]
    listed = next((value for key in RECORD_KEYS if isinstance(value := data.get(key), list)), None)
    if not listed or any(isinstance(value, str) and _is_main(name, is_header) for name, value in data.items()):
        return None
    names = data.get("columns")  # orient="split"
    if isinstance(names, list) and all(isinstance(one, list) and len(one) == len(names) for one in listed):
        return [dict(zip(map(str, names), one, strict=True)) for one in listed]
    return listed


def _indexed(data: dict[str, dict[str, Any]], is_header: IsHeader) -> list[Any] | None:
    """Read cells by column and then by index, which is pandas' default, or the other way round."""
    inner = list(dict.fromkeys(key for cells in data.values() for key in cells))
    is_even = len(data) > 1 and all(len(cells) == len(inner) for cells in data.values())
    if is_header(inner) and not is_header(list(data)) and (is_even or all(map(str.isdecimal, data))):
        return [{"id": index} | record for index, record in data.items()]
    columns = {name: list(cells.values()) for name, cells in data.items()}
    is_numbered = len(data) > 1 and all(map(str.isdecimal, inner)) and any(map(_is_text, columns.values()))
    if not is_numbered and not (is_even and _is_table(columns, is_header)):
        return None
    records: dict[str, dict[str, Any]] = {index: {} for index in inner}
    for name, cells in data.items():
        for index, cell in cells.items():
            records[index][name] = cell
    return list(records.values())


def _is_table(columns: dict[str, list[Any]], is_header: IsHeader) -> bool:
    """One record may have lists of one length too, but its answer is then no list of texts."""
    main = [column for name, column in columns.items() if _is_main(name, is_header)]
    return is_header(list(columns)) and len(columns) > 1 and any(map(_is_text, main or columns.values()))


def _is_main(name: str, is_header: IsHeader) -> bool:
    """Tell the column that makes a header with any other: a log's answer, or a corpus's text."""
    return is_header([name, ""])


def _is_text(column: list[Any]) -> bool:
    filled = [cell for cell in column if cell is not None and cell == cell]  # NaN is a gap too
    return bool(filled) and all(isinstance(cell, str) for cell in filled)
