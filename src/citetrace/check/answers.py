"""Parse records into answers, and make the queries that checking asks: do these sources support that sentence?"""

import re
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Self, TypeVar

from citetrace.check.passages import Passage, choose_passage
from citetrace.check.retrieval import Sources
from citetrace.check.scorers.signals.conflicts import Conflict, find_conflicts
from citetrace.errors import CitetraceError
from citetrace.io.batching import batched
from citetrace.io.folder import with_documents
from citetrace.io.kept import kept_keys, with_kept
from citetrace.io.records import DEFAULT_LIMITS, Failure, Limits, Record, Span, fail
from citetrace.io.shapes import Layout, to_record
from citetrace.model.interruption import pause
from citetrace.text.blocks import Aside
from citetrace.text.claims import Mention, ParsedAnswer, Sentence, parse_answer
from citetrace.text.conversation import only_converses
from citetrace.text.markers import compile_marker
from citetrace.text.markup import BULLET, TABLE_RULE, Excerpt, column_names, heading_of, row_in_words, without_markup
from citetrace.text.sentences import has_words
from citetrace.text.skipping import is_statement, link_titles, reason_to_skip
from citetrace.text.words import stems

# Words are compared within this much text, whatever the model reads: a whole book would overlap with any sentence.
_COMPARED_CHARACTERS = 2400
_MOST_BESIDE = 8
_SHORTEST_OPENING = 3  # content words

# Enough text to fill several forward passes, and little enough that results keep flowing.
BATCH_CHARACTERS = 16_000
_RECORD_OVERHEAD = 200


@dataclass(frozen=True, slots=True)
class ClaimInContext:
    """A sentence without markup, and the text before and above it."""

    words: Excerpt  # its places are in the answer
    previous: str = ""  # the sentence before, in the same line
    lead_in: str = ""  # of its list or table
    heading: str = ""
    opens_answer: bool = False


def _written_words(answer: str, sentence: Sentence, markers: Iterable[Span]) -> Excerpt:
    """Find the place in the answer of each character of a sentence's text."""
    pause()  # thousands of sentences take a second
    span, text = sentence.span, sentence.text
    in_markers = {at for marker in markers for at in range(marker.start, marker.end)}
    kept = [at for at in range(span.start, span.end) if at not in in_markers]
    written = "".join(answer[at] for at in kept)
    # The text is what was written with parts left out, such as an opening "Based on the sources,".
    places: list[int | None] = []
    at = max(0, written.find(text[1:12]) - 1)
    for character in text:
        while at < len(written) and written[at].casefold() != character.casefold():
            at += 1
        places.append(kept[at] if at < len(written) else None)
        at += 1
    return Excerpt(text, tuple(places))


def _in_context(answer: str, sentences: list[Sentence], written: list[Excerpt]) -> list[ClaimInContext]:
    """Give each sentence of an answer its context, in one pass down the lines."""
    lines = answer.split("\n")
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    numbers = [bisect_right(starts, sentence.span.start) - 1 for sentence in sentences]
    found: list[ClaimInContext] = []
    heading, columns = "", None
    leads: dict[int, str] = {}  # by indentation; -1 for a paragraph
    for index, (sentence, words, number) in enumerate(zip(sentences, written, numbers, strict=True)):
        pause()
        line, bullet = lines[number], BULLET.match(lines[number])
        if index and not all("|" in since for since in lines[numbers[index - 1] + 1 : number + 1]):
            columns = None
        empty_cells = answer.count("|", starts[number], sentence.span.start) - line.lstrip().startswith("|")
        above_rule = number + 1 < len(lines) and TABLE_RULE.fullmatch(lines[number + 1])
        if above_rule and not has_words(answer[sentence.extent.end : starts[number + 1]]):
            columns = [""] * empty_cells + column_names(words.text)
            words = row_in_words(words, [])
        else:
            words = words.without_markup() if columns is None else row_in_words(words, columns[empty_cells:])
        depth = len(bullet[1]) if bullet else -1 if columns is None else 0
        leads = {level: text for level, text in leads.items() if level < depth}
        previous = found[-1].words.text if index and numbers[index - 1] == number else ""
        found.append(ClaimInContext(words, previous, " ".join(leads.values()), heading, opens_answer=not index))
        if heading_of(line):
            heading = words.text.lstrip("# ").rstrip(":：")
        elif words.text.endswith((":", "：")):
            leads[depth] = words.text
    return found


