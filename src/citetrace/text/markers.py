"""Find citation markers in an answer."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from citetrace.records import Span

# Code comes first so that brackets inside it are consumed and never seen as markers.
_CODE_OR_BRACKETS = re.compile(
    r"^[ \t]*(?P<fence>```|~~~)[^`\n]*\n(?s:.*?)(?:^[ \t]*(?P=fence)|\Z)"
    r"|`[^`\n]*`"
    r"|(?P<doubled>\[)?\[(?P<inside>[^\[\]\n]{1,500})\](?(doubled)\])(?:\([^\s()]*[/#][^\s()]*\))?"
    r"|[【(](?P<other_style>(?<=【)[^【】\n]{1,100}(?=】)"
    r"|(?:sources?|passages?|doc(?:ument)?s?)[ :#]*\d[^()\n]{0,40})[】)]",
    re.MULTILINE | re.IGNORECASE,
)
_ITEM = re.compile(r"\s*(?P<word>sources?(?:\s*:\s*|\s+))?(?P<id>[^,]*)", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9]+")
_YEAR = re.compile(r"(?:1[5-9]|20)[0-9]{2}")
_LOOKS_LIKE_A_MARKER = re.compile(
    r"\^?\d+\s*(?:(?:[,;:，、†&–\\-]|and\b|\d).*)?"
    r"|(?:(?:source|passage|doc|document|ref|reference|context|citation|id)s?[\s:#_.-]*|[sdpc])\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Marker:
    span: Span
    inside: str
    ids: tuple[Span, ...]  # empty where the brackets look like a citation but cannot be read


def find_markers(answer: str, source_ids: Collection[str]) -> list[Marker]:
    """`[1]`, `[1, 2]` and `[Source: 1]`. An id is a number, a source's id, or one word after "Source:"."""
    markers = []
    for match in _CODE_OR_BRACKETS.finditer(answer):
        inside = match["inside"] or match["other_style"]
        if inside is None or (_YEAR.fullmatch(inside) and inside not in source_ids):
            continue
        ids = _read_ids(inside, match.start("inside"), source_ids) if match["inside"] else ()
        if ids or _LOOKS_LIKE_A_MARKER.fullmatch(inside.strip()):
            markers.append(Marker(Span(start=match.start(), end=match.end()), inside, ids))
    return markers


def _read_ids(inside: str, offset: int, source_ids: Collection[str]) -> tuple[Span, ...]:
    if inside in source_ids:
        return (Span(start=offset, end=offset + len(inside)),)
    ids = []
    for item in inside.split(","):
        match = _ITEM.fullmatch(item.rstrip())
        assert match is not None  # every part of the pattern is optional
        named = ":" in (match["word"] or "") and re.fullmatch(r"[^\W\d]\S*", match["id"])
        if not (match["id"] and (match["id"] in source_ids or _NUMBER.fullmatch(match["id"]) or named)):
            return ()
        ids.append(Span(start=offset + match.start("id"), end=offset + match.end("id")))
        offset += len(item) + 1
    return tuple(ids)


def mark(answer: str, doubtful: Iterable[tuple[Marker, Span | None]]) -> str:
    """Put an asterisk after each of these citations: `[2]*`, or `[1, 2*]` where a marker holds several."""
    ends = sorted(span.end if span and len(marker.ids) > 1 else marker.span.end for marker, span in doubtful)
    return "*".join(answer[start:end] for start, end in pairwise([0, *ends, len(answer)]))
