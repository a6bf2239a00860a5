"""Show text in a terminal. Users' text goes through `plain`, so it can neither style nor steer the terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.table import Column, Table
from rich.text import Text

# Control characters but for tab and line feed, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
STYLES = {"ok": "green", "unchecked": "bold yellow", "limited": "yellow"}
DOUBT_STYLE = "bold red"


def count(number: int, noun: str) -> str:
    """Format a count with its noun, as in "1 claim" or "1,200 claims"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def plain(text: str, style: str = "") -> Text:
    """Wrap untrusted text for rich, with its control characters escaped."""
    return Text(_UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n")), style)


def status(word: str) -> Text:
    """Colour a verdict or status."""
    return plain(word, STYLES.get(word, DOUBT_STYLE))


def table(rows: Iterable[Sequence[str | Text]], header: Sequence[str | Text] = ()) -> Table:
    """Build a borderless table whose cells are escaped and wrap."""
    grid = Table(*map(Column, header), box=None, show_header=bool(header), pad_edge=False, header_style="dim")
    for row in rows:
        grid.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row))
    for column in grid.columns:
        column.overflow = "fold"
    return grid
