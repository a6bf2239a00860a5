"""The sentence of a source that comes closest to supporting a claim, and the claim's words that nothing backs."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from citetrace.check.answers import Query
from citetrace.check.passages import Passage
from citetrace.check.readings import Array, Reading
from citetrace.records import Span
from citetrace.results import Evidence
from citetrace.signals.source import by_word
from citetrace.text.details import find_details
from citetrace.text.words import stems, unshared_words

_CLEAR_CONFLICT = 0.35
# A word that the source makes this many nats likelier is a paraphrase, if most of the claim is there.
_PARAPHRASE_GAIN = 2.0


def closest_sentence(claim: str, passage: Passage, reading: Reading) -> Evidence:
    """Shared words that are rare in the source count most; the model's attention decides among paraphrases."""
    attention = reading.arrays["sentence_attention"]
    return passage.origins[np.argmax(word_match(claim, passage.quotes) + attention / max(attention.sum(), 1e-30))]


def word_match(claim: str, sentences: Sequence[str]) -> Array:
    """For each sentence, the share of the claim's words in it, weighted by inverse sentence frequency."""
    wanted = set(stems(claim))
    shared = [wanted.intersection(stems(sentence)) for sentence in sentences]
    frequency = Counter(stem for found in shared for stem in found)
    weight = {stem: math.log(1 + len(sentences) / count) for stem, count in frequency.items()}
    total = math.fsum(weight.values()) or 1.0
    return np.array([math.fsum(weight[stem] for stem in found) / total for found in shared], dtype=np.float32)


def unsupported_words(query: Query, reading: Reading, *, contradicted: bool) -> list[Span]:
    """In the answer. For a contradiction, the words at odds; else those that the sources lack; else the whole claim."""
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
    words = [span for span in unshared_words(query.text, query.compared.text) if not any(span[0] in a for a in amounts)]
    raw = reading.arrays
    if "token_ends" in raw and "with_source" in raw and len(words) * 2 <= len(stems(query.text)):
        gains = by_word(raw["with_source"] - raw["without_source"], raw["token_ends"], words)
        strange = [
            at for at, gain in zip(words, gains, strict=True) if gain < _PARAPHRASE_GAIN or query.text[at[0]].isupper()
        ]
        words = strange if strange or exact else words
    return exact + words
