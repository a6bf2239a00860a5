"""Tell a sentence that only converses (a greeting, apology, refusal, offer or hand-off) from one that states a fact.

A linear model scores the sentence and each of its clauses by their n-grams. The highest score counts, so a fact inside
an apology is a claim. `benchmarks/conversation.py` fits it.
"""

import math
import zlib
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray
from safetensors.numpy import load

BUCKETS = 1 << 18
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_TOKEN = regex.compile(rf"[{_UNSPACED}]|[[\w'@$€£¥%]--[{_UNSPACED}]]+", regex.VERSION1)
_CLAUSE_BREAK = regex.compile(
    r"[;!—–；！()（），、：]|[:,](?!\d)| - "
    r"|\b(?=(?:but|because|since|as|and|that|aber|und|pero|porque|que|y|mais|car|et)\b)"
)


def ngram_buckets(text: str) -> NDArray[np.intp]:
    """Hash a clause's words, its pairs of words, and the starts and ends of its longer words."""
    words = _TOKEN.findall(regex.sub(r"\d+", "0", text))
    grams = {*words, *map(" ".join, pairwise(["^", *words, "$"]))}
    grams |= {part for word in words if len(word) > 4 for part in (f"{word[:4]}-", f"{word[:6]}-", f"-{word[-3:]}")}
    return np.array(sorted(zlib.crc32(gram.encode()) % BUCKETS for gram in grams), dtype=np.intp)


def clauses(sentence: str) -> list[str]:
    """List a sentence and its clauses, in lower case."""
    whole = sentence.lower().replace("’", "'")
    return list(dict.fromkeys([whole, *filter(_TOKEN.search, _CLAUSE_BREAK.split(whole))]))


@cache
def weights() -> dict[str, NDArray[np.floating]]:
    """Load the n-grams' weights and bias, and the probes of `check/scorers/conversation.py`."""
    return load(files("citetrace").joinpath("data/conversation.safetensors").read_bytes())


@lru_cache(maxsize=4096)  # a stream asks again with each sentence
def fact_score(sentence: str) -> float:
    """Give the highest of the clauses' bias + Σ weight(n-gram) / √(n-grams). Conversation scores under 0."""
    sums = (
        weights()["ngrams"][one].sum(dtype=float) / math.sqrt(len(one)) for one in map(ngram_buckets, clauses(sentence))
    )
    return float(max(sums) + weights()["bias"][0])


def only_converses(sentence: str) -> bool:
    """Judge a sentence by its n-grams alone."""
    return fact_score(sentence) < 0
