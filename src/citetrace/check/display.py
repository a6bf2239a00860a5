"""Join an answer's parts into the text that a reader is shown. Dropping parts leaves lists and tables well formed.

The text of some first parts is always the start of the text of all of them, so a stream can release it early.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal, get_args

from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen

OnFlag = Literal["mark", "drop", "keep"]

_OPENING = re.compile(r"(?P<indent>[ \t>]*)(?P<bullet>(?:[-*+•]|(?P<number>\d{1,3})[.)])[ \t]+)?")
_TABLE_RULE = re.compile(r"(?=.*\|)[ \t|:]*-[ \t|:-]*\r?")
# Emphasis, quotations and brackets may span sentences. Code is matched only to be passed over.
_PAIRED = re.compile(r"`[^`]*`|\*\*|__|~~|[*_\"()“”«»（）「」]")
_CLOSERS = {"(": ")", "“": "”", "«": "»", "（": "）", "「": "」"} | {mark: mark for mark in ("**", "__", "~~", *'*_"')}
_ALSO_INSIDE_WORDS = ("*", "_", "__", '"')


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
    _open: dict[str, bool] = field(default_factory=dict)  # the marks that are open in `whole`, and if in `text` too

    def add(self, text: str) -> None:
        start, self.whole = len(self.whole), self.whole + text
        lost = [mark for mark, shown in self._open.items() if not shown]
        if self._at_gap and not self.has_words:
            text = text.lstrip(" \t")
        while lost and text.startswith(_CLOSERS[lost[-1]]):  # all that it enclosed is gone
            text = text.removeprefix(_CLOSERS[lost.pop()])
        if words := text.lstrip():
            text = text.removesuffix(words) + "".join(lost) + words
            self._open = dict.fromkeys(self._open, True)
        self._follow_marks(start, shown=True)
        self.text += text
        self._at_gap &= not text

    def drop(self, text: str) -> None:
        start, self.whole = len(self.whole), self.whole + text
        self.cut = self._at_gap = True
        if self.has_words:
            self.text = self.text.rstrip(" \t")
        self.text += self._follow_marks(start, shown=False)

    def _follow_marks(self, start: int, *, shown: bool) -> str:
        """Note what `whole` opens and closes from `start`. Give the closers of the marks that are shown."""
        closers = ""
        for found in _PAIRED.finditer(self.whole, start):
            mark, (left, right) = found[0], found.span()
            before, after = self.whole[left - 1 : left], self.whole[right : right + 1]
            opener = next((one for one in self._open if _CLOSERS[one] == mark), None)
            inside_words = mark in _ALSO_INSIDE_WORDS
            if opener and (opener != mark or not (before.isspace() or (inside_words and after.isalnum()))):
                closers += mark * self._open.pop(opener)
            elif mark in _CLOSERS and not after.isspace() and not (inside_words and before.isalnum()):
                self._open.setdefault(mark, shown)
        return closers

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
    bullet: str  # of a dropped item, with its indent, until anything under it is shown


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
    opening = line.opening
    margin, text = line.text[: opening.end("indent")], line.text[opening.end("indent") :]
    indent, number = len(opening["indent"].expandtabs(4)), int(opening["number"]) if opening["number"] else None
    before = next((item for item in items if item.indent == indent), None)
    items[:] = [item for item in items if item.indent < indent]
    lift = items[-1].lift + (indent - items[-1].indent) * items[-1].dropped if items else 0
    if lift:
        margin = margin.expandtabs(4).removesuffix(" " * lift)
    if not dropped:
        if not opening["bullet"] and items and (item := items[-1]).bullet:  # the item goes on, so it stays
            margin, item.dropped, item.lost = item.bullet, False, item.lost - 1
        for item in items:
            item.bullet = ""
    if bullet := opening["bullet"]:
        lost = before.lost if before and number and before.number == number - 1 else 0
        if number and lost:
            text, bullet = (f"{number - lost}{one.removeprefix(opening['number'])}" for one in (text, bullet))
        items.append(_Item(indent, number, lost + dropped, dropped, lift, (margin + bullet) * dropped))
    return margin + text
