"""The Markdown around an answer's sentences: lists, tables, code and a closing list of references."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from citetrace.text.sentences import sentence_bounds

_REFERENCES = r"[#*_ \t]{0,20}(?:sources?|references?|citations?|bibliography|works cited|footnotes)[*_: \t]{0,20}"
REFERENCES_LABEL = re.compile(_REFERENCES, re.IGNORECASE)
_ON_ONE_LINE = re.compile(rf"{_REFERENCES}\[[^\]]{{1,200}}\] ?[^\W\d]{{2}}(?<!an)", re.IGNORECASE)
_BULLET = re.compile(r"[ \t>]*+(?:[-*+•]|\d{1,3}[.)])[ \t]+|[ \t]*+>[ \t>]*")
_NAMED_ENTRY = re.compile(r"[-*• \t]*+(?:\[[^\]]{1,200}\]|(?:source|passage|document) \d+:)\W{0,9}\w", re.IGNORECASE)
_UNHEADED_ENTRY = re.compile(r"[-*• \t]*+\[\^?\d+\](?::|[^(].*(?:https?://|www\.))|\[\^[^\]]+\]:")
_MARKER = re.compile(r"\[(?:sources?:? ?)?\d[\d, –-]{0,20}\]", re.IGNORECASE)
_LINE = re.compile(r"[^\n\r]+")


def reference_lists(answer: str) -> list[tuple[int, int]]:
    """They name the sources and claim nothing. One has a heading, or ends the answer in footnotes or addresses."""
    if "\n" not in answer:
        return []
    lines = [line for line in _LINE.finditer(answer) if not line[0].isspace()]
    spans, listing = [], False
    for index, line in enumerate(lines):
        if listing and _is_entry(line[0]):
            spans.append(line.span())
            continue
        following = lines[index + 1][0] if index + 1 < len(lines) else ""
        listing = bool(REFERENCES_LABEL.fullmatch(line[0])) and _is_entry(following)
        if listing or _ON_ONE_LINE.match(line[0]):
            spans.append(line.span())
    closing = takewhile(lambda line: _UNHEADED_ENTRY.match(line[0]) and _is_entry(line[0]), reversed(lines[1:]))
    return sorted({*spans, *(line.span() for line in closing)})


def _is_entry(line: str) -> bool:
    """A line that goes on to cite something is a claim."""
    opening = _NAMED_ENTRY.match(line) or _BULLET.match(line) or re.match(r"[ \t]{2}|https?://", line)
    return bool(opening and not _MARKER.search(line, opening.end()))


def blank_out(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Line breaks take their place, so that offsets hold."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [text[done:start], "\n" * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def statement_bounds(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The sentences of text[start:end]. A line break ends one, a bullet is no part of one, and a table's row is one."""
    for line in _LINE.finditer(text, start, end):
        first, last = line.span()
        if line[0].lstrip().startswith("|"):
            row = line[0].strip("| \t")
            if any(map(str.isalnum, row)):
                first += line[0].index(row)
                yield first, first + len(row)
            continue
        if (first == 0 or text[first - 1] in "\r\n") and (bullet := _BULLET.match(text, first, last)):
            first = bullet.end()
        yield from sentence_bounds(text[first:last], first)
