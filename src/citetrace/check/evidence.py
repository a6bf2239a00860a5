"""Choose the sentence of a source that comes closest to supporting a claim."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from citetrace.check.readings import Array
from citetrace.text.words import stems


def closest_sentence(claim: str, sentences: Sequence[str], attention: Array) -> int:
    """Shared words that are rare in the source count most; the model's attention decides among paraphrases."""
    return int(np.argmax(word_match(claim, sentences) + attention / max(attention.sum(), 1e-30)))


def word_match(claim: str, sentences: Sequence[str]) -> Array:
    """For each sentence, the share of the claim's words in it, weighted by inverse sentence frequency."""
    wanted = set(stems(claim))
    shared = [wanted & set(stems(sentence)) for sentence in sentences]
    frequency = Counter(stem for found in shared for stem in found)
    weight = {stem: math.log(1 + len(sentences) / count) for stem, count in frequency.items()}
    total = math.fsum(weight.values()) or 1.0
    return np.array([math.fsum(weight[stem] for stem in found) / total for found in shared], dtype=np.float32)
