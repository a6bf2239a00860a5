"""CSV, TSV and Parquet files, one row at a time."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice

from citetrace.errors import CitetraceError, require
from citetrace.formats.decoding import Text
from citetrace.formats.rows import Row
from citetrace.limits import Limits

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 30
_PARQUET_ROWS_AT_ONCE = 256


def table_rows(text: Text, limits: Limits, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Iterator[Row]:
    """The header is the first line that `is_header` with some delimiter. `wanted` names its columns for people."""
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.characters, 2**31 - 1)))
    lines = iter(lambda: text.line(limits.characters), "")
    above, delimiter, header = _find_header(lines, is_header, wanted)
    names = [name.strip() for name in header]
    if twice := [name for name in names if name and [other.casefold() for other in names].count(name.casefold()) > 1]:
        raise CitetraceError(f"two columns are named {twice[0]!r}")
    consumed: list[str] = []

    def noted() -> str:
        consumed.append(text.line(limits.characters))
        return consumed[-1]

    def start() -> Iterator[list[str]]:
        return csv.reader(iter(noted, ""), delimiter=delimiter, strict=True, skipinitialspace=True)

    reader = start()
    for number in count(above + 1):
        place = f"row {number}"
        consumed.clear()
        try:
            cells = next(reader)
            limits.require("characters", sum(map(len, cells)))
        except StopIteration:
            return
        except (csv.Error, CitetraceError) as error:
            yield Row(place, error=f"broken CSV: {error}" if isinstance(error, csv.Error) else str(error))
            if isinstance(error, csv.Error):  # a stray quote has swallowed the rows after it
                text.put_back([line for line in consumed[1:] if line])
                reader = start()
            continue
        if not any(cell.strip() for cell in cells) or cells == header:
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            yield Row(place, error=f"{len(cells)} cells under {len(names)} columns; is a {delimiter!r} not quoted?")
        else:
            yield Row(place, {name: cell for name, cell in zip(names, cells, strict=False) if name and cell.strip()})


def _find_header(
    lines: Iterator[str], is_header: Callable[[Sequence[str]], bool], wanted: str
) -> tuple[int, str, list[str]]:
    first = ""
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), start=1):
        first = first or line.strip()
        splits = {
            sign: next(csv.reader([line[:10_000].replace("\0", "")], delimiter=sign, skipinitialspace=True), [])
            for sign in _DELIMITERS
        }
        delimiter = max(splits, key=lambda sign: len(splits[sign]))
        if is_header(splits[delimiter]):
            return number, delimiter, splits[delimiter]
    raise CitetraceError(f"not JSON, and no line names the columns for {wanted}; it begins {first[:60]!r}")


def parquet_rows(raw: io.BufferedReader) -> Iterator[Row]:
    parquet = require("pyarrow.parquet", "Parquet", extra="parquet")
    try:
        file = parquet.ParquetFile(raw if raw.seekable() else io.BytesIO(raw.read()), pre_buffer=False)
        batches = file.iter_batches(_PARQUET_ROWS_AT_ONCE)
        for number, data in enumerate((data for batch in batches for data in batch.to_pylist()), start=1):
            yield Row(f"row {number}", data)
    except (OSError, ValueError, NotImplementedError) as error:
        raise CitetraceError(f"broken Parquet: {error}") from None
