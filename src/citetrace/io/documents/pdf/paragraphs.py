"""Group the lines of a column into paragraphs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from citetrace.io.documents.pdf.lines import BULLETS, LABEL, Line

_STOP = re.compile(r"[.!?:。！？：][\"'”’)\]]*(?: ?\[[\d, –-]+\])*$")
_UNSPACED = re.compile("[\u2e80-\u9fff\uff00-\uffef]")
_NEIGHBOURS = 4


@dataclass(eq=False)
class Paragraph:
    """Lines that are read as one, with the page of each."""

    lines: list[Line]
    pages: list[int]
    fills: bool = False  # its last line reaches the margin
    opens_column: bool = False
    aside: bool = False  # a running head, or text at an angle


def line_spacings(stretches: Iterable[Sequence[Line]]) -> dict[float, float]:
    """Measure, for each size of type, the usual distance between the lines of a sentence."""
    steps: dict[float, Counter[float]] = defaultdict(Counter)
    for lines in stretches:
        for above, below in pairwise(lines):
            if above.size == below.size and in_mid_sentence(above, below) and below.y - above.y < 3 * below.size:
                steps[below.size][round(below.y - above.y, 0)] += 1
    return {size: found.most_common(1)[0][0] for size, found in steps.items()}


def paragraphs_of(lines: Sequence[Line], page: int, spacings: dict[float, float]) -> list[Paragraph]:
    """Split a stretch of a column into paragraphs."""
    found: list[Paragraph] = []
    for at, line in enumerate(lines):
        if not found or _starts_anew(found, line, spacings):
            found.append(Paragraph([], [], opens_column=not found))
        found[-1].lines.append(line)
        found[-1].pages.append(page)
        found[-1].fills = _fills(lines, at)
    return found


def _fills(lines: Sequence[Line], at: int) -> bool:
    """Tell whether a line ended because the next word would not fit."""
    line = lines[at]
    near = [one for one in lines[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1] if alike(one, line)]
    wrapped = [above.right for above, below in pairwise(near) if in_mid_sentence(above, below)]
    if not wrapped and len(line.text) < (12 if _UNSPACED.search(line.text) else 30 if len(near) < 2 else 45):
        return False
    following = lines[at + 1] if at + 1 < len(lines) else None
    word = following.first_word if following and not _UNSPACED.match(following.text) else 4 * line.size
    margin = max(wrapped or [one.right for one in near])
    return line.right + word + line.size > margin and 2 * (line.right - line.left) + word > margin - line.left


def _starts_anew(found: list[Paragraph], line: Line, spacings: dict[float, float]) -> bool:
    paragraph = found[-1]
    first, last = paragraph.lines[0], paragraph.lines[-1]
    step, shift = line.y - last.y, (line.left - last.left) / line.size
    spacing = spacings.get(line.size, 1.45 * line.size)
    if line.left > last.right or line.right < last.left or _opens_item(paragraph, line):
        return True
    if in_mid_sentence(last, line) and paragraph.fills:
        return step > max(1.5 * spacing, 2.2 * line.size) or not 0.8 < line.size / last.size < 1.25
    if not alike(last, line) or step > spacing + 0.2 * line.size + 0.5:
        return True
    if last.bold != line.bold and (ends_a_sentence(last) or not paragraph.fills or last is first and last.bold):
        return True
    if abs(line.left + line.right - last.left - last.right) < line.size < abs(line.left - last.left) * 2:
        return ends_a_sentence(last) or not (line.bold or paragraph.fills)  # centred
    if not paragraph.fills:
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
    return not paragraph.fills or (ends_a_sentence(last) and not label.startswith("["))


def label_of(line: Line) -> str:
    """Give the bullet or number that a line starts with."""
    word, _, rest = line.text.partition(" ")
    return word if rest and LABEL.fullmatch(word) else ""


def ends_a_sentence(line: Line) -> bool:
    """Tell whether a line ends in a full stop or the like, before any citations."""
    return bool(_STOP.search("".join(run.text for run in line.runs if not run.raised).rstrip()[-40:]))


def in_mid_sentence(above: Line, below: Line) -> bool:
    """Tell whether the words alone show that a sentence runs from one line to the next."""
    return (below.text[0].islower() or above.text[-1] in "-\xad\u2010") and len(above.text) > 15 and not label_of(below)


def alike(one: Line, other: Line) -> bool:
    """Tell whether two lines have the same size of type."""
    return abs(one.size - other.size) < 0.06 * one.size
