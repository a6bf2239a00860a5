"""Plant faults in answers, so that a detector can learn kinds of error that its labels lack, or do without labels."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from citetrace.check.answers import Answer, Query
from citetrace.records import Source
from citetrace.signals.conflicts import backed_details
from citetrace.study.edits import CONTRADICTIONS, reword
from citetrace.text.words import stems

SWAPS = ("swap", "removal")
EDITS = tuple(CONTRADICTIONS)

# A fault is planted only where the source has this share of the claim's words, so that it was right before.
_LEAST_OVERLAP = 0.6
# A source with more than this, as a share of what the right one had, may support the claim too.
_MOST_LEFT = 0.7
_BORROWED_WORDS = 9


@dataclass(frozen=True)
class Fault:
    kind: str  # one of SWAPS or EDITS, "invention" or "harmless"
    query: Query


def plant(query: Query, strangers: Sequence[Answer], chance: random.Random) -> Iterator[Fault]:
    """`query` is taken to be fully supported. `strangers` answer other questions, and lend sources and words."""
    overlap = _overlap(query.text, query.compared.text)
    if overlap < _LEAST_OVERLAP or len(stems(query.text)) < 3:
        return
    backed = backed_details(query.text, query.compared.quotes)
    for kind, edit in [*CONTRADICTIONS.items(), ("harmless", reword)]:
        if edited := edit(query.text, backed, chance):
            yield Fault(kind, _with_claim(query, edited))
    stranger = chance.choice(strangers) if strangers else None
    if stranger and stranger.claims and chance.random() < 0.5:
        borrowed = stranger.parsed.claims[chance.choice(stranger.claims)].text.split()[-_BORROWED_WORDS:]
        yield Fault("invention", _with_claim(query, f"{query.text}, and {' '.join(borrowed)}"))
    alone = len(query.sources) == 1
    if alone and (other := _other_source(query, stranger, overlap * _MOST_LEFT, chance)):
        yield Fault("swap", _with_source(query, other))
    if (not alone or chance.random() < 0.5) and (rest := _without_evidence(query, overlap * _MOST_LEFT)):
        yield Fault("removal", _with_source(query, rest))


def _overlap(claim: str, text: str) -> float:
    wanted = set(stems(claim))
    return len(wanted & set(stems(text))) / max(1, len(wanted))


def _other_source(query: Query, stranger: Answer | None, most: float, chance: random.Random) -> Source | None:
    """Of the same answer if possible, because one on the same topic is the harder to tell."""
    own = [one for source, one in query.answer.sources.items() if source not in (*query.sources, *query.beside)]
    for pool in (own, list(stranger.sources.values()) if stranger else []):
        if unfit := [one.source for one in pool[:20] if _overlap(query.text, one.source.text) <= most]:
            return chance.choice(unfit)
    return None


def _without_evidence(query: Query, most: float) -> Source | None:
    sentences = query.compared.quotes
    while sentences and _overlap(query.text, " ".join([query.compared.titles, *sentences])) > most:
        sentences.remove(max(sentences, key=lambda sentence: _overlap(query.text, sentence)))
    return Source(id="", title=query.compared.titles, text=" ".join(sentences)) if sentences else None


def _with_claim(query: Query, text: str) -> Query:
    parsed = query.answer.parsed
    claims = [replace(claim, text=text) if n == query.claim else claim for n, claim in enumerate(parsed.claims)]
    return replace(query, answer=replace(query.answer, parsed=replace(parsed, claims=claims)))


def _with_source(query: Query, source: Source) -> Query:
    """In the place of the query's own."""
    record, cited = query.answer.record, query.sources[0]
    sources = [source.model_copy(update={"id": cited}) if one.id == cited else one for one in record.sources]
    answer = replace(query.answer, record=record.model_copy(update={"sources": sources}))
    return replace(query, answer=answer, sources=(cited,))
