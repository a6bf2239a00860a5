"""Find citation markers in an answer. `styles.py` has their patterns, and `ids.py` reads what they name."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import regex

from citetrace.errors import CitetraceError
from citetrace.text import styles
from citetrace.text.assertions import states_something
from citetrace.text.ids import CitedId, IdReader
from citetrace.text.names import URL, YEAR, Names, author_and_year
from citetrace.text.styles import NAMING_WORD

_LOOKS_LIKE_IDS = re.compile(
    rf"\^?\d+\s*(?:(?:[,;:，、†&–\\-]|and\b|\d).*)?|(?:{NAMING_WORD}[\s:#_.-]*|oaicite:|[sdpc])\d.*|Data:.*\(\d.*",
    re.IGNORECASE,
)
_MAY_CITE = re.compile(rf"(?i:{NAMING_WORD})\s*[:：]|https?://|.*(?:\bet al\b|\b(?:pp?\.|pages?) ?\d|\.pdf\b)")
_NO_CITATION = re.compile(r"(?i)\W*|sic|x|![a-z]+|[\d.,]+ ?[^\s\d.,]\S*|\d{4}|[a-z]")
_ADDRESS = re.compile(r"[/#.]|^url$")
_SITE_OR_WORD = re.compile(rf"(?i)(?:https?://)?[\w-]+(?:\.[\w-]+)*\.[a-z]{{2,6}}(?:/\S*)?|{NAMING_WORD}|link")
_APART = re.compile(r"(?:\(|\((?:see|source:) |\)[,;]? ?|[.!?。] ?)\Z", re.IGNORECASE)
_ENDS_APART = re.compile(r"[ \t]*+(?:[)\r\n]|[,;]? ?\[|\Z)")
_POINTS_TO = re.compile(r"(?i)\b(?:see|visit|refer to|check out|read|available at|found at|more at):? (?:the )?\Z")
_LINK_LABEL = re.compile(r"\[([^\[\]\n]{1,200})\]")
_POSSESSIVE = re.compile(r"['’]s\Z")
_LONGEST_MARKER = 600
# After a number, a variable or a unit, a raised digit is a power.
_BEFORE_A_POWER = re.compile(
    r"(?:(?<![\w-])\d{1,3}|[\d+*/-] ?\w\)|[⁻⁺]|(?<![^\W\d])(?:[a-zA-Zα-ω]|[cdkmn]m|ft|in|mi|mc|sin|cos|tan|log|sec))\Z"
)
_VARIABLE = re.compile(
    r"(?:(?<![\w'’.&/°-])(?<!\d )[a-z]|\b(?:arr|args|argv|buf|lst|matrix|nums|vec))(?:\[\w+\]){0,9}\Z"
)
_IDENTIFIER = re.compile(r"[A-Za-z_](?:\[\w+\]){0,9}\Z")
_FIRST_OR_SLICE = re.compile(r"0|-\d+|\d*:-?\d*")
_GOES_ON = re.compile(r"(?:\[\w+\]){0,9}(?: ?[=+*/<>]| [a-z]|\.[a-z])")
_OPERATOR = re.compile(r"(?:\[\w+\]){0,9} (?:[=+*/<>]|[=!<>+-]=) ")
_HOLDS_NUMBERS = re.compile(r"\b(?:interval|range|array|list|vector|shape) \Z")
_DEFINES_A_FOOTNOTE = re.compile(r"^[ \t]*\[\^[^\]\n]+\]:", re.MULTILINE)
# In these styles the ids stand among other text.
_IDS_WITHIN = {
    "data": re.compile(r"(?<=[(,]) ?(\w[\w-]*)"),
    "turns": re.compile(f"({styles.TURN})", re.IGNORECASE),
    "private": re.compile(r"(?<![^\ue202])(?!L\d+(?:-L\d+)?(?![^\ue202]))([^\ue202]+)"),
    "sentences": re.compile(r"(?<![^, ])(\d+)(?:-\d+(?::\d+)?)?(?![^, ])"),
}
_WORDS = re.compile(r"[^\W\d]+(?: [\w'’%$.,:!-]+){2,}")
_IN_PROSE = ("attributed", "subject")
_ANY_WORD = ("tag", "granite", "attribute", "grok", "latex")


@dataclass(frozen=True, slots=True)
class Marker:
    """A citation marker such as "[1, 3]", with the ids that it names."""

    start: int
    end: int
    inside: str
    cited: tuple[CitedId, ...]  # empty where it looks like a citation but cannot be read
    # Markup, such as a closing tag, cites nothing. A stray may be a citation, but names no source, and stays.
    kind: Literal["citation", "markup", "stray"] = "citation"
    opens: bool = False  # whether it stands before the words that it is about
    unread: tuple[int, int] | None = None  # words in it that name no source


def find_markers(
    answer: str,
    source_ids: Collection[str],
    pattern: re.Pattern[str] | None = None,
    *,
    widest_range: int = 1,
    names: Names | None = None,
) -> Iterator[Marker]:
    """Find markers outside code: in any known style, or by a user's `pattern` whose first group holds the ids."""
    reader = IdReader(source_ids, names or Names(), widest_range)
    if pattern:
        for match in pattern.finditer(styles.INLINE_CODE.sub(lambda code: "\0" * len(code[0]), answer)):
            if match[1] and match.start() <= match.start(1) and match.end(1) <= match.end() and "\0" not in match[0]:
                yield Marker(*match.span(), match[1], reader.read(match[1], match.start(1), any_word=True))
        return
    known = styles.MARKER_OR_PROSE if styles.MAY_CITE_IN_PROSE.search(answer) else styles.MARKER
    at = done = 0
    while found := known.search(answer, at):
        groups = found.groupdict()
        style = next((style for style in styles.STYLES if groups.get(style)), None)
        markers = _read(found, style, reader, done) if style and not _is_something_else(found, style, reader) else []
        if markers and done and markers[0].start == done + 1 and answer[done + 1].isupper():
            markers[0] = replace(markers[0], opens=True)  # "A. [1] Source 2 says that B."
        yield from markers
        done = max(one.end for one in markers) if markers else done
        # Brackets that are no marker may hold one.
        at = done if markers else found.start() + 1 if style in ("round", "tag", "labelled") else found.end()


