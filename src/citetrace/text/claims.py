"""Split an answer into claims, and give each citation its claim."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from citetrace.records import Span
from citetrace.text.markers import Marker, find_markers
from citetrace.text.sentences import find_sentences

_FULL_STOPS = ".!?。！？"
_BETWEEN_MARKERS = re.compile(r"[ \t]*(?:[,;]|and)?[ \t]*")
_NEW_SENTENCE = re.compile(r"[ \t]+(\S)")
_REFERENCES = r"[#*_ \t]*(?:sources?|references?|citations?|bibliography)[*_: \t]*"
_REFERENCES_LABEL = re.compile(_REFERENCES, re.IGNORECASE)
_REFERENCES_HEADING = re.compile(rf"\n{_REFERENCES}\r?\n", re.IGNORECASE)
_REFERENCE = re.compile(r"[-* \t]*\[[^\]]+\]\W*\w|\s*$")


@dataclass(frozen=True)
class Sentence:
    span: Span  # in the answer, ending before any closing markers
    text: str  # without markers or full stop, so that it is the same in every style of citing


@dataclass(frozen=True)
class Mention:
    """One cited id."""

    source: str
    span: Span | None  # None in a marker that could not be read
    marker: Marker
    claim: int | None


@dataclass(frozen=True)
class ParsedAnswer:
    claims: list[Sentence]
    mentions: list[Mention]


class _Prose:
    """An answer without its markers and the spaces before them, and the way back to the answer's offsets."""

    def __init__(self, answer: str, markers: list[Marker]) -> None:
        pieces = []
        self.cuts: list[int] = []  # where each marker was taken out
        self._removed = [0]
        done = length = 0
        for start, end, count in _clusters(answer, markers):
            piece = answer[done:start]
            pieces.append(piece if answer[end : end + 1].isalnum() else piece.rstrip(" \t\u00a0"))
            length += len(pieces[-1])
            self.cuts += [length] * count
            self._removed += [end - length] * count
            done = end
        self.text = "".join(pieces) + answer[done:]

    def sentences(self) -> list[Span]:
        """A marker beside a full stop ends a sentence, even after what looks like an abbreviation."""
        bounds = {0, len(self.text)}
        for cut in self.cuts:
            end = cut + self.text.startswith(".", cut)
            following = _NEW_SENTENCE.match(self.text, end)
            if self.text[end - 1 : end] == "." and following and following[1].isupper():
                bounds.add(end)
        return [
            Span(start=start + span.start, end=start + span.end)
            for start, end in pairwise(sorted(bounds))
            for span in find_sentences(self.text[start:end], wrapped=False)
        ]

    def in_answer(self, span: Span) -> Span:
        start = span.start + self._removed[bisect_right(self.cuts, span.start)]
        return Span(start=start, end=span.end + self._removed[bisect_left(self.cuts, span.end)])


def parse_answer(answer: str, source_ids: Collection[str]) -> ParsedAnswer:
    answer = _without_reference_list(answer)
    markers = find_markers(answer, source_ids)
    prose = _Prose(answer, markers)
    sentences = prose.sentences()
    starts = [sentence.start for sentence in sentences]
    claims = [_claim(sentence, prose) for sentence in sentences]
    mentions = []
    for marker, cut in zip(markers, prose.cuts, strict=True):
        claim = _owner(cut, starts, prose.text)
        if claim is not None and _REFERENCES_LABEL.fullmatch(claims[claim].text):
            claim = None  # "Sources: [1]" does not say which sentence it backs
        mentions += [Mention(span.of(answer), span, marker, claim) for span in marker.ids]
        if not marker.ids:
            mentions.append(Mention(marker.inside, None, marker, claim))
    return ParsedAnswer(claims, mentions)


def _without_reference_list(answer: str) -> str:
    """A closing "References" heading over lines like "[1] Title" names the sources and claims nothing."""
    for heading in list(_REFERENCES_HEADING.finditer(answer))[-1:]:
        if all(_REFERENCE.match(line) for line in answer[heading.end() :].splitlines()):
            return answer[: heading.start()]
    return answer


def _clusters(answer: str, markers: list[Marker]) -> list[tuple[int, int, int]]:
    """Start, end and size of each run of markers, with the commas between them and parentheses around them."""
    clusters: list[tuple[int, int, int]] = []
    for marker in markers:
        start, end, count = marker.span.start, marker.span.end, 1
        if clusters and _BETWEEN_MARKERS.fullmatch(answer, clusters[-1][1], start):
            start, _, earlier = clusters.pop()
            count += earlier
        free = start > (clusters[-1][1] if clusters else 0)
        if free and answer[start - 1] == "(" and answer.startswith(")", end):
            start, end = start - 1, end + 1
        clusters.append((start, end, count))
    return clusters


def _owner(cut: int, starts: list[int], prose: str) -> int | None:
    """The sentence that a marker stands in or follows; the next one if the marker opens its line."""
    if not starts:
        return None
    following = bisect_left(starts, cut)
    opens_line = cut == 0 or prose[cut - 1] == "\n"
    if opens_line and following < len(starts) and prose.find("\n", cut, starts[following]) < 0:
        return following
    return max(following - 1, 0)


def _claim(sentence: Span, prose: _Prose) -> Sentence:
    text = sentence.of(prose.text).rstrip(_FULL_STOPS + " ")
    bare_end = sentence.start + len(text)
    marked_before_stop = bisect_left(prose.cuts, bare_end) < bisect_left(prose.cuts, sentence.end)
    span = Span(start=sentence.start, end=bare_end) if marked_before_stop else sentence
    return Sentence(prose.in_answer(span), text)
