"""Find citation markers in an answer."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import regex

from citetrace.errors import CitetraceError

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_NAMING_WORD = r"(?:source|passage|document|doc|reference|ref|context|citation|chunk|id)s?"

_PLAIN_DIGITS = str.maketrans(SUPERSCRIPTS + "０１２３４５６７８９", "0123456789" * 2)
_ITEM = re.compile(r"(?:(?!\band\b)[^,;，、˒&])*")
_SEPARATOR = re.compile(r"\s*(?:,\s*and\b|[,;，、˒&]|and\b)")
_LEAD = re.compile(rf"\^|#|{_NAMING_WORD}(?:\s*(?P<colon>[:：])\s*|\s*#|[ _.]*(?=\d)|\s+)", re.IGNORECASE)
_RANGE = re.compile(r"([0-9]{1,30})[\s\]]*[-–—][\s\[]*([0-9]{1,30})")
_NUMBER = re.compile(r"[0-9]+")
_ONE_WORD = re.compile(r"[^\s:]+")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:pdf|txt|md|docx?|html?|csv|json|pptx?|xlsx?)", re.IGNORECASE)
_PLACE = re.compile(r"(?:pp?\.|pages?|para\.?|paragraphs?|lines?|steps?|sections?|§)\s*\d[\d\s–-]*", re.IGNORECASE)
_LOOKS_LIKE_IDS = re.compile(
    rf"\^?\d+\s*(?:(?:[,;:，、†&–\\-]|and\b|\d).*)?|(?:{_NAMING_WORD}[\s:#_.-]*|[sdpc])\d.*", re.IGNORECASE
)

_NOUN = r"(?:source|passage|document)"
_ID = r"\#?\d{1,9}(?![\w%]|[.,]\d)"
# After a singular, a comma ends the list: "According to Source 2, 3 people died."
_NAMED = (
    rf"{_NOUN}(?:s[ ]{_ID}(?:(?:,[ ]?{_ID}){{0,30}},?[ ](?:and|&)[ ]{_ID}|(?:,[ ]?{_ID}(?=[,.)]))*|)|[ ]{_ID})"
    rf"(?:(?:[–-]|[ ](?:and|&)[ ]|(?:,|,?[ ]and)[ ]{_NOUN}[ ]){_ID}){{0,30}}"
)
_TOLD = r"(?:stated|mentioned|noted|described|shown|seen|explained|indicated|reported|outlined|suggested|found)"
_TELLS = r"(?:states?|says?|mentions?|notes?|explains?|indicates?|reports?|suggests?|shows?|adds?)"

# Code comes first so that brackets inside it are consumed and never seen as markers. Every repeat is bounded or
# cannot start again inside itself, which keeps the search linear.
_CODE = (
    r"^[ \t>]{0,12}(?:(?:[-*]|\d{1,3}\.)[ ])?(?P<fence>`{3,9}|~{3,9})[^`\n]{0,80}\n"
    r"(?s:.*?)(?:^[ \t>]{0,12}(?P=fence)|\Z)|``[^`\n]{1,2000}``|`[^`\n]{0,2000}`"
)
_BRACKETED = rf"""
      \[(?P<spread>\d{{1,9}}\][-–]\[\d{{1,9}})\]
    | (?P<doubled>\[)?\[(?P<brackets>[^\[\]\n]{{1,500}})\](?(doubled)\])
        (?P<link>\((?:[^\s()]|\([^\s()]{{0,80}}\)){{1,2000}}(?:[ ]"[^"\n]{{0,200}}")?\))?
    | 【(?P<lenticular>[^【】\n]{{1,200}})】 | ［(?P<wide>[^［］\n]{{1,200}})］
    | [(（][ ]?(?:see[ ](?:also[ ])?|from[ ]|(?:ref|source):[ ](?=[a-z]+[ ]\d))?
        (?P<parentheses>{_NAMING_WORD}[ :\#]*\d[^()（）\n]{{0,80}})[)）]
    | <co>(?P<tag>[^<>\n]{{1,200}})</co> | <sup>\[?(?P<raised>[\d, –-]{{1,80}})\]?</sup>
    | <\|start_of_cite\|>\s{{0,9}}\{{\s{{0,9}}"document_id"\s{{0,9}}:\s{{0,9}}"?(?P<granite>[^"{{}}\n]{{1,200}})"?
        \s{{0,9}}\}}\s{{0,9}}<\|end_of_cite\|>
    | (?P<superscript>[{SUPERSCRIPTS}]{{1,3}}(?:[,˒][{SUPERSCRIPTS}]{{1,3}}){{0,30}})
"""
_IN_PROSE = rf"""
      (?:,[ ]|\(|\b)(?:as[ ](?:is[ ])?{_TOLD}[ ](?:in|by)|according[ ]to|as[ ]per|based[ ]on)[ ]
        (?:the[ ])?(?P<attributed>{_NAMED})(?:,|\))?
    | \b(?P<subject>{_NAMED})[ ](?:also[ ])?{_TELLS}[ ]that\b
"""
_FLAGS = re.MULTILINE | re.IGNORECASE | re.VERBOSE
# The lookahead lets the search skip quickly over text that cannot open a marker.
_WITHOUT_PROSE = re.compile(rf"(?=[\[`(（【［<{SUPERSCRIPTS}]|^)(?:{_CODE}|{_BRACKETED})", _FLAGS)
_WITH_PROSE = re.compile(f"{_CODE}|{_BRACKETED}|{_IN_PROSE}", _FLAGS)
_ONLY_CODE = re.compile(_CODE, _FLAGS)
_NAMES_A_SOURCE = re.compile(r"(?:ource|assage|ocument)s? #?\d")
_STYLES = ("brackets", "spread", "lenticular", "wide", "parentheses", "tag", "raised", "granite", "superscript")
_ADDRESS = re.compile(r"[/#.]|^\(url\)$")
_LONGEST_MARKER = 600
_YEAR = re.compile(r"(?:1[5-9]|20)[0-9]{2}")
# After a number, a variable or a unit, a raised digit is a power.
_BEFORE_A_POWER = re.compile(
    r"(?:(?<![\w-])\d{1,3}|[\d+*/-] ?\w\)|[⁻⁺]|(?<![^\W\d])(?:[a-zA-Zα-ω]|[cdkmn]m|ft|in|mi|mc|sin|cos|tan|log|sec))\Z"
)
_DEFINES_A_FOOTNOTE = re.compile(r"^[ \t]*\[\^[^\]\n]+\]:", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class CitedId:
    """One source that a marker names. answer[start:end] is its id, or the whole range that it belongs to."""

    source: str
    start: int
    end: int
    literal: tuple[int, int] | None  # where the id itself stands, letter for letter


@dataclass(frozen=True, slots=True)
class Marker:
    """A citation marker such as "[1, 3]", with the ids that it names."""

    start: int
    end: int
    inside: str
    cited: tuple[CitedId, ...]  # empty where it looks like a citation but cannot be read


def find_markers(
    answer: str, source_ids: Collection[str], pattern: re.Pattern[str] | None = None, *, widest_range: int = 1
) -> Iterator[Marker]:
    """Find markers outside code: in any known style, or by a user's `pattern` whose first group holds the ids."""
    if pattern:
        for match in pattern.finditer(_ONLY_CODE.sub(lambda code: "\0" * len(code[0]), answer)):
            if match[1] and match.start() <= match.start(1) and match.end(1) <= match.end() and "\0" not in match[0]:
                cited = _read_ids(match[1], match.start(1), source_ids, widest_range, any_word=True)
                yield Marker(*match.span(), match[1], cited)
        return
    in_prose = _NAMES_A_SOURCE.search(answer)
    styles = (*_STYLES, "attributed", "subject") if in_prose else _STYLES
    for match in (_WITH_PROSE if in_prose else _WITHOUT_PROSE).finditer(answer):
        style = next((style for style in styles if match[style]), None)
        if style is None or _is_something_else(match, style, source_ids):
            continue
        inside, end = match[style], match.end()
        if match["link"] and not _ADDRESS.search(match["link"]):
            end = match.start("link")
        cited = _read_ids(inside, match.start(style), source_ids, widest_range, any_word=style in ("tag", "granite"))
        if cited or style not in ("brackets", "lenticular", "wide") or _LOOKS_LIKE_IDS.fullmatch(inside.strip()):
            yield Marker(match.start(), end, inside, cited)


def unfinished_marker(text: str, pattern: re.Pattern[str] | None = None) -> int:
    """Find where a marker may have begun that more text would complete; else the text's end."""
    marker = pattern.pattern if pattern else f"(?ix:{_BRACKETED}|{_IN_PROSE})"
    # No text ends with this character, so only a match that runs to the end is found, even of a link's title.
    found = regex.search(f"(?:{marker})\\uffff", text, pos=max(0, len(text) - _LONGEST_MARKER), partial=True)
    return int(found.start()) if found else len(text)


def compile_marker(marker: str | None) -> re.Pattern[str] | None:
    """Compile a user's marker pattern, which needs a group around the ids."""
    if marker is None:
        return None
    try:
        pattern = re.compile(marker)
    except (re.error, OverflowError, RecursionError) as error:
        raise CitetraceError(f"the marker pattern is not a regular expression: {error}") from None
    if not pattern.groups:
        raise CitetraceError(r"the marker pattern needs a group around the ids, as in \{cite:(\w+)\}")
    return pattern


def code_blocks(answer: str) -> list[tuple[int, int]]:
    """Find the spans of fenced code blocks."""
    if "```" not in answer and "~~~" not in answer:
        return []
    return [match.span() for match in _ONLY_CODE.finditer(answer) if match["fence"]]


def _is_something_else(match: re.Match[str], style: str, source_ids: Collection[str]) -> bool:
    if style in ("superscript", "raised"):
        return bool(_BEFORE_A_POWER.search(match.string, max(0, match.start() - 5), match.start()))
    if match[style].startswith("^") and _DEFINES_A_FOOTNOTE.match(match.string, match.start()):
        return True
    return bool(_YEAR.fullmatch(match[style])) and match[style] not in source_ids


def _read_ids(
    inside: str, offset: int, source_ids: Collection[str], widest_range: int, *, any_word: bool
) -> tuple[CitedId, ...]:
    """Parse a marker's ids; return none unless all can be read. A source's own id wins over any other reading."""
    if inside in source_ids:
        return (_one(inside, inside, offset),)
    cited: list[CitedId] = []
    items = list(_items(inside.partition("†")[0]))  # a file's name or line numbers follow the dagger
    any_word = any_word or any(_could_be_an_id(item, source_ids) for _, item in items)
    for start, item in items:
        if cited and _PLACE.fullmatch(item):
            continue
        found = _read_item(item, offset + start, source_ids, widest_range, any_word)
        if not found:
            return ()
        cited += found
    return tuple(cited)


def _could_be_an_id(item: str, source_ids: Collection[str]) -> bool:
    """Tell whether a non-numeric item is a source's id, or is built like one, as an invented id would be."""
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


def _read_item(item: str, start: int, source_ids: Collection[str], widest_range: int, any_word: bool) -> list[CitedId]:
    if item not in source_ids and (lead := _LEAD.match(item)):
        item, start, any_word = item[lead.end() :], start + lead.end(), any_word or bool(lead["colon"])
    if item and item in source_ids:
        return [_one(item, item, start)]
    plain = item.translate(_PLAIN_DIGITS)
    if ends := _RANGE.fullmatch(plain):
        first, last = int(ends[1]), int(ends[2])
        if not 0 < last - first < widest_range:
            return []
        bare = [n for n in (1, 2) if item[ends.start(n) : ends.end(n)] == str(int(ends[n]))]
        literal = {int(ends[n]): (start + ends.start(n), start + ends.end(n)) for n in bare}
        return [CitedId(str(n), start, start + len(item), literal.get(n)) for n in range(first, last + 1)]
    if _NUMBER.fullmatch(plain) or _FILE_NAME.fullmatch(plain) or (any_word and _ONE_WORD.fullmatch(plain)):
        return [_one(plain, item, start)]
    return []


def _one(source: str, written: str, start: int) -> CitedId:
    end = start + len(written)
    return CitedId(source, start, end, (start, end) if source == written else None)
