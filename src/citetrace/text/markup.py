"""Strip Markdown and emoji from text while keeping its offsets, and write table rows out with their column names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Self

import regex

_EMOJI = r"(?![©®™↔‼⁉])[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}✓✗✘\ufe0f\u200d\u20e3]"
# Each group is markup; the rest of a match stays.
_MARKUP = [
    regex.compile(r"(!?\[)[^\[\]\n]{0,300}(\]\((?:[^()\n]|\([^()\n]{0,200}\)){0,2000}+\))"),
    regex.compile(rf"\d\*\*(?=\d)|(\*{{2,}}|`+|(?<!\w)_+|_+(?!\w)|</?(?:b|i|u|em|strong|mark)>|{_EMOJI})"),
    regex.compile(r"(?<![\d*])(\*)[^\s*](?:[^*\n]{0,300}[^\s*])?(\*)|(?<!\S)(\*)(?=\S)|(?<=\S)(\*)(?!\w|\*\d)"),
    regex.compile(r"^(\s+)|(\s+)(?=[.,;:!?)。，；：！？](?!\w)|$)|(?<=\()(\s+)|\s(\s+)"),
]
_CELL = regex.compile(r"(?:\\\||[^|])*")
_TICKS = dict.fromkeys("✅✔✓☑", "yes") | dict.fromkeys("❌✖✗✘🚫", "no")
# A cross says no, so unlike other emoji it is a word.
_CROSS = regex.compile(r"[❌✗✘🚫]")
_CODE = regex.compile(r"`[^`\n]{1,300}`")
# Inside code, these characters are swapped for two that no text has, while markup is removed.
_HIDDEN, _SHOWN = str.maketrans("*_", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "*_")
_HEADING = regex.compile(
    rf"[ \t]*+(?:(?P<level>#{{1,6}})[ \xa0]++(?P<words>.+)"
    rf"|(?:{_EMOJI}| )*+(?P<bold>\*\*|__)(?P<words>[^*_.。]{{1,80}})(?<![:：])(?P=bold))\s*+"
)
_STATEMENT = regex.compile(
    r"(?i)(?!\W*(?:wh(?:at|en|ere|ich|o|y)|how)\b).*?"
    r"(?:\b(?:is|are|was|were|has|have|can(?:not)?|must|will|do|does|ist|sind|es|son|est|sont)\b|[$€£¥]\d|\d ?[%€])"
)
_BOLD_LEVEL = 7
EMOJI_RUN = regex.compile(rf"(?:{_EMOJI}| )++")
TABLE_RULE = regex.compile(r"(?=.*\|)[ \t|:]*+-[ \t|:-]*+\s*+")
BULLET = regex.compile(r"([ \t>]*+)(?:[-*+•]|\d{1,3}[.)])[ \t]+")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Text with each character's offset in the original; None for characters that were added."""

    text: str = ""
    places: tuple[int | None, ...] = ()

    @classmethod
    def added(cls, text: str) -> Self:
        """Wrap text that has no place in the original."""
        return cls(text, (None,) * len(text))

    @classmethod
    def joined(cls, parts: Iterable["Excerpt"]) -> Self:
        """Concatenate excerpts."""
        parts = list(parts)
        return cls("".join(part.text for part in parts), tuple(chain.from_iterable(part.places for part in parts)))

    def __getitem__(self, part: slice) -> "Excerpt":
        return Excerpt(self.text[part], self.places[part])

    def without_markup(self) -> "Excerpt":
        """Drop emphasis, links' addresses, emoji and surplus space. Code stays as it is."""
        kept = Excerpt(_CODE.sub(lambda code: code[0].translate(_HIDDEN), self.text), self.places)._crosses_in_words()
        for pattern in _MARKUP:
            spans = [span for found in pattern.finditer(kept.text) for span in found.regs[1:] if span[0] >= 0]
            bounds = [0, *chain.from_iterable(spans), len(kept.text)]
            kept = Excerpt.joined(kept[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
        return Excerpt(regex.sub(r"\s", " ", kept.text).translate(_SHOWN), kept.places)

    def _crosses_in_words(self) -> "Excerpt":
        parts, done = [], 0
        for at in (cross.start() for cross in _CROSS.finditer(self.text)):
            word = "no: " if regex.match(r"[\ufe0f *_]{0,9}\w", self.text, pos=at + 1) else "no"
            parts += [self[done:at], Excerpt(word, (self.places[at],) * len(word))]
            done = at + 1
        return Excerpt.joined([*parts, self[done:]])


def heading_of(line: str) -> tuple[int, str] | None:
    """Give a heading's level and words. A bold line is one, unless it states something or leads into a list."""
    found = _HEADING.fullmatch(line)
    if not found or (found["bold"] and _STATEMENT.match(found["words"])):
        return None
    return len(found["level"] or "") or _BOLD_LEVEL, without_markup(found["words"]).rstrip(":：")


def without_markup(text: str) -> str:
    """Drop emphasis, links' addresses, emoji and surplus space."""
    return Excerpt.added(text).without_markup().text


def column_names(header: str) -> list[str]:
    """Split a table's header line into its columns' names."""
    return [cell.text for cell in _cells(Excerpt.added(header.strip().removeprefix("|")))]


def row_in_words(row: Excerpt, columns: Sequence[str]) -> Excerpt:
    """Write a table's row, given from its first column on, as "Plan: Basic; Fee: $5". A tick is a yes."""
    parts: list[Excerpt] = []
    for name, cell in zip(chain(columns, repeat("")), _cells(row), strict=False):
        if cell.text:
            parts += [Excerpt.added("; " * bool(parts) + f"{name}: " * bool(name)), cell]
    return Excerpt.joined(parts)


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
