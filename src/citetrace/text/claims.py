"""Split an answer into claims, and give each citation its claim."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from citetrace.io.records import DEFAULT_LIMITS, Attribution, Limits, Source, Span
from citetrace.text.blocks import Aside, blank_out, find_blocks
from citetrace.text.ids import CitedId
from citetrace.text.markers import Marker, find_markers
from citetrace.text.markup import BULLET, EMOJI_RUN
from citetrace.text.names import Names
from citetrace.text.references import Reference, find_references
from citetrace.text.sentences import LINE, has_words, sentence_bounds
from citetrace.text.styles import BLOCK_OPENER, REFERENCES_LABEL

FULL_STOPS = ".!?。！？।؟"
_MARKUP_PER_CITATION = 4
_NO_BREAK_SPACE = re.compile("[\xa0\u202f]")
BETWEEN_MARKERS = re.compile(r"[ \t]*+(?:[,;]|and)?[ \t]*+")
_NEW_SENTENCE = re.compile(r"[ \t]++[*_]{0,3}(\S)")
_ENDS_A_SENTENCE = re.compile(r"[.!?][*_]{0,3}\Z")
_BEFORE_A_SENTENCE = re.compile(r"(?:\A|[\n.!?。！？:])[-*_• \t]*\Z")
_EMPHASIS = re.compile(r"(`[^`\n]{1,300}`|\d\*\*(?=\d))|\*\*|(?<!\w)__|__(?!\w)")  # group 1 is not emphasis
_FROM_THE_SOURCES = re.compile(
    r"(?:based on|according to) (?:the|these) (?:(?:given|provided|above|information|in|from|the) ){0,5}"
    r"(?:passages?|sources?|documents?|context|information|texts?)(?: provided| given| above)?, (?=\w)",
    re.IGNORECASE,
)
_BULLET_OR_QUOTE = re.compile(
    rf"[ \t>]*+#{{1,6}}[ \xa0]++(?:{BULLET.pattern})?|{BULLET.pattern}|[ \t]*+>[ \t>]*|\*\*\d{{1,3}}[.)]\*\* +"
)


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence of an answer."""

    span: Span  # in the answer, ending before any closing markers
    text: str  # without markers, emphasis or full stop, so that it is the same in every style of citing
    extent: Span  # with its full stop, and the markers on its line that belong to it


@dataclass(frozen=True, slots=True)
class Mention:
    """One citation of one source."""

    source: str
    claim: int | None
    marker: Span | None  # None for a structured citation
    cited: CitedId | None  # None where the marker could not be read or does not hold the id
    shown_at: tuple[int, int]  # what stands for it in the answer: its marker, its part of one, or nothing
    problem: str | None = None  # why no source can be read for it, if its marker shows that
    opens: bool = False  # whether its marker stands before the words that it is about

    @property
    def span(self) -> Span | None:
        """The span of the source's id, if it stands in the text."""
        literal = self.cited and self.cited.literal
        return Span(start=literal[0], end=literal[1]) if literal else None


@dataclass(frozen=True, slots=True)
class ParsedAnswer:
    """An answer's sentences and citations."""

    sentences: list[Sentence]  # not all of them are claims
    mentions: list[Mention]
    asides: Sequence[Aside] = ()  # text that is in no sentence
    strays: Sequence[Span] = ()  # text that may be a citation, but names no source
    closers: Sequence[str] = ()  # of the blocks that are open at its end
    names: Names = field(default_factory=Names, compare=False, repr=False)