def _read(match: re.Match[str], style: str, reader: IdReader, done: int) -> list[Marker]:
    inside, at = match[style], match.start(style)
    if match[0] == f"[{inside}]" and inside in reader.ids and not reader.names.entries:  # nearly every marker
        end = at + len(inside)
        return [Marker(*match.span(), inside, (CitedId(inside, at, end, end, (at, end)),))]
    if style == "silent":
        opens = "start" in inside or inside.endswith(("\ue203", "e200", "e203"))
        return [Marker(*match.span(), inside, (), "markup", opens, _words_in(match, *match.span()))]
    if style == "anchor" or (match["link"] and _ADDRESS.search(match["address"])):
        return _link(match, style, "href" if style == "anchor" else "address", reader)
    if style == "round":
        return _in_round_brackets(match, reader, done)
    if style in ("autolink", "by_file", "labelled"):
        named = reader.read_names(inside.rstrip(" .*_\r"), at, strict=style == "by_file")
        named = tuple(replace(one, form="address") if style == "autolink" else one for one in named)
        is_marker = named or style != "labelled" or URL.search(inside)
        return [Marker(*match.span(), inside, named, "citation" if named else "stray")] * bool(is_marker)
    return _with_ids(match, style, reader)


def _with_ids(match: re.Match[str], style: str, reader: IdReader) -> list[Marker]:
    answer, inside, at = match.string, match[style], match.start(style)
    if within := _IDS_WITHIN.get("sentences" if match["sentences"] and inside[0].isdigit() else style):
        ids = ((one[1], at + one.start(1), at + one.end()) for one in within.finditer(inside))
        cited = tuple(replace(reader.one(written, start), stop=stop) for written, start, stop in ids)
    else:
        cited = () if style == "opaque" else reader.read(inside, at, any_word=style in _ANY_WORD)
    opens = style == "span" or (style == "attribute" and not match["alone"])
    marker = Marker(match.start(), match.start("link") if match["link"] else match.end(), inside, cited, opens=opens)
    if cited and style not in _IN_PROSE:
        return [replace(marker, unread=_words_among(match, cited, marker.end))]
    if cited or style not in ("brackets", "wide", "tag") or _LOOKS_LIKE_IDS.fullmatch(inside.strip()):
        return [marker]
    if (label := _LINK_LABEL.match(answer, marker.end)) and label[1] in reader.names.by_label:  # "[its words][label]"
        is_apart = answer.endswith("(", 0, marker.start) and not states_something(inside)
        return [replace(marker, kind="markup", unread=match.span(style))] * is_apart
    return [] if _NO_CITATION.fullmatch(inside) or styles.MARKER.search(inside) else [replace(marker, kind="stray")]


def _words_among(match: re.Match[str], cited: Sequence[CitedId], end: int) -> tuple[int, int] | None:
    """Find words between or after a marker's ids, which no model will read."""
    gaps = zip((one.stop for one in cited), [*(one.start for one in cited[1:]), end], strict=True)
    found = [words for gap in gaps if (words := _words_in(match, *gap))]
    return (found[0][0], found[-1][1]) if found else None


def _words_in(match: re.Match[str], start: int, end: int) -> tuple[int, int] | None:
    found = _WORDS.search(match.string, start, end)
    return found.span() if found else None


