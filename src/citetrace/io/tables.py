"""CSV, TSV and Parquet files, one row at a time."""

import ast
import csv
import io
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any

from citetrace.errors import CitetraceError, require
from citetrace.io.decoding import DecodedFile
from citetrace.io.records import Limits, Row

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 30
_PARQUET_ROWS_AT_ONCE = 256

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_OPENS_A_LIST = re.compile(
    r"\s*(?:array\()?(?:[\[(]\s*(?:['\"{]|Document\(|np\.str_\(|-?[\d.]+\s*[,\s]\s*-?\d|\]\s*$|[\d.]+\]\s*$)|\{\s*['\"])"
)
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]+|\S""", re.DOTALL)


def table_rows(
    text: DecodedFile, limits: Limits, is_header: Callable[[Sequence[str]], bool], wanted: str
) -> Iterator[Row]:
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


def from_cell(value: Any, field: str) -> Any:
    """Text that does not open like a list stays text. No code is run."""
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
    """NumPy prints a list without them, and Python would then join its strings into one."""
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


def as_text(cell: str) -> str:
    """So that a spreadsheet does not take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
