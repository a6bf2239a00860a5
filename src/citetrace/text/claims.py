"""Split an answer into claims, and give each citation its claim."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass

from citetrace.records import Span
from citetrace.text.markers import Marker, find_markers
from citetrace.text.sentences import find_sentences

_FULL_STOPS = ".!?。！？"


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
        done = 0
        for marker in markers:
            piece = answer[done : marker.span.start]
            if not answer[marker.span.end : marker.span.end + 1].isalnum():
                piece = piece.rstrip(" \t\u00a0")
            pieces.append(piece)
            self.cuts.append(done + len(piece) - self._removed[-1])
            self._removed.append(marker.span.end - self.cuts[-1])
            done = marker.span.end
        self.text = "".join(pieces) + answer[done:]

    def in_answer(self, span: Span) -> Span:
        start = span.start + self._removed[bisect_right(self.cuts, span.start)]
        return Span(start=start, end=span.end + self._removed[bisect_left(self.cuts, span.end)])


def parse_answer(answer: str, source_ids: Collection[str]) -> ParsedAnswer:
    markers = find_markers(answer, source_ids)
    prose = _Prose(answer, markers)
    sentences = find_sentences(prose.text, wrapped=False)
    starts = [sentence.start for sentence in sentences]
    mentions = []
    for marker, cut in zip(markers, prose.cuts, strict=True):
        claim = _owner(cut, starts, prose.text)
        mentions += [Mention(span.of(answer), span, marker, claim) for span in marker.ids]
        if not marker.ids:
            mentions.append(Mention(marker.span.of(answer)[1:-1], None, marker, claim))
    return ParsedAnswer([_claim(sentence, prose) for sentence in sentences], mentions)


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