def _link(match: re.Match[str], label: str, address: str, reader: IdReader) -> list[Marker]:
    """Read a link. One that is part of its sentence cites by its address, and its words stay."""
    (start, end), words, place = match.span(), match[label], match.span(address)
    by_label = reader.read(words, match.start(label), strict=True)
    by_address = reader.address(match[address], place[0])
    is_name = bool(by_label or author_and_year(words) or _SITE_OR_WORD.fullmatch(words))
    is_apart = _APART.search(match.string, max(0, start - 9), start) and _ENDS_APART.match(match.string, end)
    if match.string.endswith("!", 0, start) and not by_label:  # an image
        return []
    is_id = by_label and by_label[0].form in ("id", "entry")
    if _POINTS_TO.search(match.string, max(0, start - 30), start) and not (is_apart or is_id):
        return [Marker(start, end, words, (), "stray")] * (not by_address)
    if by_label and (not by_address or any(one.source == by_address.source for one in by_label)):
        marker = Marker(start, end, words, tuple(replace(one, address=place) for one in by_label))
        is_astray = not by_address and reader.names.has_urls and URL.match(match[address]) and reader.knows(by_label[0])
        return [marker, *[Marker(*place, words, (), "stray")] * bool(is_astray)]
    if is_id and by_address:  # a reader follows the address
        cited = replace(by_label[0], source=by_address.source, sources=by_address.sources, pages=by_address.pages)
        return [Marker(start, end, words, (replace(cited, literal=None, address=place, problem=by_address.problem),))]
    if is_name or (is_apart and (reader.names.titled(words) or not states_something(words))):
        found = by_address or next(iter(reader.read(words, match.start(label))), None)
        if found := found or reader.address(match[address], place[0], or_unknown=True):
            first, last = match.span(label)
            cited = replace(found, start=first, end=last, stop=last, literal=None, form="label", address=place)
            unread = None if is_name or reader.names.titled(words) else (first, last)
            return [Marker(start, end, words, (replace(cited, page_at=None),), unread=unread)]
    if not by_address:
        return [Marker(start, end, words, (), kind="stray")] * (not match[address].startswith(("#", "mailto:")))
    if label == "anchor":
        tag_end = match.start(label)
        return [
            Marker(start, tag_end, words, (by_address,), opens=True),
            Marker(match.end(label), end, "", (), "markup"),
        ]
    opening, closing = match.start(label), match.start("link")
    return [
        Marker(start, opening, "", (), "markup", opens=True),
        Marker(match.end(label), closing, "", (), "markup"),
        Marker(closing, end, words, (by_address,)),
    ]


def _in_round_brackets(match: re.Match[str], reader: IdReader, done: int) -> list[Marker]:
    """Most round brackets hold prose, so only a name that could be nothing else counts."""
    answer, inside, (start, end) = match.string, match["round"], match.span()
    year = styles.YEAR_AND_PAGE.fullmatch(inside)
    before = year and styles.BEFORE_A_YEAR.match(answer, max(done, start - 120), start)
    if year and before:
        after = styles.AFTER_A_YEAR.match(answer, end)
        words = before["authors"].split(" ")
        is_citation = bool(before["lead"] or after or "et al" in before["authors"])
        # The words before the author may have capitals too: "As Smith (2020) says".
        for authors in (" ".join(words[skip:]) for skip in range(len(words))):
            first, last = start - 1 - len(authors), match.start("round") + year.end("year")
            citation = f"{_POSSESSIVE.sub('', authors)} {year['year']}"
            cited = reader.narrative(citation, answer, first, last, match.end("round"))
            if cited and (is_citation or cited.sources[0].author or reader.names.entries):  # or else a film's title
                if before["lead"] or after:
                    end = after.end() if after else end + answer.startswith(",", end)
                first = before.start() if before["lead"] else first
                opens = answer[first].isupper() and answer.startswith(" ", end)
                return [Marker(first, end, inside, (cited,), opens=opens)]
        return [Marker(before.start("authors"), end, inside, (), "stray")] if is_citation else []
    if named := reader.read_names(inside, start + 1, strict=True) or reader.read_keys(inside, start + 1):
        return [Marker(start, end, inside, named)]
    may_cite = _MAY_CITE.match(inside) or author_and_year(inside.partition(";")[0].removeprefix("e.g., "))
    return [Marker(start, end, inside, (), "stray")] if may_cite and not styles.NAMES_A_SOURCE.search(inside) else []


def _is_something_else(match: re.Match[str], style: str, reader: IdReader) -> bool:
    """Tell a power, a subscript, an interval, a year or a footnote's definition from a marker."""
    answer, (start, end), inside = match.string, match.span(), match[style]
    near = max(0, start - 24)
    if style in ("superscript", "raised"):
        return bool(_BEFORE_A_POWER.search(answer, max(0, start - 5), start))
    if inside.startswith("^") and _DEFINES_A_FOOTNOTE.match(answer, start):
        return True
    if style == "brackets" and not match["link"]:
        is_index = _FIRST_OR_SLICE.fullmatch(inside) and inside not in reader.ids and _GOES_ON.match(answer, end)
        if _VARIABLE.search(answer, near, start) or (is_index and _IDENTIFIER.search(answer, near, start)):
            return True
        if _OPERATOR.match(answer, end) and _IDENTIFIER.search(answer, near, start):
            return True
        is_list = "," in inside and any(one.strip() not in reader.ids for one in inside.split(","))
        if is_list and _HOLDS_NUMBERS.search(answer, near, start):
            return True
    return style != "round" and bool(YEAR.fullmatch(inside)) and inside not in reader.ids


def unfinished_marker(text: str, pattern: re.Pattern[str] | None = None) -> int:
    """Find where a marker may have begun that more text would complete; else the text's end."""
    marker = pattern.pattern if pattern else styles.ANY_MARKER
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
