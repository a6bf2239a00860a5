"""Words and lines with their places on a page, in points, with y growing downwards."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from citetrace.io.documents.markdown import Run

BULLETS = "•◦▪▫■□●○‣⁃∙·➢➤►▶❖◆\uf0b7\uf0a7\uf0d8\uf076\uf0a8\uf0fc"
# What opens a list's item or an entry of a reference list.
LABEL = re.compile(rf"[{BULLETS}*–-]|\[\w{{1,8}}\]|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})[.)]")
# In ems: a gap this wide may be between cells or columns.
_GUTTER = 0.8
_CELL_PADDING = 0.345  # and one this wide, if no space is drawn in it


@dataclass(slots=True)
class Word:
    """Letters in one style with no space among them."""

    text: str
    left: float
    right: float
    y: float  # of the baseline
    size: float
    bold: bool = False
    spaced: bool = True  # from the word before
    link: str = ""
    angle: int = 0  # of the writing, in whose frame the place is given
    apart: bool = False  # from the word before, though no space is drawn


@dataclass(slots=True, eq=False)
class Line:
    """Words on one baseline: a line of a column, or of a table's cell."""

    runs: list[Run]
    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool
    first_word: float  # its width
    order: int  # in which the page draws it
    angle: int


def lines_of(words: Iterable[Word]) -> list[Line]:
    """Join words that are drawn one after another on a baseline, and part them at wide gaps."""
    rows: list[list[Word]] = []
    largest = None
    for word in words:
        if largest is None or not _follows(rows[-1][-1], word, largest):
            rows.append([])
            largest = word
        rows[-1].append(word)
        largest = word if word.size >= largest.size else largest
    return [_line(part, order) for order, part in enumerate(part for row in rows for part in _parted(row))]


def _follows(last: Word, word: Word, largest: Word) -> bool:
    small, large = sorted((word.size, largest.size))
    reach = 0.62 * large if small < 0.9 * large or not word.spaced else 0.3 * large
    return word.angle == last.angle and abs(word.y - largest.y) <= reach and word.right > last.left - 2 * large


def _parted(row: list[Word]) -> list[list[Word]]:
    gaps = [(after.left - before.right) / max(before.size, after.size) for before, after in pairwise(row)]
    spaces = [gap for gap, word in zip(gaps, row[1:], strict=True) if word.spaced]
    drawn = [gap for gap, word in zip(gaps, row[1:], strict=True) if word.spaced and not word.apart]
    lower = [word.text[0].islower() for word in row if word.spaced]
    # In justified prose, every space of a line may be wide.
    is_prose = len(lower) > 3 and 2 * sum(lower) > len(lower)
    widest = min(max(_GUTTER, 1.7 * min(spaces)), 3) if is_prose else _GUTTER
    narrowest = max(_CELL_PADDING, 1.2 * min(drawn or (spaces if is_prose else [0])))
    parts = [[row[0]]]
    for gap, word in zip(gaps, row[1:], strict=True):
        if (gap > widest or (word.apart and gap > narrowest)) and not (
            len(parts[-1]) == 1 and parts[-1][0].text in BULLETS and gap < 4
        ):
            parts.append([])
        parts[-1].append(word)
    return parts


def _line(words: list[Word], order: int) -> Line:
    sizes: Counter[float] = Counter()
    for word in words:
        sizes[word.size] += len(word.text)
    # Raised numbers may outnumber the letters beside them.
    size = max(sizes, key=lambda size: sizes[size] * size**4)
    y = max((word for word in words if word.size == size), key=lambda word: len(word.text)).y
    runs: list[Run] = []
    for word in words:
        raised = word.y < y - 0.18 * size and word.size < 0.92 * size
        if runs and word.spaced:
            runs.append(Run(" ", raised and runs[-1].raised, word.link if word.link == runs[-1].link else ""))
        runs.append(Run(word.text, raised, word.link))
    runs = [Run("".join(run.text for run in alike), *style) for style, alike in groupby(runs, lambda run: run[1:])]
    left, right = min(word.left for word in words), max(word.right for word in words)
    first = next((before for before, after in pairwise(words) if after.spaced), words[-1])
    bold = all(word.bold for word in words if word.text[0].isalpha()) and words[-1].bold
    text = "".join(run.text for run in runs)
    return Line(runs, text, left, right, y, size, bold, first.right - left, order, words[0].angle)


def merged(parts: Sequence[Line]) -> Line:
    """Make one line of several on a baseline."""
    if len(parts) == 1:
        return parts[0]
    main, first = max(parts, key=lambda part: len(part.text)), parts[0]
    runs = [run for part in parts for run in (Run(" "), *part.runs)][1:]
    text, right = " ".join(part.text for part in parts), max(part.right for part in parts)
    return Line(runs, text, first.left, right, main.y, main.size, main.bold, first.first_word, first.order, main.angle)


def bands(lines: Iterable[Line]) -> list[list[Line]]:
    """Group lines by baseline, from the top down and from left to right."""
    found: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.y):
        if not found or line.y - found[-1][0].y > 0.4 * min(line.size, found[-1][0].size):
            found.append([])
        found[-1].append(line)
    return [sorted(band, key=lambda line: line.left) for band in found]


def usual_size(lines: Iterable[Line]) -> float:
    """Give the size of type that most letters have."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=1.0)
