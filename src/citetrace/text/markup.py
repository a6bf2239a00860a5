"""Read Markdown as its reader does: without emphasis, links' addresses or emoji, and a table's row with its columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import regex

_EMOJI = r"(?![©®™↔‼⁉])[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}✓✗✘\ufe0f\u200d\u20e3]"
# Each group is markup; the rest of a match stays.
_MARKUP = [
    regex.compile(r"(!?\[)[^\[\]\n]{0,300}(\]\((?:[^()\n]|\([^()\n]{0,200}\)){0,2000}+\))"),
    regex.compile(rf"(\*{{2,}}|`+|(?<!\w)_+|_+(?!\w)|</?(?:b|i|u|em|strong|mark)>|{_EMOJI})"),
    regex.compile(r"(?<!\d)(\*)[^\s*](?:[^*\n]{0,300}[^\s*])?(\*)|(?<!\S)(\*)(?=\S)|(?<=\S)(\*)(?!\w)"),
    regex.compile(r"^(\s+)|(\s+)(?=[.,;:!?)。，；：！？](?!\w)|$)|(?<=\()(\s+)|\s(\s+)"),
]
_CELL = regex.compile(r"(?:\\\||[^|])*")
_TICKS = dict.fromkeys("✅✔✓☑", "yes") | dict.fromkeys("❌✖✗✘🚫", "no")
TABLE_RULE = regex.compile(r"(?=.*\|)[ \t|:]*-[ \t|:-]*\s*")
HEADING = regex.compile(
    rf"[ \t]*(?:#{{1,6}} +(?P<words>.+)|(?:{_EMOJI}| )*(\*\*|__)(?P<words>[^*_.。]{{1,80}})\2:?)\s*"
)
BULLET = regex.compile(r"([ \t>]*+)(?:[-*+•]|\d{1,3}[.)])[ \t]+")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Text that knows where each of its characters stood. Those that were added have the place None."""

    text: str = ""
    places: tuple[int | None, ...] = ()

    @classmethod
    def added(cls, text: str) -> Self:
        return cls(text, (None,) * len(text))

    @classmethod
    def joined(cls, parts: Iterable["Excerpt"]) -> Self:
        parts = list(parts)
        return cls("".join(part.text for part in parts), tuple(chain.from_iterable(part.places for part in parts)))

    def __getitem__(self, part: slice) -> "Excerpt":
        return Excerpt(self.text[part], self.places[part])

    def without_markup(self) -> "Excerpt":
        kept = self
        for pattern in _MARKUP:
            spans = [span for found in pattern.finditer(kept.text) for span in found.regs[1:] if span[0] >= 0]
            bounds = [0, *chain.from_iterable(spans), len(kept.text)]
            kept = Excerpt.joined(kept[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
        return Excerpt(regex.sub(r"\s", " ", kept.text), kept.places)


def without_markup(text: str) -> str:
    """Drop emphasis, links' addresses, emoji and surplus space."""
    return Excerpt.added(text).without_markup().text


def column_names(header: str) -> list[str]:
    return [cell.text for cell in _cells(Excerpt.added(header.strip().removeprefix("|")))]


def row_in_words(row: Excerpt, columns: Sequence[str]) -> Excerpt:
    """Write a table's row, given from its first column on, as "Plan: Basic; Fee: $5". A tick is a yes."""
    named = [
        (name, cell) for name, cell in zip(chain(columns, [""] * len(row.text)), _cells(row), strict=False) if cell.text
    ]
    return Excerpt.joined(
        part
        for index, (name, cell) in enumerate(named)
        for part in (Excerpt.added("; " * bool(index) + f"{name}: " * bool(name)), cell)
    )


def _cells(row: Excerpt) -> list[Excerpt]:
    cells, start = [], 0
    while start <= len(row.text):
        end = _CELL.match(row.text, start).end()
        cell, written = row[start:end].without_markup(), row.text[start:end].strip(" *\ufe0f")
        if word := _TICKS.get(written):
            cell = Excerpt(word, (row.places[row.text.index(written, start)],) * len(word))
        cells.append(cell)
        start = end + 1
    return cells
