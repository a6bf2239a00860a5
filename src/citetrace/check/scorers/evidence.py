"""Find evidence, words in doubt and better sources by shared words, for reread and replay."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from citetrace.check.answers import Answer, Query
from citetrace.check.passages import Passage
from citetrace.check.result import Evidence
from citetrace.check.scorers.features import features
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.scorer import Doubt, Score
from citetrace.check.scorers.signals.source import by_word
from citetrace.io.arrays import Array
from citetrace.io.records import Span
from citetrace.text.details import find_details
from citetrace.text.words import stems, unshared_words

_SHORTLISTED = 8
_READ = 2
_LEAST_MERIT = 0.3

_CLEAR_CONFLICT = 0.35
# A word that the source makes this many nats likelier is a paraphrase, if most of the claim is there.
_PARAPHRASE_GAIN = 2.0


def candidates(doubted: Query) -> list[Query]:
    """Put the same query to the few other sources whose words fit the claim better."""
    answer, taken = doubted.answer, (*doubted.sources, *doubted.co_cited)
    texts = {answer.sources[source].text for source in taken}
    shares = _shares(answer, doubted.text)
    others = [source for source, one in answer.sources.items() if one.text not in texts]
    shortlist = sorted(others, key=shares.__getitem__, reverse=True)[:_SHORTLISTED]
    merits = {query: _merit(query) for query in (replace(doubted, sources=(source,)) for source in shortlist)}
    to_beat = max(_LEAST_MERIT, _merit(doubted) if doubted.sources else 0)
    return sorted((query for query in merits if merits[query] > to_beat), key=merits.__getitem__, reverse=True)[:_READ]


def _shares(answer: Answer, claim: str) -> dict[str, float]:
    """How much of the claim each source holds; a word that few sources have counts most."""
    shares = dict.fromkeys(answer.sources, 0.0)
    for stem in dict.fromkeys(stems(claim)):
        holders = [source for source, one in answer.sources.items() if stem in one.places]
        for source in holders:
            shares[source] += math.log(1 + len(shares) / len(holders))
    return shares


def _merit(query: Query) -> float:
    """The share of the claim in the source and in its best sentence, less for a detail at odds."""
    wanted = set(stems(query.text))
    share = len(wanted.intersection(stems(query.overlap_passage.text))) / max(1, len(wanted))
    match = max((one.strength for one in query.conflicts if one.summary == "match"), default=0)
    firm = ("quantity_replaced", "quantity_misplaced", "name_replaced", "negation")
    return (share + match - max((one.strength for one in query.conflicts if one.summary in firm), default=0)) / 2


def closest_sentence(claim: str, passage: Passage, reading: Reading) -> Evidence:
    """Shared words that are rare in the source count most; the model's attention decides among paraphrases."""
    attention = reading.arrays["sentence_attention"]
    return passage.origins[np.argmax(_word_match(claim, passage.quotes) + attention / max(attention.sum(), 1e-30))]


def _word_match(claim: str, sentences: Sequence[str]) -> Array:
    """For each sentence, the share of the claim's words in it, weighted by inverse sentence frequency."""
    wanted = set(stems(claim))
    shared = [wanted.intersection(stems(sentence)) for sentence in sentences]
    frequency = Counter(stem for found in shared for stem in found)
    weight = {stem: math.log(1 + len(sentences) / count) for stem, count in frequency.items()}
    total = math.fsum(weight.values()) or 1.0
    return np.array([math.fsum(weight[stem] for stem in found) / total for found in shared], dtype=np.float32)


def _unsupported_words(query: Query, reading: Reading, *, contradicted: bool) -> list[Span]:
    """Find the words at odds with the sources, else those that the sources lack, else the whole claim."""
    spans = (contradicted and _at_odds(query)) or _lacking(query, reading) or [(0, len(query.text))]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        joins = merged and not stems(query.text[merged[-1][1] : start])
        first, last = merged.pop() if joins else (start, end)
        merged.append((first, max(last, end)))
    places = query.answer.written[query.claim].places
    inside = ([at for at in places[start:end] if at is not None] for start, end in merged)
    return [Span(start=found[0], end=found[-1] + 1) for found in inside if found]


def _at_odds(query: Query) -> list[tuple[int, int]]:
    clear = [one for one in query.conflicts if one.end and one.strength >= _CLEAR_CONFLICT]
    firm = [one for one in clear if not one.summary.startswith(("word", "opening", "negation_anywhere"))]
    return [(one.start, one.end) for one in firm or clear]


def _lacking(query: Query, reading: Reading) -> list[tuple[int, int]]:
    exact = [(one.start, one.end) for one in query.conflicts if one.summary in ("quantity_missing", "name_missing")]
    amounts = [range(one.start, one.end) for one in find_details(query.text) if one.kind == "quantity"]
    words = [
        span
        for span in unshared_words(query.text, query.overlap_passage.text)
        if not any(span[0] in a for a in amounts)
    ]
    raw = reading.arrays
    if "token_ends" in raw and "with_source" in raw and len(words) * 2 <= len(stems(query.text)):
        gains = by_word(raw["with_source"] - raw["without_source"], raw["token_ends"], words)
        strange = [
            at for at, gain in zip(words, gains, strict=True) if gain < _PARAPHRASE_GAIN or query.text[at[0]].isupper()
        ]
        words = strange if strange or exact else words
    return exact + words


def score_reading(query: Query, reading: Reading, characters: int | None) -> Score | str:
    """Make a score of a reading. The words in doubt are found by rule, so each has a doubt of 1."""
    if reading.reason:
        return reading.reason
    lacking, at_odds = (
        [
            Doubt(start=span.start, end=span.end, doubt=1)
            for span in _unsupported_words(query, reading, contradicted=way)
        ]
        for way in (False, True)
    )
    evidence = closest_sentence(query.text, query.passage(characters), reading)
    return Score(features(query, reading), evidence, lacking, at_odds)
