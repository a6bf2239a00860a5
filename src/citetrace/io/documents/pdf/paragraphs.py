"""Group the lines of a column into paragraphs."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, mode
from typing import NamedTuple

from citetrace.io.documents.pdf.lines import BULLETS, LABEL, Line

_STOP = re.compile(r"[.!?:。！？：][\"'”’)\]]*(?: ?\[[\d, –-]+\])*$")
_UNSPACED = re.compile("[\u2e80-\u9fff\uff00-\uffef]")
_UNFINISHED = re.compile(r"(?:[-\xad\u2010,]| (?:the|an?|of|and|or|to|by|in|at|for|with|from|than|is|are))$")
_NEIGHBOURS = 4


@dataclass(eq=False)
class Paragraph:
    """Lines that are read as one, with the page of each."""

    lines: list[Line]
    pages: list[int]
    room: float = math.inf  # between its last line and the margin
    opens_column: bool = False
    aside: bool = False  # a running head, or text at an angle

    def wraps_before(self, line: Line | None) -> bool:
        """Tell whether its last line ended because the next word, or a long one, would not fit."""
        last, size = self.lines[-1], self.lines[-1].size
        word = 6 * size if line is None else 2 * size if _UNSPACED.match(line.text) else line.first_word
        # A script may wrap by counting letters, which leaves a rougher edge.
        return self.room < word + size + (0 if ends_a_sentence(last) else 0.12 * (last.right - last.left))


class Measure(NamedTuple):
    """How a document usually sets a size of type, in points."""

    spacing: float  # between the lines of a sentence
    width: float  # of a column


def measures(stretches: Iterable[Sequence[Line]]) -> dict[float, Measure]:
    """Measure each size of type on the lines that clearly wrap."""
    found: dict[float, list[Measure]] = defaultdict(list)
    for lines in stretches:
        for above, below in pairwise(lines):
            if above.size == below.size and in_mid_sentence(above, below) and below.y - above.y < 3 * below.size:
                found[below.size].append(Measure(round(below.y - above.y), above.right - above.left))
    return {
        size: Measure(mode(one.spacing for one in own), median(one.width for one in own)) for size, own in found.items()
    }


def paragraphs_of(lines: Sequence[Line], page: int, usual: dict[float, Measure]) -> list[Paragraph]:
    """Split a stretch of a column into paragraphs."""
    found: list[Paragraph] = []
    for at, line in enumerate(lines):
        measure = usual.get(line.size, Measure(1.45 * line.size, math.inf))
        if not found or _starts_anew(found, line, measure.spacing):
            found.append(Paragraph([], [], opens_column=not found))
        found[-1].lines.append(line)
        found[-1].pages.append(page)
        found[-1].room = _room(lines, at, measure.width)
    return found


def _room(lines: Sequence[Line], at: int, usual_width: float) -> float:
    """Measure from a line's end to the margin that its neighbours show."""
    line = lines[at]
    near = [one for one in lines[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1] if alike(one, line)]
    if margins := _margins(near):
        return max(margins) - line.right
    margin = max(one.right for one in near)
    # The longest of some lines that all end early shows no margin.
    if farther := _margins(lines[max(0, at - 3 * _NEIGHBOURS) : at + 3 * _NEIGHBOURS]):
        margin = max(margin, min(farther))
    elif len(line.text) < (12 if _UNSPACED.search(line.text) else 45):
        margin = max(margin, line.left + usual_width)
    return margin - line.right


def _margins(lines: Sequence[Line]) -> list[float]:
    return [above.right for above, below in pairwise(lines) if in_mid_sentence(above, below)]


def _starts_anew(found: list[Paragraph], line: Line, spacing: float) -> bool:
    paragraph = found[-1]
    first, last = paragraph.lines[0], paragraph.lines[-1]
    fills = paragraph.wraps_before(line)
    step, shift = line.y - last.y, (line.left - last.left) / line.size
    if line.left > last.right or line.right < last.left or _opens_item(paragraph, line):
        return True
    # Not every program fills a line as far as it can.
    if in_mid_sentence(last, line) and (fills or (paragraph.wraps_before(None) and not ends_a_sentence(last))):
        return step > max(1.5 * spacing, 2.2 * line.size) or not 0.8 < line.size / last.size < 1.25
    if not alike(last, line) or step > spacing + 0.2 * line.size + 0.5:
        return True
    if last.bold != line.bold and (ends_a_sentence(last) or not fills or (last is first and last.bold)):
        return True
    if abs(line.left + line.right - last.left - last.right) < line.size < abs(line.left - last.left) * 2:
        return ends_a_sentence(last) or not (line.bold or fills)  # centred
    if not fills:
        return not (line.bold and not ends_a_sentence(last) and len(last.text) > 25)  # a heading wraps early
    closed = ends_a_sentence(last) or "://" in last.text.rpartition(" ")[2]
    if last is not first:
        return abs(shift) > 0.6 and (closed or shift < 0)
    # In a list of references with hanging indents, each line at the margin opens an entry.
    hangs = len(found) > 1 and len(before := found[-2].lines) > 1 and before[1].left > before[0].left + line.size / 2
    return closed and hangs and abs(shift) < 0.3


def _opens_item(paragraph: Paragraph, line: Line) -> bool:
    """Tell an item's label from a citation, a figure or a dash that happens to open a line."""
    first, last = paragraph.lines[0], paragraph.lines[-1]
    if line.text[0] in BULLETS or (line.runs[0].raised and first.runs[0].raised):
        return True
    if not (label := label_of(line)):
        return False
    if before := label_of(first):
        numbers = [int(number) for number in re.findall(r"\d+", f"{before} {label}")]
        if len(numbers) == 2 and numbers[1] == numbers[0] + 1:
            return line.left < first.left + line.size
        return abs(line.left - first.left) < line.size / 2 and (
            len(numbers) < 2 or last.left > line.left + line.size / 2
        )
    return not paragraph.wraps_before(line) or (ends_a_sentence(last) and not label.startswith("["))


def label_of(line: Line) -> str:
    """Give the bullet or number that a line starts with."""
    word, _, rest = line.text.partition(" ")
    return word if rest and LABEL.fullmatch(word) else ""


def ends_a_sentence(line: Line) -> bool:
    """Tell whether a line ends in a full stop or the like, before any citations."""
    return bool(_STOP.search("".join(run.text for run in line.runs if not run.raised).rstrip()[-40:]))


def in_mid_sentence(above: Line, below: Line) -> bool:
    """Tell whether the words alone show that a sentence runs from one line to the next."""
    goes_on = below.text[0].islower() or _UNFINISHED.search(above.text[-8:])
    return bool(goes_on) and len(above.text) > 15 and not label_of(below)


def alike(one: Line, other: Line) -> bool:
    """Tell whether two lines have the same size of type."""
    return abs(one.size - other.size) < 0.06 * one.size