class _Prose:
    """An answer without its markers and the spaces before them, with a map back to the answer's offsets."""

    def __init__(self, answer: str, markers: list[Marker]) -> None:
        pieces = []
        self.cuts: list[int] = []  # where each marker was taken out
        self.leading: list[bool] = []  # whether it opens its sentence, as "According to Source 1," does
        self.runs: list[Span] = []  # the run of markers that it stands in
        self._removed = [0]
        done = length = 0
        clusters = _clusters(answer, markers)
        opening = {marker.start for marker in markers if marker.opens}
        for (start, end, count), in_prose in zip(clusters, _leading(answer, clusters), strict=True):
            piece, leads = answer[done:start], in_prose or start in opening
            pieces.append(piece if leads or answer[end : end + 1].isalnum() else piece.rstrip(" \t\u00a0"))
            length += len(pieces[-1])
            self.cuts += [length] * count
            self.leading += [leads] * count
            self.runs += [Span(start=start, end=end)] * count
            self._removed += [end - length] * count
            done = end
        self.text = "".join(pieces) + answer[done:]

    def sentences(self) -> list[tuple[int, int]]:
        """Split into sentences. A marker beside a full stop ends one, even after an apparent abbreviation."""
        bounds = {0, len(self.text)}
        for cut, leads in zip(self.cuts, self.leading, strict=True):
            end = cut + self.text.startswith(".", cut)
            following = _NEW_SENTENCE.match(self.text, end)
            if following and following[1].isupper() and _ENDS_A_SENTENCE.search(self.text, max(0, end - 4), end):
                bounds.add(end)
            elif leads and self.text[max(0, cut - 3) : cut].rstrip().endswith(tuple(FULL_STOPS)):
                bounds.add(cut)
        found = (one for start, end in pairwise(sorted(bounds)) for one in _statement_bounds(self.text, start, end))
        return [(self._after_cited_emoji(start, end), end) for start, end in found]

    def _after_cited_emoji(self, start: int, end: int) -> int:
        """Move a sentence's start past an emoji that closes the one before, as in "A. 🎉 [1] B."."""
        emoji = self.text.endswith(" ", 0, start) and EMOJI_RUN.match(self.text, start, end)
        return emoji.end() if emoji and bisect_right(self.cuts, start) < bisect_right(self.cuts, emoji.end()) else start

    def in_answer(self, start: int, end: int) -> Span:
        start += self._removed[bisect_right(self.cuts, start)]
        return Span(start=start, end=end + self._removed[bisect_left(self.cuts, end)])


