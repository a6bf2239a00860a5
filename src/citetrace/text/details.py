"""Find the details on which a sentence's truth can turn: quantities, names, other content words and negations."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from citetrace.text.quantities import Quantity, find_quantities
from citetrace.text.words import FUNCTION_WORDS, WORD, stem

Kind = Literal["quantity", "name", "word", "function"]

_NEGATION = re.compile(
    r"\b(?:not(?! (?:only|just))|no(?![,.])|never|cannot|neither|none|nobody|nothing|without|unable|fail(?:s|ed)? to"
    r"|lack(?:s|ed|ing)?|avoid\w*|refus\w+|den(?:y|ies|ied)|prohibited|forbidden|banned)\b|\b\w+n['’]t\b",
    re.IGNORECASE,
)
_SOFT_NEGATION = re.compile(r"without|unable|lack|avoid|refus", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;:()]|\b(?:but|although|because|while|whereas|unless|if)\b", re.IGNORECASE)
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e)$")
_NEGATING_PREFIXES = ("un", "in", "im", "il", "ir", "non", "dis")
_NEGATED_WORDS = 3
_NAME_LETTERS = 7


@dataclass(frozen=True)
class Detail:
    """A word or quantity of a sentence, with the negation that governs it."""

    start: int
    end: int
    kind: Kind
    word: str  # in lower case, without accents
    stem: str
    quantity: Quantity | None = None
    negation: tuple[int, int] | None = None  # the word that denies it
    firmly_denied: bool = False  # by "not" and its like, not by "without" or "avoid", which paraphrases bring and drop

    def agrees_with(self, stated: "Detail") -> bool:
        """Tell whether this detail says the same as one that a source states."""
        if self.quantity and stated.quantity:
            return self.quantity.agrees_with(stated.quantity)
        if self.kind == "name":  # "Martin" is not "Martha", but "Swedish" may be "Sweden"
            shared = min(len(self.word), len(stated.word), _NAME_LETTERS + 2) - 2
            return self.word == stated.word or (shared >= 4 and self.word[:shared] == stated.word[:shared])
        return self.stem == stated.stem

    def is_opposite_of(self, other: "Detail") -> bool:
        """Tell whether one word is the other with a negating prefix, like "unsafe" and "safe"."""
        short, long = sorted((self.word, other.word), key=len)
        return len(short) >= 4 and long.removesuffix(short) in _NEGATING_PREFIXES


@lru_cache(maxsize=4096)
def find_details(sentence: str) -> tuple[Detail, ...]:
    """List the words in order, a quantity counting as one. A negating word is noted on the words it denies."""
    quantities = find_quantities(sentence)
    inside = {at: quantity for quantity in quantities for at in range(quantity.start, quantity.end)}
    negations = {at: match.span() for match in _NEGATION.finditer(sentence) for at in range(*match.span())}
    details: list[Detail] = []
    negation, reach, done = None, 0, 0
    for match in WORD.finditer(sentence):
        start, end = match.span()
        if reach and _CLAUSE_END.search(sentence, done, end):
            reach = 0
        done = end
        if start in negations:
            negation, reach = negations[start], _NEGATED_WORDS
            continue
        word, quantity = _plain(match[0]), inside.get(start)
        if quantity and details and details[-1].quantity is quantity:
            continue
        kind = _kind(match[0], quantity, opens=not details or sentence[max(0, start - 2) : start] == ": ")
        start, end = (quantity.start, quantity.end) if quantity else (start, end)
        denied = negation if reach and kind != "function" else None
        firmly = denied is not None and not _SOFT_NEGATION.match(sentence, *denied)
        details.append(Detail(start, end, kind, word, stem(_ENDING.sub("", word)), quantity, denied, firmly))
        reach -= bool(denied)
    return tuple(details)


def _kind(written: str, quantity: Quantity | None, *, opens: bool) -> Kind:
    if quantity:
        # "One of", "the first" and "once it is" rarely count anything.
        return "word" if written.lower() in ("one", "first", "once", "half") and not quantity.kind else "quantity"
    if written.casefold() in FUNCTION_WORDS and not (len(written) > 1 and written.isupper()):
        return "function"
    return "name" if written[0].isupper() and (not opens or written[1:] != written[1:].lower()) else "word"


def _plain(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))