@dataclass(frozen=True, eq=False)
class Answer:
    """A record with its sentences and citations found."""

    record: Record
    parsed: ParsedAnswer
    limits: Limits = DEFAULT_LIMITS  # which hold for its reference and candidates too
    passages: dict[object, Passage] = field(default_factory=dict, init=False)  # so that each is chosen once
    conversation: dict[int, bool] = field(default_factory=dict, init=False)  # of each uncited statement
    _written: list[Excerpt] = field(default_factory=list, init=False)
    _in_context: list[ClaimInContext] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, record: Record, pattern: re.Pattern[str] | None = None, limits: Limits = DEFAULT_LIMITS) -> Self:
        """Parse a record, or refuse one that is over a limit. `pattern` replaces the known styles of marker."""
        limits.require("sources", len(record.sources))
        limits.require("characters", len(record.answer) + sum(len(source.text) for source in record.sources))
        ids = {source.id for source in record.sources}
        parsed = parse_answer(
            record.answer, ids, record.attributions, pattern=pattern, limits=limits, sources=record.sources
        )
        return cls(record, parsed, limits)

    @cached_property
    def sources(self) -> Sources:
        """The sources that have text, by id."""
        return Sources(self.record.sources)

    @cached_property
    def citing(self) -> dict[int, list[Mention]]:
        """The citations of each sentence that has any."""
        citing = defaultdict(list)
        for mention in self.parsed.mentions:
            if mention.claim is not None:
                citing[mention.claim].append(mention)
        return dict(citing)

    @cached_property
    def claims(self) -> list[int]:
        """The indexes of the sentences that cite something, or state something and do not only converse."""
        self.find_conversation(only_converses)
        return sorted([*self.citing, *(index for index, converses in self.conversation.items() if not converses)])

    def find_conversation(self, converses: Callable[[str], bool]) -> None:
        """Ask of each uncited statement, once, whether it only converses. Do so before reading `claims`."""
        for index, sentence in enumerate(self.parsed.sentences):
            if (
                index not in self.citing
                and index not in self.conversation
                and is_statement(self.record.answer, sentence)
            ):
                self.conversation[index] = converses(without_markup(sentence.text))

    @property
    def abstains(self) -> bool:
        """Whether it converses, as a refusal does, and neither cites nor asserts anything."""
        speaks = any(self.conversation.values()) or any(one.reason == "question" for one in self.skipped)
        return not self.claims and not self.parsed.mentions and speaks

    @cached_property
    def skipped(self) -> list[Aside]:
        """All its text that is neither a claim nor a marker, in order."""
        text, claims = self.record.answer, set(self.claims)
        sentences = (one for index, one in enumerate(self.parsed.sentences) if index not in claims)
        asides = [Aside(one.span.start, one.span.end, reason_to_skip(text, one) or "conversation") for one in sentences]
        titles = link_titles(text, self.parsed.asides) if "](" in text else []
        return sorted([*self.parsed.asides, *asides, *titles], key=lambda one: one.start)

    # These two `pause`, so they must not hold the lock that Python 3.11's cached_property shares between answers.
    @property
    def written(self) -> list[Excerpt]:
        """Each sentence's text, with the places of its characters."""
        if not self._written:
            self._written[:] = [
                _written_words(self.record.answer, one, [m.marker for m in self.citing.get(index, ()) if m.marker])
                for index, one in enumerate(self.parsed.sentences)
            ]
        return self._written

    @property
    def in_context(self) -> list[ClaimInContext]:
        """Each sentence with its context."""
        if not self._in_context:
            self._in_context[:] = _in_context(self.record.answer, self.parsed.sentences, self.written)
        return self._in_context

    def continue_from(self, earlier: "Answer") -> int:
        """Take over what is known of a shorter draft, and count the first sentences that are unchanged."""
        if earlier.record.sources != self.record.sources:
            return 0
        vars(self)["sources"] = earlier.sources
        pairs = zip(earlier.in_context, self.in_context, strict=False)
        same = [*(one == other for one, other in pairs), False].index(False)
        kept = (index for index in earlier.conversation if index < same and index not in self.citing)
        self.conversation.update({index: earlier.conversation[index] for index in kept})
        return same

    def cited_by(self, claim: int) -> tuple[str, ...]:
        """List the readable sources that a sentence cites."""
        readable = (mention for mention in self.citing.get(claim, ()) if not self.unreadable_reason(mention))
        return tuple(dict.fromkeys(key for mention in readable for key in self.read_for(mention)))

    def read_for(self, mention: Mention) -> tuple[str, ...]:
        """List what a citation points to, as keys of `sources`: a source, a document's chunks, or some pages."""
        cited = mention.cited
        ids = [one.id for one in cited.sources] if cited and cited.sources else [mention.source]
        ids = [one for one in ids if one in self.sources]
        if not (cited and cited.pages):
            return tuple(ids)
        return tuple(key for key in self.sources.on_pages(ids, cited.pages) if self.sources[key].has_text)

    def citations(self) -> list["Query"]:
        """Make a query of each citation that can be read."""
        return [self.about_citation(mention) for mention in self.parsed.mentions if not self.unreadable_reason(mention)]

    def unreadable_reason(self, mention: Mention) -> str | None:
        """Give the reason why no model could read a citation, or None."""
        if mention.problem:
            return mention.problem
        if self.read_for(mention):
            return "no_claim" if mention.claim is None else None
        if not (source := self.record.source(mention.source)):
            return "no_such_source"
        if source.id in self.sources and mention.cited:
            return "empty_page" if self.sources.on_pages([source.id], mention.cited.pages) else "no_such_source"
        return "unreadable_source" if source.unreadable else "empty_source"

    def about_citation(self, mention: Mention) -> "Query":
        """Make the query of one citation against its own source."""
        assert mention.claim is not None
        own = self.read_for(mention)
        beside = tuple(source for source in self.cited_by(mention.claim) if source not in own)
        same = (other for other in self.citing[mention.claim] if other.source == mention.source)
        occurrence = next(count for count, other in enumerate(same) if other is mention)
        return Query(self, mention.claim, own, beside, self._part(mention) if beside else None, occurrence)

    def _part(self, mention: Mention) -> Span | None:
        """In "A [1], while B [2]", each run of markers vouches for the words since the run before."""
        assert mention.claim is not None
        if mention.marker is None:
            return None
        if mention.opens:  # a tag encloses its words
            later = (m.marker.start for m in self.citing[mention.claim] if m.marker and m.marker != mention.marker)
            start = mention.marker.end
            return Span(start=start, end=next((at for at in later if at > start), sys.maxsize))
        words = self.in_context[mention.claim].words
        letters = [at for at, one in zip(words.places, words.text, strict=True) if at is not None and one.isalnum()]
        # By the number of letters before it, the end of each run.
        runs = {bisect_left(letters, m.marker.start): m.marker.end for m in self.citing[mention.claim] if m.marker}
        cuts = sorted(runs)
        if len(cuts) < 2 or not cuts[0]:
            return None
        own = cuts.index(bisect_left(letters, mention.marker.start))
        if not own and len(stems(words.text[: words.places.index(letters[cuts[0] - 1]) + 1])) < _SHORTEST_OPENING:
            return None  # "Aspirin [1] and ..." and "According to [1], ..." state nothing yet
        start = runs[cuts[own - 1]] if own else 0
        return Span(start=start, end=mention.marker.start if own + 1 < len(cuts) else sys.maxsize)

    def about_claim(self, claim: int) -> "Query":
        """Make the query of a claim against its cited sources together, or all the sources if it cites none."""
        if claim not in self.citing:
            return Query(self, claim, tuple(self.sources))
        cited = self.cited_by(claim)
        whole = [source for source in self.sources if source in cited]
        return Query(self, claim, (*whole, *(page for page in cited if page not in self.sources)))


