"""Tell a sentence that only converses (a greeting, apology, refusal, offer or hand-off) from one that states a fact.

A linear model scores the sentence and each of its clauses by their n-grams. The highest score counts, so a fact inside
an apology is a claim. `benchmarks/conversation.py` fits it.
"""

import math
import zlib
from collections.abc import Callable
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
    r"|\b(?=(?:but|because|since|as|and|that|aber|und|pero|porque|que|y|mais|car|et)\b)|(?<=^please )"
)
# A number, a price or an address is something that a reader may rely on.
FIGURE = regex.compile(r"[\d@$€£¥]|://|www\.")
_LONGEST = 300
_SMALL_TALK = -1.0  # a word's weight

_MATERIAL = r"(?:passages?|sources?|documents?|context|information|texts?|articles?|data)"
_LEAD = (
    rf"(?:(?:unfortunately|however|sorry|note|therefore|but"
    rf"|based on the [\w ]{{0,20}}{_MATERIAL}[\w ]{{0,12}})[,:]? ){{0,3}}+"
)
_REFUSAL = regex.compile(
    rf"{_LEAD}(?:(?:i(?:'m| am) (?:sorry|afraid)|i apologi[sz]e)\W*(?:but )?)?"
    r"(?:i (?:really )?(?:do not|don't|cannot|can't|could not|couldn't|did not|didn't) "
    r"(?:know|have|find|answer|say|tell|provide|determine|see|help|confirm)"
    r"|i(?:'m| am| was) (?:not sure|not certain|unsure|unable|not able)|i(?:'m| am) sorry$"
    r"|i have no (?:idea|information)|unable to answer"
    r"|there(?: is|'s) (?:no|not enough|insufficient) (?:\w+ )?(?:information|mention)"
    rf"|(?:the|these|none of the) (?:\w+ )?{_MATERIAL} (?:\w+ )?(?:do not|don't|does not|doesn't) "
    r"(?:\w+ly )?(?:say|mention|provide|contain|specify|include|answer|state|cover))\b(?P<rest>.*)",
    regex.IGNORECASE,
)
_GOES_ON = regex.compile(r"[;:—]|, |\b(?:but|however|because|since|and|so)\b", regex.IGNORECASE)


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


def is_small_talk(word: str) -> bool:
    """Say whether a word in lower case is typical of conversation, as "hope" is."""
    return bool(weights()["ngrams"][zlib.crc32(word.encode()) % BUCKETS] < _SMALL_TALK)


def only_converses(sentence: str, score: Callable[[str], float] = fact_score) -> bool:
    """Say whether a sentence is a stock English refusal, or is short, has no figure, and scores under 0."""
    if len(sentence) > _LONGEST:
        return False
    refusal = _REFUSAL.fullmatch(sentence.replace("’", "'"))
    return bool(refusal and not _GOES_ON.search(refusal["rest"])) or (
        not FIGURE.search(sentence) and score(sentence) < 0
    )
