"""Read the source ids inside a marker."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NAMING_WORD = r"(?:source|passage|document|doc|reference|ref|context|citation|chunk|id)s?"

_PLAIN_DIGITS = str.maketrans(SUPERSCRIPTS + "０１２３４５６７８９", "0123456789" * 2)
_ITEM = re.compile(r"(?:(?!\band\b)[^,;，、˒&])*")
_SEPARATOR = re.compile(r"\s*(?:,\s*and\b|[,;，、˒&]|and\b)")
_LEAD = re.compile(rf"\^|#|{NAMING_WORD}(?:\s*(?P<colon>[:：])\s*|\s*#|[ _.]*(?=\d)|\s+)", re.IGNORECASE)
_RANGE = re.compile(r"([0-9]{1,30})[\s\]]*[-–—][\s\[]*([0-9]{1,30})")
_NUMBER = re.compile(r"[0-9]+")
_ONE_WORD = re.compile(r"[^\s:]+")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:pdf|txt|md|docx?|html?|csv|json|pptx?|xlsx?)", re.IGNORECASE)
_PLACE = re.compile(r"(?:pp?\.|pages?|para\.?|paragraphs?|lines?|steps?|sections?|§)\s*\d[\d\s–-]*", re.IGNORECASE)
_LOOKS_LIKE_IDS = re.compile(
    rf"\^?\d+\s*(?:(?:[,;:，、†&–\\-]|and\b|\d).*)?|(?:{NAMING_WORD}[\s:#_.-]*|[sdpc])\d.*", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Cited:
    """One source that a marker names. answer[start:end] is its id, or the whole range that it belongs to."""

    source: str
    start: int
    end: int
    literal: tuple[int, int] | None  # where the id itself stands, letter for letter


def read_ids(
    inside: str, offset: int, source_ids: Collection[str], widest_range: int, *, any_word: bool = False
) -> tuple[Cited, ...]:
    """Empty unless all of it can be read. A source's own id wins over any other reading."""
    if inside in source_ids:
        return (_one(inside, inside, offset),)
    if "†" in inside:  # what follows is a file's name or line numbers
        inside = inside.partition("†")[0]
    cited: list[Cited] = []
    items = list(_items(inside))
    any_word = any_word or any(_could_be_an_id(item, source_ids) for _, item in items)
    for start, item in items:
        if cited and _PLACE.fullmatch(item):
            continue
        found = _read_item(item, offset + start, source_ids, widest_range, any_word)
        if not found:
            return ()
        cited += found
    return tuple(cited)


def looks_like_ids(inside: str) -> bool:
    return bool(_LOOKS_LIKE_IDS.fullmatch(inside.strip()))


def _could_be_an_id(item: str, source_ids: Collection[str]) -> bool:
    """A source's id that is not a number, or a word of the same build, as an invented one would be."""
    if item.isdigit() or not item:
        return False
    like = len(item) > 3 and any(map(str.isdigit, item)) and not _RANGE.fullmatch(item) and not _LEAD.match(item)
    return item in source_ids or (like and any(len(known) == len(item) and not known.isdigit() for known in source_ids))


def _items(inside: str) -> Iterator[tuple[int, str]]:
    at = 0
    while item := _ITEM.match(inside, at):
        yield at + len(item[0]) - len(item[0].lstrip()), item[0].strip()
        if not (separator := _SEPARATOR.match(inside, item.end())):
            return
        at = separator.end()


def _read_item(item: str, start: int, source_ids: Collection[str], widest_range: int, any_word: bool) -> list[Cited]:
    if item not in source_ids and (lead := _LEAD.match(item)):
        item, start, any_word = item[lead.end() :], start + lead.end(), any_word or bool(lead["colon"])
    if item and item in source_ids:
        return [_one(item, item, start)]
    plain = item.translate(_PLAIN_DIGITS)
    if ends := _RANGE.fullmatch(plain):
        first, last = int(ends[1]), int(ends[2])
        if not 0 < last - first < widest_range:
            return []
        literal = {
            int(ends[n]): (start + ends.start(n), start + ends.end(n)) for n in (1, 2) if _is_bare(item, ends, n)
        }
        return [Cited(str(n), start, start + len(item), literal.get(n)) for n in range(first, last + 1)]
    if _NUMBER.fullmatch(plain) or _FILE_NAME.fullmatch(plain) or (any_word and _ONE_WORD.fullmatch(plain)):
        return [_one(plain, item, start)]
    return []


def _is_bare(item: str, ends: re.Match[str], group: int) -> bool:
    return item[ends.start(group) : ends.end(group)] == str(int(ends[group]))


def _one(source: str, written: str, start: int) -> Cited:
    end = start + len(written)
    return Cited(source, start, end, (start, end) if source == written else None)