@dataclass(frozen=True)
class Query:
    """Do these sources support that sentence?"""

    answer: Answer
    claim: int  # an index into the answer's sentences
    sources: tuple[str, ...]
    co_cited: tuple[str, ...] = ()  # the sentence's other sources
    part: Span | None = None  # of the answer, if the sources vouch for only that part of the sentence
    occurrence: int = 0  # among the sentence's markers for this source, which replay reads one by one

    @property
    def text(self) -> str:
        """The sentence, without its markers."""
        return self.answer.parsed.sentences[self.claim].text

    def passage(self, characters: int | None) -> Passage:
        """Choose the text of the sources that fits in `characters`, by the words that it shares with the claim."""
        answer, key = self.answer, (self.claim, self.sources, characters)
        if key not in answer.passages:
            answer.passages[key] = choose_passage(self.text, [answer.sources[one] for one in self.sources], characters)
        return answer.passages[key]

    @property
    def overlap_passage(self) -> Passage:
        """The passage whose words are compared with the claim's."""
        return self.passage(_COMPARED_CHARACTERS)

    @property
    def co_cited_passages(self) -> list[Passage]:
        """The same for each other source that the sentence cites."""
        return [replace(self, sources=(source,)).overlap_passage for source in self.co_cited[:_MOST_BESIDE]]

    @cached_property
    def conflicts(self) -> list[Conflict]:
        """The details in which the claim differs from its passage."""
        beside = [quote for passage in self.co_cited_passages for quote in passage.quotes]
        return find_conflicts(self.text, self.overlap_passage.quotes, self.overlap_passage.titles, beside)


