"""Split text into words and stems, and tell content words from function words."""

from functools import lru_cache

import regex

# Scripts that are written without spaces count each character as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
WORD = regex.compile(rf"[{_UNSPACED}]|\d+(?:[.,]\d+)+|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.VERSION1)

FUNCTION_WORDS = frozenset(
    """
    a about above after again against all also am an and any are as at be because been before being below
    between both but by can could d did do does doing don down during each either few for from had has have
    having he her here hers him his how however i if in into is it its itself just ll m may me might more most
    must my neither no nor not of off on once only onto or other our ours out over re s shall she should so some
    such t than that the their theirs them then there these they this those through to too under until up upon
    us ve very was we were what when where whether which while who whom whose why will with within would yes yet
    you your yours
    """.split()  # noqa: SIM905
)

_STEM_LENGTH = 5


def words(text: str) -> list[str]:
    """Split text into case-folded words."""
    return [word.casefold() for word in WORD.findall(text)]


def stem(word: str) -> str:
    """Cut a lower-case word to five letters, so that its inflections match. A number stays whole."""
    return word[:_STEM_LENGTH].removesuffix("s") if word.isalpha() else word.replace(",", "")


@lru_cache(maxsize=1024)
def stems(text: str) -> tuple[str, ...]:
    """Return the stems of the content words, in order."""
    return tuple(stem(word) for word in words(text) if word not in FUNCTION_WORDS)


def unshared_words(text: str, other: str) -> list[tuple[int, int]]:
    """Find the spans of the content words of `text` whose stems are not in `other`."""
    offered = set(stems(other))
    return [match.span() for match in WORD.finditer(text) if not offered.issuperset(stems(match[0]))]


def shortened(text: str, most: int = 300) -> str:
    """Put text on one line of at most this many characters."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"
