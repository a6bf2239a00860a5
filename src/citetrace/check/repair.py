"""Write verdicts into an answer: mark and re-point citations, and cut it into the parts that a reader is shown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from citetrace.check.answers import Answer
from citetrace.check.display import Part
from citetrace.check.result import Citation, Claim
from citetrace.io.records import Span
from citetrace.text.claims import BETWEEN_MARKERS, FULL_STOPS, Mention
from citetrace.text.ids import CitedId
from citetrace.text.names import Names
from citetrace.text.styles import SUPERSCRIPTS

_RAISED = str.maketrans("0123456789", SUPERSCRIPTS)

_Edit = tuple[int, int, str]  # the text that takes the place of answer[start:end]
_Judged = Sequence[tuple[Mention, Citation]]


class _Target(NamedTuple):
    """Where a citation should point."""

    source: str
    page: int | None = None


def mark(answer: str, doubtful: Iterable[Mention]) -> str:
    """Put an asterisk after each doubtful citation: `[2]*`, or `[1, 2*]` where a marker holds several."""
    ends = sorted({mention.shown_at[1] for mention in doubtful})
    return "*".join(answer[start:end] for start, end in pairwise([0, *ends, len(answer)]))


def repoint(answer: Answer, citations: Sequence[Citation]) -> str:
    """Point each citation to its better source, if it has one."""
    text, judged = answer.record.answer, list(zip(answer.parsed.mentions, citations, strict=True))
    return _edited(text, 0, len(text), _marker_edits(answer, judged, drop=False))


def cut_into_parts(answer: Answer, citations: Sequence[Citation], claims: Sequence[Claim], span: Span) -> list[Part]:
    """Cut a span of the answer around the sentences and markers that have more than one form."""
    text, verdicts = answer.record.answer, dict(zip(answer.claims, claims, strict=True))
    judged = defaultdict[int | None, list[tuple[Mention, Citation]]](list)
    for mention, citation in zip(answer.parsed.mentions, citations, strict=True):
        judged[mention.claim].append((mention, citation))
    found = list(_marker_parts(answer, [one for one in judged[None] if one[1].verdict != "unchecked"], holds=True))
    style = next((one for one in answer.parsed.mentions if _shows_a_style(text, one)), None)
    for index, claim in verdicts.items():
        extent, own = answer.parsed.sentences[index].extent, judged[index]
        holds = _holds(answer, claim, own)
        inside = [one for one in own if one[0].marker and extent.start <= one[0].marker.start < extent.end]
        part = _part(answer, extent, inside, holds)
        if holds and not own and claim.better_source:
            target = _Target(claim.better_source, claim.evidence.page if claim.evidence else None)
            part = Part(text=part.text, cited=_with_citation(part.text, target, style, answer))
        found += [(extent, part), *_marker_parts(answer, [one for one in own if one not in inside], holds)]
    parts, done = [], span.start
    for place, part in sorted(found, key=lambda one: one[0].start):
        if done <= place.start < span.end and part != Part(text=place.of(text)):
            parts += [Part(text=text[done : place.start]), part]
            done = place.end
    return [part for part in (*parts, Part(text=text[done : span.end])) if part.text]


def _holds(answer: Answer, claim: Claim, judged: _Judged) -> bool:
    """Say whether a claim is supported by what it cites, once that is re-pointed."""
    sound = {one.better_source or one.source for mention, one in judged if not _stays_doubtful(answer, mention, one)}
    if claim.verdict is None:
        return bool(sound) or not judged
    return claim.verdict == "ok" or claim.better_source in sound


def _stays_doubtful(answer: Answer, mention: Mention, citation: Citation) -> bool:
    target, cited = _target(citation), mention.cited
    text, names = answer.record.answer, answer.parsed.names
    can_repoint = target and (not mention.marker or (cited and _name_like(text, names, cited, target)))
    return citation.verdict != "ok" and not can_repoint


def _target(citation: Citation) -> _Target | None:
    page = citation.evidence.page if citation.evidence else None
    return _Target(citation.better_source, page) if citation.better_source else None


def _marker_parts(answer: Answer, judged: _Judged, holds: bool) -> Iterator[tuple[Span, Part]]:
    """Make parts of the markers that stand apart from any sentence."""
    for marker, own in groupby(judged, lambda one: one[0].marker):
        if marker:
            part = _part(answer, marker, list(own), holds)
            yield marker, part if holds else Part(text=part.text, dropped="")


def _part(answer: Answer, span: Span, judged: _Judged, holds: bool) -> Part:
    text = answer.record.answer
    shown = _edited(text, span.start, span.end, _marker_edits(answer, judged, drop=False))
    if not holds:
        return Part(text=shown, marked=f"{shown} [unverified]", dropped="")
    if doubtful := dict.fromkeys(_as_cited(text, one[0]) for one in judged if _stays_doubtful(answer, *one)):
        without = _edited(text, span.start, span.end, _marker_edits(answer, judged, drop=True))
        label = f": {', '.join(doubtful)}" if all(doubtful) else ""
        return Part(text=shown, marked=f"{shown} [unverified{label}]", dropped=without)
    return Part(text=shown)


def _as_cited(text: str, mention: Mention) -> str:
    """Name a citation as its reader sees it. An entry of a reference list needs no name."""
    cited = mention.cited
    if cited and cited.form != "id":
        return text[cited.start : cited.end]
    return mention.source if cited or mention.problem != "no_such_source" else ""


def _marker_edits(answer: Answer, judged: _Judged, *, drop: bool) -> Iterator[_Edit]:
    """Re-point markers, and with `drop` take out the ids that stay doubtful."""
    text = answer.record.answer
    markers = [(marker, list(own)) for marker, own in groupby(judged, lambda one: one[0].marker) if marker]
    last_kept: Span | None = None
    for index, (marker, own) in enumerate(markers):
        kept = {one[0].cited: _target(one[1]) for one in own if not (drop and _stays_doubtful(answer, *one))}
        if not kept:
            following = markers[index + 1][0] if index + 1 < len(markers) else None
            yield _removal(text, last_kept, marker, following)
            last_kept = marker if last_kept and BETWEEN_MARKERS.fullmatch(text, last_kept.end, marker.start) else None
            continue
        last_kept, cited = marker, [mention.cited for mention, _ in own if mention.cited]
        yield marker.start, marker.end, _rewritten(text, answer.parsed.names, marker, cited, kept)


def _removal(text: str, before: Span | None, marker: Span, after: Span | None) -> _Edit:
    """Take out a marker with what joins it to its neighbour, or else with the space before it."""
    if before and BETWEEN_MARKERS.fullmatch(text, before.end, marker.start):
        return before.end, marker.end, ""
    if after and BETWEEN_MARKERS.fullmatch(text, marker.end, after.start):
        return marker.start, after.start, ""
    return marker.start - text.endswith(" ", 0, marker.start), marker.end, ""


def _shows_a_style(text: str, mention: Mention) -> bool:
    """Say whether a citation has a marker that another sentence could end with, unlike "according to Source 1"."""
    opening, cited = text[mention.marker.start] if mention.marker else "", mention.cited
    return bool(cited and cited.form != "address" and not mention.opens and not opening.isalpha() and opening != ",")


def _with_citation(sentence: str, target: _Target, style: Mention | None, answer: Answer) -> str:
    """Add a marker like that of `style`, on the same side of the full stop."""
    text, names, at = answer.record.answer, answer.parsed.names, len(sentence.rstrip(FULL_STOPS))
    marker = f" [{names.write(target.source, 'entry')}]"
    if style and style.marker and style.cited and _name_like(text, names, style.cited, target):
        cited = [one.cited for one in answer.parsed.mentions if one.cited and one.marker == style.marker]
        before = text[: style.marker.start]
        marker = " " * before[-1:].isspace() + _rewritten(text, names, style.marker, cited, {style.cited: target})
        marker = f" ({marker})" if before.endswith(" (") else marker
        at = len(sentence) if before.rstrip(" (").endswith(tuple(FULL_STOPS)) else at
    return sentence[:at] + marker + sentence[at:]


def _rewritten(
    text: str, names: Names, marker: Span, cited: Sequence[CitedId], kept: Mapping[CitedId | None, _Target | None]
) -> str:
    """Write a marker with only the `kept` ids, each pointed to its target if it has one. A range becomes a list."""
    if not cited or (len(kept) >= len(cited) and not any(kept.values())):
        return marker.of(text)
    items = [list(same) for _, same in groupby(cited, lambda one: one.start)]
    written, ends = "", [items[0][0].start, *(item[-1].stop for item in items)]
    for item, gap_start in zip(items, ends, strict=False):
        if words := _item(text, names, item, kept):
            written += (text[gap_start : item[0].start] if written else "") + words
    edits = [(ends[0], ends[-1], written)]
    if (page_at := cited[0].page_at) and page_at[0] < ends[0] and (to := kept.get(cited[0])) and to.page:
        edits.append((*page_at, str(to.page)))  # "page 2 of a.pdf"
    moved = ((one, target) for one in cited if (target := kept.get(one)) and _name_like(text, names, one, target))
    link, (first, target) = cited[0].address, next(moved, (None, None))
    if link and cited[0].form != "address" and (target or len(kept) < len(cited)):
        address = _name_like(text, names, replace(first, form="address"), target) if first and target else ""
        in_markdown = text[link[0] - 1] == "("  # its title goes with it
        edits.append((link[0] - 1, marker.end, address and f"({address})") if in_markdown else (*link, address))
    return _edited(text, marker.start, marker.end, edits)


def _item(text: str, names: Names, item: Sequence[CitedId], kept: Mapping[CitedId | None, _Target | None]) -> str:
    """Write one id or name with its page, or one range."""
    first, own = item[0], [(one, kept[one]) for one in item if one in kept]
    new = [target and _name_like(text, names, one, target) for one, target in own]
    if len(own) == len(item) and not any(new):
        return text[first.start : item[-1].stop]
    if len(item) > 1:
        return ", ".join(name or names.write(one.source, one.form) for name, (one, _) in zip(new, own, strict=True))
    if not (own and (name := new[0]) and (target := own[0][1])):
        return ""
    if first.page_at and target.page and first.page_at[0] >= first.end:
        return name + _edited(text, first.end, first.stop, [(*first.page_at, str(target.page))])
    return name + (text[first.end : first.stop] if first.form == "id" else "")


def _name_like(text: str, names: Names, cited: CitedId, target: _Target) -> str:
    """Name the target as `cited` names its source; empty if that cannot be done."""
    name = target.source if cited.form == "id" else names.write(target.source, cited.form)
    if text[cited.start] in SUPERSCRIPTS:
        return name.translate(_RAISED) if name.isdecimal() else ""
    if cited.page_at and cited.source == target.source:
        return text[cited.start : cited.end]
    if not (name and cited.pages and target.page) or cited.page_at or cited.form == "label":
        return name
    paged = {"address": f"{name}#page={target.page}", "narrative": f"{name[:-1]}, p. {target.page})"}
    return paged.get(cited.form, f"{name}, p. {target.page}")


def _edited(text: str, start: int, end: int, edits: Iterable[_Edit]) -> str:
    """Give text[start:end] with the edits made."""
    pieces = []
    for first, last, replacement in sorted(edits):
        pieces += [text[start:first], replacement]
        start = last
    return "".join(pieces) + text[start:end]