_Item = TypeVar("_Item", bound=Answer | Record | Failure)


@dataclass(frozen=True)
class RecordParser:
    """Makes answers of records in any known shape. It needs no model."""

    pattern: re.Pattern[str] | None = None
    layout: Layout = field(default_factory=Layout)
    limits: Limits = field(default_factory=Limits)
    keep: tuple[str, ...] = ()

    @classmethod
    def of(cls, marker: str | None, first_id: int, limits: Mapping[str, int] | None, keep: Iterable[str] = ()) -> Self:
        """Validate the options that `Checker` describes."""
        return cls(compile_marker(marker), Layout(first_id=first_id), Limits.of(limits), kept_keys(keep))

    def answer(self, data: Any, given: Any = None) -> Answer:
        """Parse one record, or pass an `Answer` on. If the record was made of `given`, that has the fields to keep."""
        if isinstance(data, Answer):
            return data
        record = to_record(self.opened(data), self.layout)
        if self.keep:
            record = with_kept(record, data if given is None else given, self.keep, self.layout)
        return Answer.of(record, self.pattern, self.limits)

    def opened(self, data: Any) -> Any:
        """Read the documents that a record gives as `Path` objects."""
        answer, sources = (data.get("answer"), data.get("sources")) if isinstance(data, Mapping) else (None, None)
        given = [answer, *(sources if isinstance(sources, list | tuple) else [sources])]
        return with_documents(data, self.limits) if any(isinstance(one, Path) for one in given) else data

    def answer_or_failure(self, data: Any, number: int) -> Answer | Failure:
        """Parse one record, or give a `Failure` that names it by its number."""
        try:
            return data if isinstance(data, Failure) else self.answer(data)
        except CitetraceError as error:
            failure = fail(data, f"record {number}: {error}")
            return with_kept(failure, data, self.keep, self.layout) if self.keep else failure


DEFAULT_PARSER = RecordParser()


def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """Group records by their size alone, so that a resumed or distributed run makes the same batches."""
    return batched(items, size_of, BATCH_CHARACTERS)


def size_of(item: Answer | Record | Failure) -> int:
    """Count the characters that a record adds to a batch."""
    if isinstance(item, Failure):
        return _RECORD_OVERHEAD
    record = item.record if isinstance(item, Answer) else item
    return _RECORD_OVERHEAD + len(record.answer) + sum(len(source.text) for source in record.sources)
