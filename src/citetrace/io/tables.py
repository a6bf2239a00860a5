"""Read and write CSV, and read Parquet, one row at a time."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any, TextIO

from citetrace.errors import CitetraceError, require
from citetrace.io.records import Limits, Row

IsHeader = Callable[[Sequence[str]], bool]

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 30
_PARQUET_ROWS_AT_ONCE = 256

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_OPENS_A_LIST = re.compile(
    r"\s*(?:array\()?(?:[\[(]\s*(?:['\"{]|Document\(|np\.str_\(|-?[\d.]+\s*[,\s]\s*-?\d|\]\s*$|[\d.]+\]\s*$)|\{\s*['\"])"
)
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]+|\S""", re.DOTALL)


def csv_rows(lines: Iterator[str], limits: Limits, is_header: IsHeader, wanted: str, strict: bool) -> Iterator[Row]:
    """Parse CSV from its header on, with the delimiter that the header uses. `read_rows` explains the arguments."""
    csv.field_size_limit(max(csv.field_size_limit(), min(limits.characters, 2**31 - 1)))
    above, delimiter, header = _find_header(lines, is_header, wanted)
    names = [name.strip() for name in header]
    folded = [name.casefold() for name in names]
    if strict and (twice := [name for name in names if name and folded.count(name.casefold()) > 1]):
        raise CitetraceError(f"two columns are named {twice[0]!r}")
    consumed: list[str] = []
    read_again: list[str] = []

    def next_line() -> str:
        consumed.append(read_again.pop() if read_again else next(lines, ""))
        return consumed[-1]

    for number in count(above + 1):
        place = f"row {number}"
        consumed.clear()
        try:
            cells = next(csv.reader(iter(next_line, ""), delimiter=delimiter, strict=strict, skipinitialspace=True))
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


def _find_header(lines: Iterator[str], is_header: IsHeader, wanted: str) -> tuple[int, str, list[str]]:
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


def from_cell(value: Any, field: str) -> Any:
    """Parse a cell that holds a list as JSON, Python or NumPy prints it; leave other text alone. No code is run."""
    if not isinstance(value, str) or not _OPENS_A_LIST.match(value):
        return value
    try:
        try:
            return json.loads(value)
        except json.JSONDecodeError:
            with warnings.catch_warnings(action="ignore"):
                return _literal(ast.parse(_with_commas(value), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if value.lstrip().startswith("("):  # prose may open with a quotation in parentheses
            return value
        raise CitetraceError(f"field '{field}' opens like a list, but is cut short or is not one") from None


def _with_commas(text: str) -> str:
    """Add the commas that NumPy leaves out; without them, Python would join a list's strings into one."""
    tokens: list[str] = []
    for token in _TOKEN.findall(text):
        if tokens and tokens[-1] not in "[({,:=" and token not in "])},:=(":
            tokens.append(",")
        tokens.append(token)
    return "".join(tokens)


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return {_literal(key): _literal(value) for key, value in zip(node.keys, node.values, strict=True) if key}
    if isinstance(node, ast.Call):  # array([...]), np.str_("...") or Document(page_content="...")
        return _literal(node.args[0]) if node.args else {word.arg: _literal(word.value) for word in node.keywords}
    if isinstance(node, ast.Name) and node.id == "nan":
        return None
    if (value := ast.literal_eval(node)) is Ellipsis:
        raise ValueError("items were left out")
    return value
