"""Read the rows of an Excel workbook."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from citetrace.errors import CitetraceError
from citetrace.io.records import Limits, Row
from citetrace.io.tables import LINES_BEFORE_HEADER, IsHeader, column_names

_ROWS, _COLUMNS = 1_048_576, 1_000  # of a sheet: all that Excel allows, and all that are read
_FULL_CELL = 32_767  # characters
_LONGEST_NAME = 1_000
_ROWS_AT_ONCE = 256


def workbook_rows(
    raw: io.BufferedReader, limits: Limits, warn: Callable[[str], None], is_header: IsHeader, wanted: str, strict: bool
) -> Iterator[Row]:
    """Yield the rows of each visible sheet that has a header, as its CSV would. `read_rows` explains the arguments."""
    with closing(_open(raw, limits)) as book:
        headers = {sheet: _find_header(sheet, is_header) for sheet in book.worksheets if sheet.sheet_state == "visible"}
        if not (found := {sheet: header for sheet, header in headers.items() if header}):
            raise CitetraceError(f"no sheet has a row that names the columns for {wanted}")
        if skipped := [repr(sheet.title) for sheet in book.worksheets if sheet not in found and _has_rows(sheet)]:
            warn(f"skipped sheets that are hidden or do not name the columns: {', '.join(skipped[:5])}")
        for sheet, (above, header) in found.items():
            names, label = column_names(header, strict), f"sheet {sheet.title!r}, " * (len(found) > 1)
            for number, cells in _rows(sheet, above + 1, _ROWS, len(header)):
                place = f"{label}row {number}"
                if _FULL_CELL in map(len, cells):
                    warn(f"{place}: a cell has {_FULL_CELL:,} characters, Excel's limit, so it was probably cut short")
                try:
                    limits.require("characters", sum(map(len, cells)))
                except CitetraceError as error:
                    yield Row(place, error=str(error))
                    continue
                data = {name: _plain(cell) for name, cell in zip(names, cells, strict=True) if name and cell.strip()}
                if data and cells != header:
                    yield Row(place, data)


def _open(raw: io.BufferedReader, limits: Limits) -> Any:
    import openpyxl  # it takes a while, and few runs need it

    file: IO[bytes] = raw
    if not (isinstance(raw.raw, io.FileIO) and raw.seekable()):  # a pipe, or gzipped
        file = io.BytesIO()
        while piece := raw.read(1 << 20):
            file.write(piece)
            limits.require("unpacked", file.tell())
    with _reading(), zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
    # zipfile never gives more of an entry than it declares.
    limits.require("unpacked", sum(entry.file_size for entry in entries))
    if not any(entry.filename.startswith("xl/") and entry.filename.endswith(".xml") for entry in entries):
        raise CitetraceError("this is a zip file, but no .xlsx workbook; save it as .xlsx or CSV")
    with _reading():
        return openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)


@contextmanager
def _reading() -> Iterator[None]:
    """openpyxl warns of every style that it drops, and passes on whatever a damaged part makes its parsers raise."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception:
        raise CitetraceError("the workbook is damaged or cut short") from None


def _find_header(sheet: Any, is_header: IsHeader) -> tuple[int, list[str]] | None:
    for number, cells in _rows(sheet, 1, LINES_BEFORE_HEADER, _COLUMNS):
        while cells and not cells[-1].strip():
            cells.pop()
        if max(map(len, cells), default=0) <= _LONGEST_NAME and is_header(cells):
            return number, cells
    return None


def _has_rows(sheet: Any) -> bool:
    return any(_rows(sheet, 1, LINES_BEFORE_HEADER, _COLUMNS))


def _rows(sheet: Any, first: int, last: int, width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not empty. The bounds are ours, since many writers state a sheet's size wrongly."""
    rows = enumerate(sheet.iter_rows(first, last, 1, width, values_only=True), start=first)
    filled = ((number, row) for number, row in rows if row.count(None) < len(row))
    while True:
        with _reading():
            batch = list(islice(filled, _ROWS_AT_ONCE))
        if not batch:
            return
        yield from ((number, ["" if cell is None else str(cell) for cell in row]) for number, row in batch)


def _plain(cell: str) -> str:
    from openpyxl.utils.escape import unescape  # Excel writes a carriage return as _x000D_

    return str(unescape(cell)).replace("\r\n", "\n")
