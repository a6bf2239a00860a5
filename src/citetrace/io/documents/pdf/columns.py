"""Put a page's lines in the order of reading.

Most programs draw one column after another, so the order of drawing says where a column ends. Within a column, or
where columns are drawn across, the lines' places decide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from citetrace.io.documents.markdown import WIDEST_TABLE
from citetrace.io.documents.pdf.lines import Line, bands, merged
from citetrace.io.documents.pdf.tables import Grid, Table, find_grids, table_of

# In ems. A step up that is smaller leads to the next cell of a row.
_TALLEST_CELL = 11
_SHORT_CELL = 25
_MOST_MOVES = 50


@dataclass(frozen=True)
class _Piece:
    lines: list[Line]
    left: float
    right: float
    top: float
    bottom: float


def in_reading_order(lines: Sequence[Line]) -> Iterator[list[Line] | Table]:
    """Yield stretches of lines that follow each other down a column, and tables."""
    by_angle = [list(alike) for _, alike in groupby(sorted(lines, key=lambda one: one.angle), lambda one: one.angle)]
    for alike in sorted(by_angle, key=lambda alike: -sum(len(line.text) for line in alike)):
        for column in _from_the_top(_with_tables_joined(_columns(alike))):
            yield from _stretches(column)


def _columns(lines: list[Line]) -> list[list[Line]]:
    columns = [[lines[0]]]
    for line in lines[1:]:
        last = columns[-1][-1]
        if abs(last.y - line.y) > _TALLEST_CELL * min(line.size, last.size):
            columns.append([])
        columns[-1].append(line)
    return columns


def _with_tables_joined(columns: list[list[Line]]) -> list[list[Line]]:
    """Join cells that are drawn late to their rows: those of a table drawn by columns, or a form's values."""
    joined: list[tuple[list[Line], dict[int, list[Line]]]] = []  # each with its lines by height
    for column in columns:
        home = next((one for one in joined[-_MOST_MOVES:] if _fills_in(column, one[1])), None)
        if home is None:
            joined.append(home := ([], {}))
        home[0].extend(column)
        for line in column:
            home[1].setdefault(round(line.y), []).append(line)
    return [lines for lines, _ in joined]


def _fills_in(column: list[Line], rows: dict[int, list[Line]]) -> bool:
    beside = [(other, line) for line in column for other in rows.get(round(line.y), [])[-WIDEST_TABLE:]]
    if len({line for _, line in beside}) <= max(2, 0.7 * len(column)):
        return False
    is_short = min(max(len(pair[side].text) for pair in beside) for side in (0, 1)) <= _SHORT_CELL
    return is_short and all(one.right < other.left or other.right < one.left for one, other in beside)


def _from_the_top(columns: list[list[Line]]) -> list[list[Line]]:
    """Move a column ahead of those that were drawn before it but lie beneath it."""
    pieces: list[_Piece] = []
    for lines in columns:
        heights = [line.y for line in lines]
        left, right = min(line.left for line in lines), max(line.right for line in lines)
        piece = _Piece(lines, left, right, min(heights), max(heights))
        recent = range(max(0, len(pieces) - _MOST_MOVES), len(pieces))
        beneath = (at for at in recent if _is_above(piece, pieces[at]))
        pieces.insert(next(beneath, len(pieces)), piece)
    return [piece.lines for piece in pieces]


def _is_above(one: _Piece, other: _Piece) -> bool:
    return one.bottom < other.top and one.left < other.right and other.left < one.right


def _stretches(column: list[Line], depth: int = 0) -> Iterator[list[Line] | Table]:
    stretch: list[Line] = []
    for found in find_grids(column):
        if not isinstance(found, Grid):
            stretch += [merged(band) for band in bands(found)]
        elif not (is_prose := _is_prose(found)) and (table := table_of(found)):
            yield from (stretch, table)
            stretch = []
        elif depth < 2 and (is_prose or _has_tall_cells(found)):
            first, *others = found.by_column()
            parts = list(_stretches(first, depth + 1))
            # The first column may go on from the lines above it.
            parts[:1] = [stretch + parts[0]] if isinstance(parts[0], list) else [stretch, parts[0]]
            *parts, last = [*parts, *(part for side in others for part in _stretches(side, depth + 1))]
            yield from parts
            stretch = last if isinstance(last, list) else []
        else:
            stretch += [merged(band) for band in bands(line for row in found.rows for line in row)]
    yield stretch


def _is_prose(grid: Grid) -> bool:
    """Tell whether sentences run down each column from row to row, as they do not in a table."""
    sides = [side for side in grid.by_column() if not (len(side) > 9 and all(line.text.isdecimal() for line in side))]
    if len(grid.rows) < 3 or not sides or 2 * sum(len(row) > len(grid.columns) for row in grid.rows) > len(grid.rows):
        return False
    widths = [max(line.right for line in side) - min(line.left for line in side) for side in sides]
    return min(widths) > 0.6 * max(widths) and all(
        median(len(line.text) for line in side) > 20 and 3 * sum(line.text[0].islower() for line in side) > len(side)
        for side in sides
    )


def _has_tall_cells(grid: Grid) -> bool:
    return any(len(bands(row)) > 1 for row in grid.rows) and all(len(side) > 1 for side in grid.by_column()[:1])
