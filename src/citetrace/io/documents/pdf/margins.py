"""Find running heads, running feet and page numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from citetrace.io.documents.pdf.lines import Line, bands

_NUMBER = re.compile(r"(?<!\d)\d{1,6}(?!\d)")
_PAGE_NUMBER = re.compile(
    r"[-–—( ]*(?i:(?:page|p\.|seite|página) ?)?(\d{1,6}|(?=[ivxl])l?x{0,3}(?:ix|iv|v?i{0,3}))"
    r"(?: ?(?:/|of|von|de|sur) ?\d{1,6})?[-–—) ]*"
)
# A browser heads each page with the time of printing.
_PRINTED_AT = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d{1,4},? \d\d?:\d\d(?: [AP]M)?")
_MOST_LINES = 3
# Heads may alternate between left and right pages, and change with each chapter.
_NEARBY = 4
_PAGE = "\0"  # stands for the page's number in a head

_Key = tuple[str, int]


def margins(pages: Sequence[Sequence[Line]], body: float) -> list[dict[Line, str]]:
    """Find the lines of each page that are set apart at its top or foot, and recur. Each comes with its words."""
    edges = [list(_edges(lines, body)) for lines in pages]
    heights: dict[_Key, dict[int, float]] = defaultdict(dict)
    for index, groups in enumerate(edges):
        for line in (line for group in groups for line in group):
            for key in _keys(line, index):
                heights[key][index] = line.y

    def recurring(line: Line, index: int) -> str | None:
        for key in _keys(line, index):
            others = (heights[key].get(index + step) for step in range(-_NEARBY, _NEARBY + 1) if step)
            if any(y is not None and abs(y - line.y) < line.size for y in others):
                return key[0]
        return _PAGE if _is_furniture(line, index) else None

    found: list[dict[Line, str]] = [{} for _ in pages]
    for index, groups in enumerate(edges):
        for group in groups:
            heads = {line: recurring(line, index) for line in group}
            # What stands far from a page's number on its line, such as the name of a section, need not recur.
            spread = all(after.left - before.right > 4 * after.size for before, after in pairwise(group))
            if None not in heads.values() or (spread and any(_PAGE in (head or "") for head in heads.values())):
                found[index] |= {line: _words(head or line.text) for line, head in heads.items()}
    return found


def _edges(lines: Sequence[Line], body: float) -> Iterator[list[Line]]:
    """Yield the groups of lines at the top and the foot that a gap parts from the rest."""
    rows = bands(line for line in lines if line.angle == lines[len(lines) // 2].angle)
    for inward in (rows, rows[::-1]):
        for count in range(1, min(_MOST_LINES, len(rows) - 1) + 1):
            outer, inner = inward[count - 1], inward[count]
            if len(outer) > 3 or _is_in_a_table(outer, inner) or any(_is_content(line, body) for line in outer):
                break
            alone = count == 1 and len(outer) == 1 and _PAGE_NUMBER.fullmatch(outer[0].text)
            if abs(outer[0].y - inner[0].y) > (1.2 if alone else 1.7) * outer[0].size:
                yield [line for row in inward[:count] for line in row]


def _is_content(line: Line, body: float) -> bool:
    """Tell a heading, a sentence or a footnote, which may recur too, from a running head."""
    is_sentence = line.size >= body and bool(re.search(r"[a-z\d\]]\.$", line.text)) and line.text.count(" ") > 3
    return is_sentence or line.runs[0].raised or line.size > 1.3 * body


def _is_in_a_table(outer: list[Line], inner: list[Line]) -> bool:
    if not 1 < len(outer) == len(inner) or abs(outer[0].y - inner[0].y) > 3 * outer[0].size:
        return False
    aligned = all(one.left < other.right and other.left < one.right for one, other in zip(outer, inner, strict=True))
    return aligned and min(len(line.text) for line in inner) < 25 and outer[0].size >= inner[0].size


def _keys(line: Line, index: int) -> Iterator[_Key]:
    """Yield what would be the same on another page: the text, or all but a number that rises with the pages."""
    if numbered := _PAGE_NUMBER.fullmatch(line.text):
        yield _PAGE, int(numbered[1]) - index if numbered[1].isdecimal() else 0
        return
    yield line.text, 0
    for number in list(_NUMBER.finditer(line.text))[-6:]:
        yield line.text[: number.start()] + _PAGE + line.text[number.end() :], int(number[0]) - index


def _is_furniture(line: Line, index: int) -> bool:
    numbered = _PAGE_NUMBER.fullmatch(line.text)
    return bool(numbered[1] == str(index + 1) if numbered else _PRINTED_AT.fullmatch(line.text))


def _words(head: str) -> str:
    return re.sub(rf"(?i)(?:page )?{_PAGE}(?: ?(?:/|of) ?\d+)?", "", head).strip(" -–—|·•,")
