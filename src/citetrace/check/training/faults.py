"""Plant faults in answers, so that a detector can learn kinds of error that its labels lack, or do without labels."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from citetrace.check.answers import Answer, Query
from citetrace.check.scorers.signals.conflicts import backed_details
from citetrace.io.records import Source
from citetrace.text.details import Detail
from citetrace.text.neutral import neutral_words
from citetrace.text.words import stems

# Given a claim, those of its details that its source backs, and chance; None where the edit does not apply.
Edit = Callable[[str, Sequence[Detail], random.Random], str | None]

_DIGITS = re.compile(r"\d+(?:,\d{3})*")
_CALENDAR = {
    "month": ["January", "March", "April", "June", "August", "October", "December"],
    "weekday": ["Monday", "Tuesday", "Thursday", "Saturday"],
}
_SPELLED = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_OTHER_UNIT = {"minutes": "hours", "hours": "days", "days": "weeks", "weeks": "months", "months": "years"}
_OTHER_UNIT |= {"years": "months", "miles": "feet", "inches": "feet", "pounds": "ounces", "million": "billion"}
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|can|could|should|will|would|may|must|has been|have been)\b(?! not|['’])")
_DENIAL = re.compile(r" not\b(?! only)| never\b|(?<=is|re|as|do|es|id|ld)n['’]t\b")
_SYNONYMS = """help:assist helps:aids include:comprise includes:comprises including:like use:employ used:employed
    important:vital common:frequent large:big small:little start:begin called:named film:movie
    doctor:physician people:individuals cause:trigger reduce:lessen increase:raise make:create made:built
    provide:offer symptoms:signs treatment:therapy located:situated often:frequently show:reveal"""
_SYNONYM_OF = dict(pair.split(":") for pair in _SYNONYMS.split())

SWAPS = ("swap", "removal")

# A fault is planted only where the source has this share of the claim's words, so that it was right before.
_LEAST_OVERLAP = 0.6
# A source with more than this, as a share of what the right one had, may support the claim too.
_MOST_LEFT = 0.7
_BORROWED_WORDS = 9


def _swap(claim: str, detail: Detail, replacement: str) -> str:
    return claim[: detail.start] + replacement + claim[detail.end :]


def _pick(details: Sequence[Detail], kind: str, chance: random.Random) -> Detail | None:
    return chance.choice([detail for detail in details if detail.kind == kind] or [None])


def _change_number(claim: str, backed: Sequence[Detail], chance: random.Random) -> str | None:
    """Change a number, a date or a unit."""
    if not (detail := _pick(backed, "quantity", chance)) or not detail.quantity:
        return None
    written = claim[detail.start : detail.end]
    unit = written.rpartition(" ")[2]
    if names := _CALENDAR.get(detail.quantity.kind):
        return _swap(claim, detail, chance.choice([name for name in names if name[:3] != written[:3]]))
    if unit in _OTHER_UNIT and chance.random() < 0.3:
        return _swap(claim, detail, written.removesuffix(unit) + _OTHER_UNIT[unit])
    if digits := _DIGITS.search(written):
        old = int(digits[0].replace(",", ""))
        near = old + chance.choice([-1, 1]) * chance.randint(1, 12)
        new = near if 1000 < old < 2100 else chance.choice([old * 10, old * 2 + 1, old * 3 + 2, old // 2])
        return _swap(claim, detail, written.replace(digits[0], str(new), 1)) if new != old else None
    first = written.split()[0]
    others = [word for word in _SPELLED if word != first]
    return _swap(claim, detail, written.replace(first, chance.choice(others), 1)) if first in _SPELLED else None


def _change_name(claim: str, backed: Sequence[Detail], chance: random.Random) -> str | None:
    names = [d for d in backed if d.kind == "name" or (d.start == 0 and d.kind == "word" and chance.random() < 0.3)]
    if not names:
        return None
    detail = chance.choice(names)
    return _swap(claim, detail, neutral_words(claim[detail.start : detail.end], name=True, chance=chance)[0])


def _change_polarity(claim: str, backed: Sequence[Detail], chance: random.Random) -> str | None:
    if denial := _DENIAL.search(claim):
        return claim[: denial.start()] + claim[denial.end() :]
    starts = [detail.start for detail in backed]
    verbs = [verb for verb in _AUXILIARY.finditer(claim) if any(0 < start - verb.end() < 12 for start in starts)]
    if not verbs:
        return None
    at = chance.choice(verbs).end()
    return f"{claim[:at]} {chance.choice(['not', 'not', 'never'])}{claim[at:]}"


def _reword(claim: str, backed: Sequence[Detail], chance: random.Random) -> str | None:
    """Keep the meaning, but spell out a number or use a synonym."""
    options = [(d, _SYNONYM_OF[d.word]) for d in backed if claim[d.start : d.end] in _SYNONYM_OF]
    for detail in backed:
        number, _, unit = claim[detail.start : detail.end].partition(" ")
        if detail.quantity and number.isdecimal() and 2 <= int(number) <= 10:
            options += [(detail, f"{_SPELLED[int(number) - 2]} {unit}".rstrip())] * 3
    return _swap(claim, *chance.choice(options)) if options else None


_CONTRADICTIONS: dict[str, Edit] = {"number": _change_number, "name": _change_name, "negation": _change_polarity}
EDITS = tuple(_CONTRADICTIONS)


def plant(query: Query, strangers: Sequence[Answer], chance: random.Random) -> Iterator[tuple[str, Query]]:
    """Yield faulty and harmless variants of a supported query, each with its kind.

    A kind is one of SWAPS or EDITS, "invention" or "harmless". Answers to other questions lend sources and words.
    """
    overlap = _overlap(query.text, query.overlap_passage.text)
    if overlap < _LEAST_OVERLAP or len(stems(query.text)) < 3:
        return
    backed = backed_details(query.text, query.overlap_passage.quotes)
    for kind, edit in [*_CONTRADICTIONS.items(), ("harmless", _reword)]:
        if edited := edit(query.text, backed, chance):
            yield kind, _with_claim(query, edited)
    stranger = chance.choice(strangers) if strangers else None
    if stranger and stranger.claims and chance.random() < 0.5:
        borrowed = stranger.parsed.sentences[chance.choice(stranger.claims)].text.split()[-_BORROWED_WORDS:]
        yield "invention", _with_claim(query, f"{query.text}, and {' '.join(borrowed)}")
    alone = len(query.sources) == 1
    if alone and (other := _other_source(query, stranger, overlap * _MOST_LEFT, chance)):
        yield "swap", _with_source(query, other)
    if (not alone or chance.random() < 0.5) and (rest := _without_evidence(query, overlap * _MOST_LEFT)):
        yield "removal", _with_source(query, rest)


def _overlap(claim: str, text: str) -> float:
    wanted = set(stems(claim))
    return len(wanted & set(stems(text))) / max(1, len(wanted))


def _other_source(query: Query, stranger: Answer | None, most: float, chance: random.Random) -> Source | None:
    """Pick a source that lacks the claim; from the same answer if possible, since that is harder to tell."""
    own = [one for source, one in query.answer.sources.items() if source not in (*query.sources, *query.co_cited)]
    for pool in (own, list(stranger.sources.values()) if stranger else []):
        if unfit := [one.source for one in pool[:20] if _overlap(query.text, one.source.text) <= most]:
            return chance.choice(unfit)
    return None


def _without_evidence(query: Query, most: float) -> Source | None:
    sentences = query.overlap_passage.quotes
    while sentences and _overlap(query.text, " ".join([query.overlap_passage.titles, *sentences])) > most:
        sentences.remove(max(sentences, key=lambda sentence: _overlap(query.text, sentence)))
    return Source(id="", title=query.overlap_passage.titles, text=" ".join(sentences)) if sentences else None


def _with_claim(query: Query, text: str) -> Query:
    parsed = query.answer.parsed
    claims = [replace(claim, text=text) if n == query.claim else claim for n, claim in enumerate(parsed.sentences)]
    return replace(query, answer=replace(query.answer, parsed=replace(parsed, sentences=claims)))


def _with_source(query: Query, source: Source) -> Query:
    """Put a source in the place of the query's own."""
    record, cited = query.answer.record, query.sources[0]
    sources = [source.model_copy(update={"id": cited}) if one.id == cited else one for one in record.sources]
    answer = replace(query.answer, record=record.model_copy(update={"sources": sources}))
    return replace(query, answer=answer, sources=(cited,))
