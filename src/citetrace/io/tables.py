"""Read and write CSV, and read Parquet, one row at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any, TextIO

from citetrace.errors import CitetraceError, require
from citetrace.io.records import Limits, Row

IsHeader = Callable[[Sequence[str]], bool]

_DELIMITERS = ",;\t|"
LINES_BEFORE_HEADER = 30
_PARQUET_ROWS_AT_ONCE = 256

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def csv_rows(lines: Iterator[str], limits: Limits, is_header: IsHeader, wanted: str, strict: bool) -> Iterator[Row]:
    """Parse CSV from its header on, with the delimiter that the header uses. `read_rows` explains the arguments."""
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.characters, 2**31 - 1)))
    above, delimiter, header = _find_header(lines, is_header, wanted)
    names = column_names(header, strict)
    consumed: list[str] = []
    read_again: list[str] = []

    def next_line() -> str:
        consumed.append(read_again.pop() if read_again else next(lines, ""))
        return consumed[-1]

    def next_cells() -> list[str]:
        reader = csv.reader(iter(next_line, ""), delimiter=delimiter, strict=strict, skipinitialspace=True)
        try:
            cells = next(reader)
            if delimiter != "\t" or not _is_unquoted(consumed, cells, len(names)):
                return cells
        except csv.Error:
            if delimiter != "\t" or not _is_unquoted(consumed, None, len(names)):
                raise
        read_again.extend(filter(None, reversed(consumed[1:])))
        return consumed[0].rstrip("\r\n").split("\t")

    for number in count(above + 1):
        place = f"row {number}"
        consumed.clear()
        try:
            cells = next_cells()
            limits.require("characters", sum(map(len, cells)))
        except StopIteration:
            return
        except csv.Error as error:  # a stray quote may have swallowed the rows after it
            read_again += filter(None, reversed(consumed[1:]))
            yield Row(place, error=f"broken CSV: {error}")
        except CitetraceError as error:
            yield Row(place, error=str(error))
        else:
            if strict and any(cell.strip() for cell in cells[len(names) :]):
                yield Row(place, error=f"{len(cells)} cells under {len(names)} columns; is a {delimiter!r} not quoted?")
            elif cells != header and any(cell.strip() for cell in cells):
                yield Row(place, {key: cell for key, cell in zip(names, cells, strict=False) if key and cell.strip()})


def _is_unquoted(lines: list[str], cells: list[str] | None, columns: int) -> bool:
    """Tell whether a row's quotes are plain text, as in most TSV. `cells` are what `lines` give if they are not."""
    filled = [line.count("\t") + 1 == columns for line in lines if line]
    return filled[0] and (cells is None or len(cells) != columns or (len(filled) > 1 and all(filled)))


def column_names(header: Sequence[str], strict: bool) -> list[str]:
    """Trim a header's cells. If `strict`, refuse two that are the same."""
    names = [name.strip() for name in header]
    # Phoenix's DataFrame has its spans' ids both as its index and as a column.
    folded = Counter(name.casefold() for name in names if name != "context.span_id")
    if strict and (twice := [name for name in names if name and folded[name.casefold()] > 1]):
        raise CitetraceError(f"two columns are named {twice[0]!r}")
    return names


def _find_header(lines: Iterator[str], is_header: IsHeader, wanted: str) -> tuple[int, str, list[str]]:
    first = ""
    for number, line in enumerate(islice(lines, LINES_BEFORE_HEADER), start=1):
        first = first or line.strip()
        splits = {
            sign: next(csv.reader([line[:10_000].replace("\0", "")], delimiter=sign, skipinitialspace=True), [])
            for sign in _DELIMITERS
        }
        delimiter = max(splits, key=lambda sign: len(splits[sign]))
        if is_header(splits[delimiter]):
            return number, delimiter, splits[delimiter]
    raise CitetraceError(f"not JSON, and no line names the columns for {wanted}; it begins {first[:60]!r}")


def write_rows(stream: TextIO, rows: Iterable[Iterable[Any]], **dialect: Any) -> None:
    """Write CSV rows, with an apostrophe before any text that a spreadsheet would run as a formula."""
    escaped = ((f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row) for row in rows)
    csv.writer(stream, **dialect).writerows(escaped)


def parquet_rows(raw: io.BufferedReader) -> Iterator[Row]:
    """Yield the rows of a Parquet file."""
    parquet = require("pyarrow.parquet", "Parquet", extra="parquet")
    try:
        file = parquet.ParquetFile(raw if raw.seekable() else io.BytesIO(raw.read()), pre_buffer=False)
        batches = file.iter_batches(_PARQUET_ROWS_AT_ONCE)
        for number, data in enumerate((data for batch in batches for data in batch.to_pylist()), start=1):
            yield Row(f"row {number}", data)
    except (OSError, ValueError, NotImplementedError) as error:
        raise CitetraceError(f"broken Parquet: {error}") from None
