"""Put a page's lines in the order of reading.

Most programs draw one column after another, so the order of drawing says where a column ends. Within a column, or
where columns are drawn across, the lines' places decide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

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
    """Join the columns of a table that is drawn one column at a time."""
    joined = columns[:1]
    heights = {round(line.y): line for line in columns[0]}
    for column in columns[1:]:
        beside = [(heights[round(line.y)], line) for line in column if round(line.y) in heights]
        fits = len(beside) > max(2, 0.7 * len(column)) and all(one.right < other.left for one, other in beside)
        if fits and min(max(len(pair[side].text) for pair in beside) for side in (0, 1)) <= _SHORT_CELL:
            joined[-1] += column
        else:
            joined.append(column)
            heights = {}
        heights |= {round(line.y): line for line in column}
    return joined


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


def _stretches(column: list[Line]) -> Iterator[list[Line] | Table]:
    stretch: list[Line] = []
    for found in find_grids(column):
        if not isinstance(found, Grid):
            stretch += [merged(band) for band in bands(found)]
        elif not _is_prose(found) and (table := table_of(found)):
            yield from (stretch, table)
            stretch = []
        elif _is_prose(found) or _has_tall_cells(found):
            for index, side in enumerate(found.by_column()):
                if index:
                    yield stretch
                    stretch = []
                stretch += [merged(band) for band in bands(side)]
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
