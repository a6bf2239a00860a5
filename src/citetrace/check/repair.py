"""Write verdicts into an answer: mark and re-point citations, and cut it into the parts that a reader is shown."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from citetrace.check.answers import Answer
from citetrace.check.display import Part
from citetrace.check.result import Citation, Claim
from citetrace.io.records import Span
from citetrace.text.claims import BETWEEN_MARKERS, FULL_STOPS, Mention
from citetrace.text.markers import SUPERSCRIPTS

_RAISED = str.maketrans("0123456789", SUPERSCRIPTS)
_ADDRESS = re.compile(r"(?<=\])\(.*\)\Z")

_Edit = tuple[int, int, str]  # the text that takes the place of answer[start:end]
_Judged = Sequence[tuple[Mention, Citation]]


def mark(answer: str, doubtful: Iterable[Mention]) -> str:
    """Put an asterisk after each doubtful citation: `[2]*`, or `[1, 2*]` where a marker holds several."""
    ends = sorted({mention.shown_at[1] for mention in doubtful})
    return "*".join(answer[start:end] for start, end in pairwise([0, *ends, len(answer)]))


def repoint(answer: str, mentions: Sequence[Mention], sources: Sequence[str | None]) -> str:
    """Give each mention the source beside it, or leave it if that is None. A changed range becomes a list."""
    return _edited(answer, 0, len(answer), _repointings(answer, zip(mentions, sources, strict=True)))


def cut_into_parts(answer: Answer, citations: Sequence[Citation], claims: Sequence[Claim], span: Span) -> list[Part]:
    """Cut a span of the answer around the sentences and markers that have more than one form."""
    text, verdicts = answer.record.answer, dict(zip(answer.claims, claims, strict=True))
    judged = defaultdict[int | None, list[tuple[Mention, Citation]]](list)
    for mention, citation in zip(answer.parsed.mentions, citations, strict=True):
        judged[mention.claim].append((mention, citation))
    found = list(_marker_parts(text, [one for one in judged[None] if one[1].verdict != "unchecked"], holds=True))
    style = next((one for one in answer.parsed.mentions if _shows_a_style(text, one)), None)
    for index, claim in verdicts.items():
        extent, own = answer.parsed.sentences[index].extent, judged[index]
        holds = _holds(text, claim, own)
        inside = [one for one in own if one[0].marker and extent.start <= one[0].marker.start < extent.end]
        part = _part(text, extent, inside, holds)
        if holds and not own and claim.better_source:
            part = Part(text=part.text, cited=_with_citation(part.text, claim.better_source, style, answer))
        found += [(extent, part), *_marker_parts(text, [one for one in own if one not in inside], holds)]
    parts, done = [], span.start
    for place, part in sorted(found, key=lambda one: one[0].start):
        if done <= place.start < span.end and part != Part(text=place.of(text)):
            parts += [Part(text=text[done : place.start]), part]
            done = place.end
    return [part for part in (*parts, Part(text=text[done : span.end])) if part.text]


def _holds(text: str, claim: Claim, judged: _Judged) -> bool:
    """Say whether a claim is supported by what it cites, once that is re-pointed."""
    sound = {one.better_source or one.source for mention, one in judged if not _stays_doubtful(text, mention, one)}
    if claim.verdict is None:
        return bool(sound) or not judged
    return claim.verdict == "ok" or claim.better_source in sound


def _stays_doubtful(text: str, mention: Mention, citation: Citation) -> bool:
    better, cited = citation.better_source, mention.cited
    can_repoint = better and (not mention.marker or (cited and _written([better], text[cited.start])))
    return citation.verdict != "ok" and not can_repoint


def _marker_parts(text: str, judged: _Judged, holds: bool) -> Iterator[tuple[Span, Part]]:
    """Make parts of the markers that stand apart from any sentence."""
    for marker, own in groupby(judged, lambda one: one[0].marker):
        if marker:
            part = _part(text, marker, list(own), holds)
            yield marker, part if holds else Part(text=part.text, dropped="")


def _part(text: str, span: Span, judged: _Judged, holds: bool) -> Part:
    shown = _edited(text, span.start, span.end, _marker_edits(text, judged, drop=False))
    if not holds:
        return Part(text=shown, marked=f"{shown} [unverified]", dropped="")
    if doubtful := dict.fromkeys(one[1].source for one in judged if _stays_doubtful(text, *one)):
        without = _edited(text, span.start, span.end, _marker_edits(text, judged, drop=True))
        return Part(text=shown, marked=f"{shown} [unverified: {', '.join(doubtful)}]", dropped=without)
    return Part(text=shown)


def _marker_edits(text: str, judged: _Judged, *, drop: bool) -> Iterator[_Edit]:
    """Re-point markers, and with `drop` take out the ids that stay doubtful. A changed link loses its address."""
    markers = [(marker, list(own)) for marker, own in groupby(judged, lambda one: one[0].marker) if marker]
    last_kept: Span | None = None
    for index, (marker, own) in enumerate(markers):
        kept = [one for one in own if not (drop and _stays_doubtful(text, *one))]
        if not kept:
            following = markers[index + 1][0] if index + 1 < len(markers) else None
            yield _removal(text, last_kept, marker, following)
            last_kept = marker if last_kept and BETWEEN_MARKERS.fullmatch(text, last_kept.end, marker.start) else None
            continue
        last_kept, first, last = marker, own[0][0].cited, own[-1][0].cited
        edits = list(_repointings(text, ((mention, one.better_source) for mention, one in own)))
        if len(kept) < len(own) and first and last:
            ids = [one.better_source or one.source for _, one in kept]
            edits = [(first.start, last.end, _written(ids, text[first.start]))]
        if edits:
            yield marker.start, marker.end, _ADDRESS.sub("", _edited(text, marker.start, marker.end, edits))


def _removal(text: str, before: Span | None, marker: Span, after: Span | None) -> _Edit:
    """Take out a marker with what joins it to its neighbour, or else with the space before it."""
    if before and BETWEEN_MARKERS.fullmatch(text, before.end, marker.start):
        return before.end, marker.end, ""
    if after and BETWEEN_MARKERS.fullmatch(text, marker.end, after.start):
        return marker.start, after.start, ""
    return marker.start - text.endswith(" ", 0, marker.start), marker.end, ""


def _repointings(text: str, better: Iterable[tuple[Mention, str | None]]) -> Iterator[_Edit]:
    written = ((mention.cited, source) for mention, source in better if mention.cited)
    for (start, end), group in groupby(written, lambda one: (one[0].start, one[0].end)):
        own = list(group)
        ids = _written([source or cited.source for cited, source in own], text[start])
        if ids and any(source for _, source in own):
            yield start, end, ids


def _written(ids: Sequence[str], like: str) -> str:
    """Write ids as the character `like` is written; empty if they cannot be raised."""
    if like not in SUPERSCRIPTS:
        return ", ".join(ids)
    return ",".join(ids).translate(_RAISED) if all(map(str.isdecimal, ids)) else ""


def _shows_a_style(text: str, mention: Mention) -> bool:
    """Say whether a citation has a marker that another sentence could end with, unlike "according to Source 1"."""
    opening = text[mention.marker.start] if mention.marker else ""
    return bool(mention.cited) and not opening.isalpha() and opening != ","


def _with_citation(sentence: str, source: str, style: Mention | None, answer: Answer) -> str:
    """Add a marker like that of `style`, on the same side of the full stop."""
    text, marker, at = answer.record.answer, f" [{source}]", len(sentence.rstrip(FULL_STOPS))
    if style and style.marker and style.cited and (ids := _written([source], text[style.cited.start])):
        last = max(one.cited.end for one in answer.parsed.mentions if one.cited and one.marker == style.marker)
        before = text[: style.marker.start]
        marker = " " * before[-1:].isspace() + text[style.marker.start : style.cited.start] + ids
        marker = _ADDRESS.sub("", marker + text[last : style.marker.end])
        at = len(sentence) if before.rstrip(" ").endswith(tuple(FULL_STOPS)) else at
    return sentence[:at] + marker + sentence[at:]


def _edited(text: str, start: int, end: int, edits: Iterable[_Edit]) -> str:
    pieces = []
    for first, last, replacement in sorted(edits):
        pieces += [text[start:first], replacement]
        start = last
    return "".join(pieces) + text[start:end]
