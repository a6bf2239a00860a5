"""Find running heads, running feet and page numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from citetrace.io.documents.pdf.lines import Line, bands

_NUMBER = re.compile(r"(?<!\d)\d{1,6}(?!\d)")
_PAGE_NUMBER = re.compile(
    r"(?i)[-–—(\[ ]*(?:(?:page|p\.|seite|página) ?)?(\d{1,6}|(?=[ivxl])l?x{0,3}(?:ix|iv|v?i{0,3}))"
    r"(?: ?(?:/|of|von|de|sur) ?\d{1,6})?[-–—)\] ]*"
)
_MOST_LINES = 3
# Heads may alternate between left and right pages, and change with each chapter.
_NEARBY = 4


def margins(pages: Sequence[Sequence[Line]]) -> list[dict[Line, str]]:
    """Find the lines of each page that are set apart at its top or foot, and recur. Each comes with its words."""
    edges = [list(_edges(lines)) for lines in pages]
    seen: dict[tuple[str, int], list[tuple[int, float]]] = defaultdict(list)
    for index, groups in enumerate(edges):
        for line in (line for group in groups for line in group):
            for key in _keys(line, index):
                seen[key].append((index, line.y))
    places = {key: dict(found) for key, found in seen.items()}

    def recurs(line: Line, index: int) -> str | None:
        for key in _keys(line, index):
            others = (places[key].get(index + step) for step in range(-_NEARBY, _NEARBY + 1) if step)
            if any(y is not None and abs(y - line.y) < line.size for y in others):
                return key[0]
        return None

    found: list[dict[Line, str]] = [{} for _ in pages]
    heights: dict[int, int] = defaultdict(int)
    for index, groups in enumerate(edges):
        for group in groups:
            words = {line: recurs(line, index) for line in group}
            numbered = any(_is_number_of(line, index) or text not in (None, line.text) for line, text in words.items())
            # What stands beside a page's number, such as the name of a section, need not recur.
            if None not in words.values() or (numbered and len(bands(group)) == 1):
                for line, text in words.items():
                    found[index][line] = "" if _PAGE_NUMBER.fullmatch(line.text) else _words(text or line.text)
                    heights[round(line.y)] += 1
    return found


def _edges(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Yield the groups of lines at the top and the foot that a gap parts from the rest."""
    rows = bands(line for line in lines if line.angle == lines[len(lines) // 2].angle)
    for inward in (rows, rows[::-1]):
        for count in range(1, min(_MOST_LINES, len(rows) - 1) + 1):
            outer, inner = inward[count - 1], inward[count]
            if len(outer) > 3 or _heads_a_table(outer, inner):
                break
            alone = count == 1 and len(outer) == 1 and _PAGE_NUMBER.fullmatch(outer[0].text)
            if abs(outer[0].y - inner[0].y) > (1.2 if alone else 1.7) * outer[0].size:
                yield [line for row in inward[:count] for line in row]


def _heads_a_table(outer: list[Line], inner: list[Line]) -> bool:
    return (
        1 < len(outer) == len(inner)
        and abs(outer[0].y - inner[0].y) < 2.6 * outer[0].size
        and all(one.left < other.right and other.left < one.right for one, other in zip(outer, inner, strict=True))
        and not any(_PAGE_NUMBER.fullmatch(line.text) for line in outer)
        and max(len(line.text) for line in inner) < 30
    )


def _keys(line: Line, index: int) -> Iterator[tuple[str, int]]:
    """Yield what would be the same on another page: the text, or all but a number that rises with the pages."""
    yield line.text, 0
    if _PAGE_NUMBER.fullmatch(line.text):
        yield "\0", 0 if not (number := _NUMBER.search(line.text)) else int(number[0]) - index
    elif not line.text.endswith("."):
        for number in list(_NUMBER.finditer(line.text))[-6:]:
            yield f"{line.text[: number.start()]}\0{line.text[number.end() :]}", int(number[0]) - index


def _is_number_of(line: Line, index: int) -> bool:
    found = _PAGE_NUMBER.fullmatch(line.text)
    return bool(found and (found[1] == str(index + 1) or found[1].isalpha()))


def _words(head: str) -> str:
    return re.sub(r"(?i)(?:page )?\0(?: ?(?:/|of) ?\d+)?", "", head).strip(" -–—|·•,")
