"""Tell a sentence that only converses (a greeting, apology, refusal, offer or hand-off) from one that states a fact.

A sentence is cut into clauses, and each must be shown to state nothing. What no phrase covers is a claim.
"""

from collections.abc import Iterable

import regex

from citetrace.text.phrases import LANGUAGES

_LONGEST = 400
# A number, an address or a price is something that a reader may rely on.
_DETAIL = regex.compile(r"[\d@$€£¥]|://|www\.")


def _any(patterns: Iterable[str]) -> regex.Pattern[str]:
    return regex.compile("|".join(f"(?:{pattern})" for pattern in patterns), regex.IGNORECASE)


_PUNCTUATION = r"[;!—–。；！()（）]|[:,](?!\d)|[，、：]| - "
# "Prices, sizes or colours" is one list, and no new clause.
_IN_A_LIST = regex.compile(r",(?=(?:(?: [\w-]+){1,3},?){1,4} (?:or|nor|oder|o|ni|ou)(?: [\w-]+){1,4}$)")
_CLAUSE_BREAK = _any([_PUNCTUATION, *(one.breaks for one in LANGUAGES)])
_LEAD = regex.compile(rf"(?:(?:{'|'.join(one.fillers for one in LANGUAGES)})(?:\b|(?<=[^\0-ɏ])) ?)*+", regex.IGNORECASE)
_REFUSAL = _any(one.refusals for one in LANGUAGES)
_COURTESY = _any(one.courtesies for one in LANGUAGES)
_ASIDE = _any(one.asides for one in LANGUAGES)


def only_converses(sentence: str) -> bool:
    """Say whether some clause refuses or is a courtesy, and the others only frame it."""
    if len(sentence) > _LONGEST:
        return False
    converses = False
    for whole in _CLAUSE_BREAK.split(_IN_A_LIST.sub("", sentence.replace("’", "'"))):
        whole = whole.strip(' .…¡¿"“”')
        bare = whole[_LEAD.match(whole).end() :]
        # What is refused may have a figure: "I cannot find the 2023 revenue."
        plain = not _DETAIL.search(whole)
        if any(_REFUSAL.fullmatch(one) or (plain and _COURTESY.fullmatch(one)) for one in (whole, bare)):
            converses = True
        elif bare and not (_ASIDE.fullmatch(whole) or _ASIDE.fullmatch(bare)):
            return False
    return converses
