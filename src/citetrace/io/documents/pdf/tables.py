"""Find tables by the gaps that run down between their columns."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import mode

from citetrace.io.documents.markdown import WIDEST_TABLE
from citetrace.io.documents.pdf.lines import LABEL, Line, bands, merged

_Span = tuple[float, float]
# In ems, between the baselines of two rows, and of two lines in a cell.
_FARTHEST_ROW = 4.2
_FARTHEST_LINE = 1.75


@dataclass
class Grid:
    """Rows of lines that stand in the same columns: a table, or prose set in columns."""

    rows: list[list[Line]]
    columns: list[_Span]

    def reach(self, line: Line) -> range:
        """Give the columns that a line stands in."""
        found = _overlapped(self.columns, (line.left, line.right))
        return found or range(nearest := min(found.start, len(self.columns) - 1), nearest + 1)

    def by_column(self) -> list[list[Line]]:
        """Give the lines of each column that has any."""
        sides: list[list[Line]] = [[] for _ in self.columns]
        for line in (line for row in self.rows for line in row):
            sides[self.reach(line)[0]].append(line)
        return [side for side in sides if side]


@dataclass
class Table:
    """The lines of each cell of each row."""

    rows: list[list[list[Line]]]
    columns: list[_Span]


def find_grids(lines: Sequence[Line]) -> Iterator[Grid | list[Line]]:
    """Yield grids, and the lines between them, from the top down."""
    rows = _rows(lines)
    at = 0
    while at < len(rows):
        if end := _grid_end(rows, at):
            yield Grid(rows[at:end], _columns(rows[at:end]))
        else:
            yield rows[at]
        at = end or at + 1


def _rows(lines: Sequence[Line]) -> list[list[Line]]:
    """Cut between baselines where all above is drawn before all below. Cells of several lines then stay together."""
    found = bands(lines)
    first_below = list(accumulate((min(line.order for line in band) for band in reversed(found)), min))[::-1]
    rows: list[list[Line]] = []
    last_above = -1
    for band, first in zip(found, first_below, strict=True):
        if last_above < first:
            rows.append([])
        rows[-1] += band
        last_above = max(last_above, *(line.order for line in band))
    # Where the order of drawing says nothing, as in a table drawn by columns, each baseline is a row.
    return [part for row in rows for part in (bands(row) if _is_regular(row) else [row])]


def _is_regular(row: list[Line]) -> bool:
    found = bands(row)
    if len(found) < 3 or len(_spans(row)) < 2:
        return len(found) > 1 and len(_spans(row)) < 2
    full = sum(len(band) > 1 for band in found)
    starts = sum(not band[0].text[0].islower() and not band[-1].text[0].islower() for band in found)
    return min(full, starts) > max(2, 0.85 * len(found))


def _spans(row: list[Line]) -> list[_Span]:
    spans: list[_Span] = []
    for line in sorted(row, key=lambda line: line.left):
        if spans and line.left < spans[-1][1] + 0.15 * line.size:
            spans[-1] = spans[-1][0], max(spans[-1][1], line.right)
        else:
            spans.append((line.left, line.right))
    return spans


def _overlapped(columns: list[_Span], span: _Span) -> range:
    first = bisect_left(columns, span[0], key=lambda column: column[1])
    return range(first, bisect_right(columns, span[1], key=lambda column: column[0]))


def _widen(columns: list[_Span], spans: list[_Span]) -> None:
    """Fit a row's cells into the columns. One that spans several changes nothing."""
    for span in spans:
        found = _overlapped(columns, span)
        if not found:
            columns.insert(found.start, span)
        elif len(found) == 1:
            columns[found.start] = min(span[0], columns[found.start][0]), max(span[1], columns[found.start][1])


def _columns(rows: list[list[Line]]) -> list[_Span]:
    by_count = sorted(found := [_spans(row) for row in rows], key=len, reverse=True)
    usual = mode(len(spans) for spans in found if len(spans) > 1)
    regular = zip(*(spans for spans in found if len(spans) == usual), strict=True)
    columns = [(min(left for left, _ in cells), max(right for _, right in cells)) for cells in regular]
    if any(before[1] >= after[0] for before, after in pairwise(columns)):
        columns = []
    for spans in by_count:
        _widen(columns, spans)
    # A column's name need not overlap its cells, if the two are aligned differently.
    named = {at for span in _spans(rows[0]) for at in _overlapped(columns, span)}
    filled = {at for row in rows[1:] for span in _spans(row) for at in _overlapped(columns, span)}
    only_named, only_filled = named - filled, filled - named
    joined: list[_Span] = []
    for at, column in enumerate(columns):
        if (at in only_filled and at - 1 in only_named) or (at in only_named and at - 1 in only_filled - {0}):
            joined[-1] = joined[-1][0], column[1]
            only_named, only_filled = only_named - {at}, only_filled - {at}
        else:
            joined.append(column)
    return joined


