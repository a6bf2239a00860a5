"""Tell a sentence that only converses (a greeting, apology, refusal, offer or hand-off) from one that states a fact.

A sentence is cut into clauses, and each must be shown to state nothing, by the words of `data/conversation.toml`.
"""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Literal

import regex

_LONGEST = 400
_UNSPACED = ("Chinese", "Japanese")
# A number, an address or a price is something that a reader may rely on.
_FIGURE = regex.compile(r"[\d@$€£¥]|://|www\.")
_PUNCTUATION = r"[;!—–。；！()（），、：]|[:,](?!\d)| - "
# "Prices, sizes or colours" is one list, and no new clause.
_IN_A_LIST = regex.compile(r",(?=(?:(?: [\w-]+){1,3},?){1,4} (?:or|nor|oder|o|ni|ou)(?: [\w-]+){1,4}$)")
_WORD = regex.compile(r"\w+")
_CONTENT = regex.compile(r"[\p{L}--\p{Hiragana}]+", regex.VERSION1)


class _Language:
    def __init__(self, name: str, lists: dict[str, str]) -> None:
        self._spaced = name not in _UNSPACED
        self._breaks = regex.compile(f"{_PUNCTUATION}|{lists.pop('breaks')}")
        self._lists = {kind: self._any_of(words) for kind, words in lists.items()}
        self.whole_words = frozenset(" ".join(lists.values()).split())
        self._known = self._any_of(" ".join(words for kind, words in lists.items() if kind != "detail"))

    def _any_of(self, words: str) -> regex.Pattern[str]:
        def pattern(word: str) -> str:
            start, end = (r"\b" * (self._spaced and edge) for edge in (word != "n't", not word.endswith("'")))
            return start + word.replace("*", r"\w*").replace("_", " ") + end

        return regex.compile("|".join(map(pattern, sorted(words.split(), key=len, reverse=True))))

    def only_converses(self, sentence: str) -> bool:
        converses = False
        for clause in self._breaks.split(sentence):
            if (role := self._role(clause.strip(' .…¡¿"“”'))) == "states":
                return False
            converses = role == "converses" or (converses and role == "frames")
        return converses

    def _role(self, clause: str) -> Literal["converses", "prepares", "frames", "states"]:
        has = {kind for kind, words in self._lists.items() if words.search(clause)}
        # What is refused may be anything, even with a figure: "I cannot find the 2023 revenue."
        if {"negation", "knowing"} <= has and has & {"writer", "material"}:
            return "converses"
        if _FIGURE.search(clause) or self._lists["detail"].search(self._lists["courtesy"].sub(" ", clause)):
            return "states"
        if {"writer", "helping"} <= has and "negation" not in has:
            return "converses"
        unknown = len(_CONTENT.findall(self._known.sub(" ", clause)))
        if unknown <= 1 and ("courtesy" in has or ({"staff", "referring"} <= has and "negation" not in has)):
            return "converses"  # the one unknown word may be a name
        opens = {kind for kind in has if not self._spaced or self._lists[kind].match(clause)}
        if "question" in opens or not (unknown or "negation" in has):
            return "frames"
        return "prepares" if "condition" in opens else "states"


@cache
def _languages() -> list[_Language]:
    lists = tomllib.loads(files("citetrace").joinpath("data/conversation.toml").read_text(encoding="utf-8"))
    return [_Language(name, words) for name, words in lists.items()]


def only_converses(sentence: str) -> bool:
    """Say whether some clause refuses, offers, hands over or is a courtesy, and the others only frame it."""
    if len(sentence) > _LONGEST:
        return False
    plain = _IN_A_LIST.sub("", sentence.lower().replace("’", "'"))
    # Languages share words with other meanings, so only the one that knows most of them is asked.
    known = {one: len(one.whole_words.intersection(_WORD.findall(plain))) for one in _languages()}
    return any(one.only_converses(plain) for one, count in known.items() if count == max(known.values()))
