"""Write a CSV sheet of citations for people to label, and read their labels back."""

from collections.abc import Iterable
from pathlib import Path

from citetrace.errors import CitetraceError
from citetrace.io.files import read_column
from citetrace.io.records import Support
from citetrace.io.tables import write_rows

SHEET_SUFFIXES = (".csv", ".tsv")

_COLUMNS = ("key", "support", "sentence", "source_title", "source_text", "question")
_SUPPORT: dict[str, Support] = {"full": "full", "partial": "partial", "none": "none", "yes": "partial", "no": "none"}
# A spreadsheet's cell holds 32,767 characters; a longer source runs on in further columns.
_CELL = 30_000


def write_sheet(path: Path, rows: Iterable[tuple[str, str, str, str, str]]) -> None:
    """Write rows of (key, sentence, source title, source text, question), with an empty `support` column."""
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write_rows(file, [_COLUMNS], delimiter=delimiter)
        for key, sentence, title, text, question in rows:
            first, *rest = (text[start : start + _CELL] for start in range(0, len(text), _CELL))
            write_rows(file, [[key, "", sentence, title, first, question, *rest]], delimiter=delimiter)


def read_sheet(path: Path) -> dict[str, Support]:
    """Read the labels by key. A row with no `support` stays unlabelled."""
    labels: dict[str, Support] = {}
    # Only two columns of plain ASCII are read, so the other columns' encoding and number do not matter.
    for place, key, word in read_column(path, "support", warn=lambda _: None, strict=False):
        if not (support := _SUPPORT.get(word.casefold())):
            raise CitetraceError(f"{place}: support is {word.casefold()[:30]!r}; use {', '.join(_SUPPORT)}")
        if not key or labels.setdefault(key.casefold(), support) != support:
            raise CitetraceError(f"{place}: its key is missing, or has another label above")
    if not labels:
        raise CitetraceError(f"{path}: no row has anything in its support column")
    return labels