def parse_answer(
    answer: str,
    source_ids: Collection[str],
    attributions: Sequence[Attribution] = (),
    *,
    pattern: re.Pattern[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    sources: Sequence[Source] = (),
) -> ParsedAnswer:
    """Find an answer's sentences and citations.

    A `pattern` replaces the known styles of marker. Given the `sources`, a citation may also name one.
    """
    blocks, closers = find_blocks(answer) if BLOCK_OPENER.search(answer) else ([], [])
    answer = blank_out(answer, blocks) if blocks else answer
    may_list = "\n" in answer.strip()
    # Typesetting puts these inside "p. 3" and "Orr, 2019".
    spaced = answer if _NO_BREAK_SPACE.search("".join(source_ids)) else _NO_BREAK_SPACE.sub(" ", answer)
    lists, references = find_references(spaced, source_ids, Names(sources), limits) if may_list else ([], [])
    answer, spaced = (blank_out(text, lists) if lists else text for text in (answer, spaced))
    names = Names(sources, [one.entry for one in references])
    found = find_markers(
        answer if pattern else spaced, source_ids, pattern, widest_range=limits.range_width, names=names
    )
    markers, strays = _within_limit(found, len(attributions), limits)
    named: dict[tuple[int, int], list[str]] = {}  # markers whose sources are given beside the answer
    for one in attributions:
        if one.marker and one.marker.end <= len(answer):
            named.setdefault((one.marker.start, one.marker.end), []).append(one.source)
    markers = _with_named(markers, named) if named else markers
    prose = _Prose(answer, markers)
    sentences = prose.sentences()
    limits.require("sentences", len(sentences))
    if spanned := [one for one in attributions if one.marker is None]:
        sentences = _join_cited_sentences(sentences, prose, spanned)
    starts = [start for start, _ in sentences]
    claims = [_claim(start, end, prose) for start, end in sentences]
    mentions = [_invented(one) for one in references if one.entry.invented]
    for marker, cut, leads, run in zip(markers, prose.cuts, prose.leading, prose.runs, strict=True):
        claim = _claim_of_marker(cut, starts, prose.text, leads=leads, opens=marker.opens)
        if claim is not None:
            claims[claim] = _with_run(claims[claim], run, answer)
        if claim is not None and REFERENCES_LABEL.fullmatch(claims[claim].text):
            claim = None  # "Sources: [1]" does not say which sentence it backs
        mentions += _mentions(_as_written(marker, answer), claim, named.get((marker.start, marker.end)))
    mentions += _unmarked_mentions(spanned, claims, mentions) if spanned else []
    mentions.sort(key=lambda one: one.shown_at[1])
    if sources and all(one.title or one.file for one in sources):
        unnamed = (one for one in references if not (one.entry.sources or one.entry.invented))
        strays += [Span(start=one.start, end=one.end) for one in unnamed]
    labels = [Aside(*marker.unread, "marker") for marker in markers if marker.unread]
    strays = [one for one in strays if not any(start < one.end and one.start < end for start, end in named)]
    return ParsedAnswer(claims, mentions, [*blocks, *lists, *labels], strays, closers, names)


def _within_limit(found: Iterable[Marker], citations: int, limits: Limits) -> tuple[list[Marker], list[Span]]:
    """Collect the markers and the strays, and stop at the limit on citations."""
    markers, strays = [], []
    limits.require("citations", citations)
    for marker in found:
        if marker.kind == "stray":
            strays.append(Span(start=marker.start, end=marker.end))
            continue
        markers.append(marker)
        citations += (len(marker.cited) or 1) * (marker.kind == "citation")
        limits.require("citations", max(citations, len(markers) // _MARKUP_PER_CITATION))
    return markers, strays


def _as_written(marker: Marker, answer: str) -> Marker:
    """Give no span to an id that the answer spells with other spaces."""
    if not _NO_BREAK_SPACE.search(answer, marker.start, marker.end):
        return marker
    cited = (
        replace(one, literal=None) if one.literal and answer[slice(*one.literal)] != one.source else one
        for one in marker.cited
    )
    return replace(marker, cited=tuple(cited))


def _invented(reference: Reference) -> Mention:
    """Make a citation of an entry that is no source. All of the entry is its marker, so that `drop` removes it."""
    entry, span = reference.entry, Span(start=reference.start, end=reference.end)
    return Mention(entry.label or entry.text, None, span, None, (span.start, span.end), "no_such_source")


def _with_run(sentence: Sentence, run: Span, answer: str) -> Sentence:
    """Widen a sentence's extent to a run of its markers, unless that stands on another line."""
    start, end = sentence.extent.start, sentence.extent.end
    if "\n" in answer[run.end : start] + answer[end : run.start]:
        return sentence
    return replace(sentence, extent=Span(start=min(start, run.start), end=max(end, run.end)))


def _mentions(marker: Marker, claim: int | None, named: list[str] | None) -> list[Mention]:
    span, whole = Span(start=marker.start, end=marker.end), (marker.start, marker.end)
    if named:
        return [Mention(source, claim, span, None, whole) for source in named]
    if not marker.cited:
        return [Mention(marker.inside, claim, span, None, whole, "malformed_marker")] * (marker.kind == "citation")
    alone = marker.cited[0].start == marker.cited[-1].start
    return [
        Mention(one.source, claim, span, one, whole if alone else (one.start, one.stop), one.problem, marker.opens)
        for one in marker.cited
    ]


def _with_named(found: list[Marker], named: Collection[tuple[int, int]]) -> list[Marker]:
    given = [Marker(start, end, "", ()) for start, end in sorted(named)]
    ends = [marker.end for marker in given]
    for marker in found:
        after = bisect_right(ends, marker.start)
        if after == len(ends) or given[after].start >= marker.end:
            given.append(marker)
    return sorted(given, key=lambda marker: marker.start)


def _touched(one: Attribution, starts: list[int], ends: list[int]) -> range:
    """Find the sentences that a structured citation overlaps, or else the one before it."""
    first, stop = bisect_right(ends, one.start), bisect_left(starts, one.end)
    return range(first, stop) if first < stop else range(max(stop - 1, 0), min(max(stop, 1), len(starts)))


def _join_cited_sentences(
    sentences: list[tuple[int, int]], prose: _Prose, spanned: list[Attribution]
) -> list[tuple[int, int]]:
    """Join the sentences that one structured citation covers into one claim."""
    spans = [prose.in_answer(*sentence) for sentence in sentences]
    starts, ends = [span.start for span in spans], [span.end for span in spans]
    continued = {index for one in spanned for index in _touched(one, starts, ends)[1:]}
    joined: list[tuple[int, int]] = []
    for index, (start, end) in enumerate(sentences):
        joined.append((joined.pop()[0] if index in continued else start, end))
    return joined


def _unmarked_mentions(spanned: list[Attribution], claims: list[Sentence], marked: list[Mention]) -> list[Mention]:
    """Turn structured citations into mentions, one for each source and claim."""
    starts, ends = [claim.span.start for claim in claims], [claim.span.end for claim in claims]
    seen = {(mention.source, mention.claim) for mention in marked}
    mentions = []
    for one in spanned:
        claim = next(iter(_touched(one, starts, ends)), None)
        if (one.source, claim) not in seen:
            seen.add((one.source, claim))
            end = one.end if claim is None else ends[claim]
            mentions.append(Mention(one.source, claim, None, None, (end, end)))
    return mentions


def _clusters(answer: str, markers: list[Marker]) -> list[tuple[int, int, int]]:
    """Find each run of markers, with the commas between and parentheses around them, as (start, end, count)."""
    clusters: list[tuple[int, int, int]] = []
    opens = False
    for marker in markers:
        start, end, count = marker.start, marker.end, 1
        joins = clusters and opens == marker.opens and (not opens or clusters[-1][1] == start)
        opens = marker.opens
        if joins and BETWEEN_MARKERS.fullmatch(answer, clusters[-1][1], start):
            start, _, earlier = clusters.pop()
            count += earlier
        free = start > (clusters[-1][1] if clusters else 0)
        if free and answer[start - 1] == "(" and answer.startswith(")", end):
            start, end = start - 1, end + 1
        clusters.append((start, end, count))
    return clusters


def _leading(answer: str, clusters: list[tuple[int, int, int]]) -> list[bool]:
    """Tell which runs open a sentence: in prose, or in a line that begins with a marker and does not end with one."""
    starts, ends = {start for start, _, _ in clusters}, {end for _, end, _ in clusters}
    found, line_end, markers_lead = [], -1, False
    for start, end, _ in clusters:
        if start > line_end:
            line_start, line_end = answer.rfind("\n", 0, start) + 1, answer.find("\n", start) % (len(answer) + 1)
            last_word_end = line_start + len(answer[line_start:line_end].rstrip(". \r"))
            markers_lead = line_start in starts and last_word_end not in ends
        may_lead = (markers_lead or answer[start].isalpha()) and answer[end : end + 1] == " "
        found.append(may_lead and bool(_BEFORE_A_SENTENCE.search(answer, max(0, start - 8), start)))
    return found


def _claim_of_marker(cut: int, starts: list[int], prose: str, *, leads: bool, opens: bool) -> int | None:
    """Find the sentence that a marker stands in or follows; the next one if it opens its line or sentence."""
    if not starts:
        return None
    if opens:
        return max(bisect_right(starts, cut + prose.startswith((" ", "\n"), cut)) - 1, 0)
    following = bisect_left(starts, cut)
    if following < len(starts) and starts[following] - cut < 8 and "\n" not in prose[cut : starts[following]]:
        before = prose[max(0, cut - 8) : cut]
        if leads or (not before.rpartition("\n")[2].strip("-*+•0123456789.) \t") and (cut <= 8 or "\n" in before)):
            return following
    return max(following - 1, 0)


def _claim(start: int, end: int, prose: _Prose) -> Sentence:
    text = prose.text[start:end].rstrip(FULL_STOPS + " ") or prose.text[start:end]
    bare_end = start + len(text)
    marked_before_stop = bisect_left(prose.cuts, bare_end) < bisect_left(prose.cuts, end)
    before = bisect_right(prose.cuts, start) - 1
    lead = _FROM_THE_SOURCES.match(text)
    if lead or (before >= 0 and prose.leading[before] and start - prose.cuts[before] <= 1):
        text = text[lead.end() if lead else 0 :]
        text = text[0].upper() + text[1:]
    span = prose.in_answer(start, bare_end if marked_before_stop else end)
    return Sentence(span, _EMPHASIS.sub(r"\1", text).strip() or text, prose.in_answer(start, end))


def _statement_bounds(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Split text[start:end] into sentences. A line break ends one, bullets are dropped, and a table row is one."""
    for line in LINE.finditer(text, start, end):
        first, last = line.span()
        if line[0].lstrip().startswith("|"):
            row = line[0].strip("| \t")
            if has_words(row):
                first += line[0].index(row)
                yield first, first + len(row)
            continue
        if (first == 0 or text[first - 1] in "\r\n") and (bullet := _BULLET_OR_QUOTE.match(text, first, last)):
            first = bullet.end()
        yield from sentence_bounds(text[first:last], first)
