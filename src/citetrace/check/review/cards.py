"""What a reviewer is shown: one claim in its answer, and the passages of the sources that bear on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from citetrace.check.answers import Answer
from citetrace.check.passages import choose_passage
from citetrace.check.result import Claim, Evidence, Result
from citetrace.check.retrieval import Indexed
from citetrace.io.records import Attribution, Limits, Record, Source, Span

# These records were checked once, so they are within whatever limits were set then.
_ANY_SIZE = Limits(**dict.fromkeys(("characters", "sources", "citations", "sentences"), 10**12))
# In characters: a source that is shown whole, the best sentences of a longer one, and the text around each.
_SHORT, _BEST, _AROUND = 1500, 600, 200
_MOST_UNCITED = 8


@dataclass(frozen=True)
class Extract:
    """Stretches of one source, and the sentence that the detector took for evidence."""

    source: Source
    stretches: list[Span]
    evidence: Span | None


@dataclass(frozen=True)
class Card:
    """A claim to decide."""

    record: Record
    claim: Claim
    cited: dict[str, list[Extract]]  # by the name that the answer cites; a document may be in several chunks
    uncited: list[Extract]  # the closest of all sources, if it cites none
    risks: dict[str, float]  # of its citations


def as_checked(record: Record, result: Result) -> Answer:
    """Parse the bare texts. Citations that they do not show, such as an API's, are restored from the result."""
    bare = Record(
        id=record.id,
        question=record.question,
        sources=record.sources,
        answer=record.answer,
        attributions=record.attributions,
    )
    answer = Answer.of(bare, limits=_ANY_SIZE)
    found = {(mention.source, mention.marker) for mention in answer.parsed.mentions}
    lost = {one.marker for one in result.citations if (one.source, one.marker) not in found}
    restored = [
        Attribution(start=claim.start, end=claim.end, source=one.source, marker=one.marker)
        for one in result.citations
        if one.marker in lost and one.claim is not None and (claim := result.claims[one.claim])
    ]
    return Answer.of(bare.model_copy(update={"attributions": restored}), limits=_ANY_SIZE) if restored else answer


def card_of(record: Record, result: Result, index: int) -> Card:
    """Gather what is needed to decide one of a result's claims."""
    answer, claim = as_checked(record, result), result.claims[index]
    own = [one for one in result.citations if one.claim == index]
    evidence = list(filter(None, [*(one.evidence for one in own), claim.evidence]))
    text, markers = claim.of(record.answer), {(one.source, one.marker) for one in own}
    cited = {
        mention.source: [_extract(text, answer.sources[key], evidence) for key in answer.read_for(mention)]
        for mention in answer.parsed.mentions
        if (mention.source, mention.marker) in markers and not answer.unreadable_reason(mention)
    }
    uncited = [] if own else [_extract(text, one, evidence) for one in _closest(text, answer, evidence)]
    return Card(answer.record, claim, cited, uncited, {one.source: one.risk for one in own if one.risk is not None})


def _closest(claim: str, answer: Answer, evidence: Sequence[Evidence]) -> list[Indexed]:
    sources = list(answer.sources.values())
    best = choose_passage(claim, sources, _BEST * _MOST_UNCITED).origins if len(sources) > _MOST_UNCITED else ()
    ids = dict.fromkeys([*(one.source for one in (*evidence, *best)), *answer.sources])
    return [answer.sources[one] for one in ids if one in answer.sources][:_MOST_UNCITED]


def _extract(claim: str, indexed: Indexed, evidence: Sequence[Evidence]) -> Extract:
    source = indexed.source
    whole = indexed.page or Span(start=0, end=len(source.text))
    own = (one for one in evidence if one.source == source.id and one.start < whole.end and whole.start < one.end)
    marked = next(own, None)
    if whole.end - whole.start <= _SHORT:
        return Extract(source, [whole], marked)
    best = [*choose_passage(claim, [indexed], 2 * _BEST).origins, *filter(None, [marked])]
    return Extract(source, list(_widened(best, whole, source.text)), marked)


def _widened(spans: Sequence[Span], whole: Span, text: str) -> Iterator[Span]:
    """Add some whole words on each side, and join what then touches."""
    joined: list[list[int]] = []
    for span in sorted(spans, key=lambda one: one.start):
        start, end = max(whole.start, span.start - _AROUND), min(whole.end, span.end + _AROUND)
        start = max(start, text.find(" ", start, span.start) + 1) if start > whole.start else start
        end = max(span.end, text.rfind(" ", span.end, end)) if end < whole.end else end
        if joined and start <= joined[-1][1] + _AROUND:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return (Span(start=start, end=end) for start, end in joined)
