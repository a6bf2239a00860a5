"""A CSV sheet of citations for people to label, and its way back from their spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from citetrace.errors import CitetraceError
from citetrace.io.records import Support
from citetrace.io.tables import as_text

COLUMNS = ("key", "support", "sentence", "source_title", "source_text", "question")

_SUPPORT = {"full": "full", "partial": "partial", "none": "none", "yes": "partial", "no": "none"}
_DELIMITERS = ",;\t|"
# A spreadsheet's cell holds 32,767 characters; a longer source runs on in further columns.
_CELL = 30_000


def write_sheet(path: Path, rows: Iterable[tuple[str, str, str, str, str]]) -> None:
    """Each row is COLUMNS without `support`."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(COLUMNS)
        for key, sentence, title, text, question in rows:
            first, *rest = (text[start : start + _CELL] for start in range(0, len(text), _CELL))
            cells = [key, "", sentence, title, first, question, *rest]
            writer.writerow(map(as_text, cells))


def read_sheet(path: Path) -> dict[str, Support]:
    """By key. A row with no `support` stays unlabelled."""
    raw = path.read_bytes()
    # Only two columns of plain ASCII are read, so a wrong guess at the others' encoding does no harm.
    rows, header = _table(raw.decode(json.detect_encoding(raw), errors="replace"), path)
    names = _names(rows[header])
    labels: dict[str, Support] = {}
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        cells = dict(zip(names, _names(row), strict=False))
        key, word = cells.get("key", ""), cells.get("support", "")
        if not word or (key, word) == ("key", "support"):
            continue
        if word not in _SUPPORT:
            raise CitetraceError(f"{path}: row {number}: support is {word[:30]!r}; use {', '.join(_SUPPORT)}")
        support = cast(Support, _SUPPORT[word])
        if not key or labels.setdefault(key, support) != support:
            raise CitetraceError(f"{path}: row {number}: its key is missing, or has another label above")
    if not labels:
        raise CitetraceError(f"{path}: no row has anything in its support column")
    return labels


def _table(text: str, path: Path) -> tuple[list[list[str]], int]:
    """The rows, and which of them is the header."""
    for delimiter in _DELIMITERS:
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
        except csv.Error:
            continue
        for index, row in enumerate(rows):
            if {"key", "support"} <= set(_names(row)):
                return rows, index
    raise CitetraceError(f"{path}: not a CSV sheet with the columns key and support")


def _names(row: Sequence[str]) -> list[str]:
    return [cell.strip().casefold() for cell in row]
