"""The Markdown around an answer's sentences: lists, tables, code and a closing list of references."""

import re
from collections.abc import Iterator, Sequence

from citetrace.text.sentences import sentence_bounds

_REFERENCES = r"[#*_ \t]{0,20}(?:sources?|references?|citations?|bibliography|works cited|footnotes)[*_: \t]{0,20}"
REFERENCES_LABEL = re.compile(_REFERENCES, re.IGNORECASE)
_ENTRY = re.compile(r"[-*• \t]*(?:(?P<bracketed>\[[^\]]{1,200}\](?P<colon>:)?)|\d{1,3}[.)](?= ))[^\w]{0,9}\w")
_BULLET = re.compile(r"[ \t>]*(?:[-*+•]|\d{1,3}[.)])[ \t]+|[ \t]*>[ \t>]*")
_ADDRESS = re.compile(r"https?://|www\.|\bdoi\b|\.(?:pdf|docx?|html?|txt|md)\b", re.IGNORECASE)
_LINE = re.compile(r"[^\n\r]+")
_LONGEST_LIST = 2000


def body_end(answer: str) -> int:
    """Where a closing list of references begins. It names the sources and claims nothing.

    It has a heading, or else each of its lines is a footnote or gives an address.
    """
    if "\n" not in answer:
        return len(answer)
    at = end = len(answer)
    entries, certain = 0, True
    for line in reversed(answer.split("\n")[-_LONGEST_LIST:]):
        at -= len(line) + 1
        if at < 0:
            break
        if not line.strip(" \t\r-_"):
            continue
        if REFERENCES_LABEL.fullmatch(line.rstrip()):
            return at if entries else end
        entry = _ENTRY.match(line)
        if not entry and not (_BULLET.match(line) and _ADDRESS.search(line)):
            break
        entries += 1
        certain = certain and bool(entry and entry["bracketed"] and (entry["colon"] or _ADDRESS.search(line)))
        end = at if certain else end
    return end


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
