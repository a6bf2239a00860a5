"""Join an answer's parts into the text that a reader is shown. Dropping parts leaves lists and tables well formed.

The text of some first parts is always the start of the text of all of them, so a stream can release it early.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, get_args

from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen

OnFlag = Literal["mark", "drop", "keep"]

_OPENING = re.compile(r"(?P<indent>[ \t>]*)(?P<bullet>(?:[-*+•]|(?P<number>\d{1,3})[.)])[ \t]+)?")
_TABLE_RULE = re.compile(r"(?=.*\|)[ \t|:]*-[ \t|:-]*\r?")
_BOLD = "**"


class Part(Frozen):
    """A stretch of the answer with its citations re-pointed. The other fields replace it, where they are not null."""

    text: str
    marked: str | None = None
    dropped: str | None = None
    cited: str | None = None


def require_on_flag(on_flag: str) -> None:
    """Refuse an unknown way to treat what is flagged."""
    if on_flag not in get_args(OnFlag):
        raise CitetraceError(f"on_flag must be 'mark', 'drop' or 'keep', not {on_flag!r}")


def join_parts(parts: Iterable[Part], on_flag: OnFlag, *, add_citations: bool = False) -> str:
    """Choose each part's form, and close the gaps that dropped ones leave."""
    require_on_flag(on_flag)
    lines = [_Line()]
    for part in parts:
        flagged = {"mark": part.marked, "drop": part.dropped, "keep": None}[on_flag]
        if flagged == "":
            lines[-1].drop(part.text)
            continue
        first, *others = (flagged or (add_citations and part.cited) or part.text).split("\n")
        lines[-1].add(first)
        lines += [_Line(text, text) for text in others]
    return "\n".join(_kept(lines))


@dataclass
class _Line:
    text: str = ""
    whole: str = ""  # with what was dropped
    cut: bool = False
    _at_gap: bool = False
    _lost_bold: bool = False  # a dropped sentence opened emphasis that a later one closes

    def add(self, text: str) -> None:
        self.whole += text
        if self._at_gap and not self.has_words:
            text = text.lstrip(" \t")
        if self._lost_bold and (words := text.lstrip()):
            text, self._lost_bold = text.removesuffix(words) + _BOLD + words, False
        self.text += text
        self._at_gap &= not text

    def drop(self, text: str) -> None:
        self.whole += text
        self.cut = self._at_gap = True
        if self.has_words:
            self.text = self.text.rstrip(" \t")
        if text.count(_BOLD) % 2 and self.text.count(_BOLD) % 2:
            self.text += _BOLD
        elif text.count(_BOLD) % 2:
            self._lost_bold = not self._lost_bold

    @property
    def opening(self) -> re.Match[str]:
        found = _OPENING.match(self.whole)
        assert found
        return found

    @property
    def has_words(self) -> bool:
        return any(map(str.isalnum, self.text[self.opening.end() :]))


@dataclass
class _Item:
    """A list's latest item at one depth."""

    indent: int
    number: int | None
    lost: int  # the list's items that were dropped so far
    dropped: bool
    lift: int  # how far it moves left, because items above it were dropped


def _kept(lines: list[_Line]) -> Iterator[str]:
    items: list[_Item] = []
    blank: list[str] = []
    begun = after_gap = False
    for line, following in zip_longest(lines, lines[1:]):
        dropped = line.cut and not line.has_words
        if dropped and following and _TABLE_RULE.fullmatch(following.whole):  # a table needs its first row
            line.text, dropped = "|" + " |" * len(following.whole.strip(" \t\r|").split("|")), False
        if not line.whole.strip():
            blank.append(line.text)
            continue
        text = _placed(line, items, dropped)
        after_gap |= dropped
        if not dropped:
            yield from blank[: int(begun)] if after_gap else blank
            yield text
            blank, begun, after_gap = [], True, False
    yield from () if after_gap else blank


def _placed(line: _Line, items: list[_Item], dropped: bool) -> str:
    """Number a line as if the dropped items had never been, and lift it if it stood under one. Update `items`."""
    opening, text = line.opening, line.text
    indent, number = len(opening["indent"]), int(opening["number"]) if opening["number"] else None
    before = next((item for item in items if item.indent == indent), None)
    items[:] = [item for item in items if item.indent < indent]
    lift = items[-1].lift + (indent - items[-1].indent) * items[-1].dropped if items else 0
    if opening["bullet"]:
        lost = before.lost if before and number and before.number == number - 1 else 0
        items.append(_Item(indent, number, lost + dropped, dropped, lift))
        if number and lost:
            text = f"{opening['indent']}{number - lost}{text[opening.end('number') :]}"
    return text[:indent].removesuffix(" " * lift) + text[indent:]