def _is_item(row: list[Line]) -> bool:
    return len(row) == 2 and bool(LABEL.fullmatch(row[0].text))


def _is_beside(row: list[Line], columns: list[_Span]) -> bool:
    """Tell a sentence of the text, which starts left of a centred table, from a row with one cell."""
    return row[0].left < columns[0][0] - row[0].size and row[-1].text.endswith(".")


def _grid_end(rows: list[list[Line]], start: int) -> int | None:
    """Find the row after the grid that starts here, if one does."""
    columns = _spans(rows[start])
    if not 1 < len(columns) <= WIDEST_TABLE or _is_item(rows[start]):
        return None
    end = start + 1
    for at in range(start + 1, len(rows)):
        row, spans = rows[at], _spans(rows[at])
        gap = (row[0].y - rows[at - 1][-1].y) / row[0].size
        reached = [_overlapped(columns, span) for span in spans]
        apart = len({found.start for found in reached if found}) > 1
        if gap > _FARTHEST_ROW or len(columns) > WIDEST_TABLE or not 0.75 < row[0].size / rows[start][0].size < 1.3:
            break
        if len(spans) > 1 and (apart or (end == at and all(len(found) < 2 for found in reached))):
            end = at + 1
        elif (
            len(spans) > 1 or len(reached[0]) > 1 or _is_beside(row, columns) or (at - end > 2 and gap > _FARTHEST_LINE)
        ):
            break
        elif end == at and gap < _FARTHEST_LINE and (reached[0].start or row[0].text[0].islower()):
            end = at + 1  # the rest of a cell
        if len(spans) > len(columns) + 1:
            columns, spans = spans, columns
        if end == at + 1:
            _widen(columns, spans)
    return end


def table_of(grid: Grid) -> Table | None:
    """Sort a grid's lines into cells. Nothing comes of a single row, or of wide spaces that happen to line up."""
    rows: list[list[list[Line]]] = []
    for index, row in enumerate(grid.rows):
        cells: list[list[Line]] = [[] for _ in grid.columns]
        for line in row:
            reach = grid.reach(line)
            # A header names each column that it spans.
            for column in reach if not index else reach[:1]:
                cells[column].append(line)
        if rows and _goes_on(rows[-1], cells, grid.rows[index + 1 : index + 2]):
            rows[-1] = [above + below for above, below in zip(rows[-1], cells, strict=True)]
        else:
            rows.append(cells)
    full = [row for row in rows if sum(map(bool, row)) > 1]
    if len(full) < 2 or (len(full) < 4 and not _lines_up(full)) or _is_list(full):
        return None
    return Table([[[merged(band) for band in bands(cell)] for cell in row] for row in rows], grid.columns)


def _goes_on(above: list[list[Line]], cells: list[list[Line]], following: list[list[Line]]) -> bool:
    """Tell whether these lines are more of the row above, not a row of their own."""
    pairs = [(before[-1], cell[0]) for before, cell in zip(above, cells, strict=True) if before and cell]
    if not pairs or any(after.y - before.y > _FARTHEST_LINE * after.size for before, after in pairs):
        return False
    if not any(above[1:]):  # a first cell that starts above its neighbours
        return pairs[0][1].text[0].islower() or any(cell[0].y < pairs[0][1].y - 1 for cell in cells if cell)
    if len(pairs) < sum(map(bool, cells)):
        return False
    wraps = [after.text[0].islower() or after.text[0] == "(" or before.text[-1] in "-," for before, after in pairs]
    if cells[0]:
        return all(wraps) and len(pairs) < sum(map(bool, above))
    return any(wraps) or (len(pairs) == 1 and any(map(str.isalpha, pairs[0][0].text)))


def _lines_up(rows: list[list[list[Line]]]) -> bool:
    """Tell whether the first two cells of each row are far apart, or a later column is aligned."""
    pairs = [[cell[0] for cell in row if cell][:2] for row in rows]
    if all(second.left - first.right > 1.8 * first.size for first, second in pairs):
        return True
    for column in list(zip(*rows, strict=True))[1:]:
        cells = [cell[0] for cell in column if cell]
        cells = cells[len(cells) > 2 :]  # a header may be aligned otherwise
        edges = [[one.left for one in cells], [(one.left + one.right) / 2 for one in cells]]
        if all(len(one.text) < 15 for one in cells):  # justified prose ends at one margin too
            edges.append([one.right for one in cells])
        if len(cells) > 1 and any(max(edge) - min(edge) < 1 for edge in edges):
            return True
    return False


def _is_list(rows: list[list[list[Line]]]) -> bool:
    """Tell numbered notes or references from a table, which would have a header."""
    return all(
        len(row) == 2 and row[0][0].text.strip("[].").isdecimal() and len(row[1][0].text) > 12 for row in rows
    ) and (len(rows[0][0][0].text) < 4)
