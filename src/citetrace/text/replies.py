"""Whether a reply gives the expected answer, judged from its words alone."""

import re
from collections.abc import Iterator

from citetrace.text.words import words

YES_NO = ("yes", "no")

_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_OTHER_SPELLING = {word: str(n) for n, word in enumerate(_NUMBERS)} | {str(n): word for n, word in enumerate(_NUMBERS)}
_LETTER = r"[^\W_\u3040-\u9fff]"  # of scripts that put spaces between words
_DENIED = re.compile(r"(?:\bnot|n['’]t|\bnever|\bthan|\band|\bor) +(?:\w+ +)?$", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r"[,;:(\n]|n['’]t\b|\b(?:and|or|but|not|never|than|who|which)\b", re.IGNORECASE)
_ANNOUNCED = re.compile(r"\banswer(?: is)?\W*$", re.IGNORECASE)


def mentions_of(expected: str, reply: str) -> Iterator[int]:
    """Where it stands as whole words, in any case: 10 is in "ten", but not in 100, -10 or 10.5."""
    expected = expected.strip()
    spellings = filter(None, [expected, _OTHER_SPELLING.get(expected.casefold())])
    pattern = "(?:" + "|".join(r"\s+".join(map(re.escape, spelling.split())) for spelling in spellings) + ")"
    if re.match(_LETTER, expected):
        pattern = rf"(?<!{_LETTER}|-)(?<!\d[.,]){pattern}"
    if re.match(_LETTER, expected[-1]):
        pattern += rf"(?!{_LETTER}|[.,]\d)"
    return (match.start() for match in re.finditer(pattern, reply, re.IGNORECASE))


def find_expected(reply: str, expected: str, *, chat: bool) -> int | None:
    """Where the reply gives it, rather than denying it or listing it after another.

    A yes or no must come first, and a completion's answer in its first clause.
    """
    for start in mentions_of(expected, reply):
        before = reply[:start]
        if not words(before) or _ANNOUNCED.search(before):
            return start
        if expected.strip().casefold() not in YES_NO and not (_DENIED if chat else _CLAUSE_BREAK).search(before):
            return start
    return None


def is_doubtful(prompt: str, reply: str, expected: str, *, chat: bool) -> bool:
    """Whether `find_expected` may have misjudged: it passed over a mention, or took a late one or an echo."""
    found = find_expected(reply, expected, chat=chat)
    if found is None:
        return any(True for _ in mentions_of(expected, reply))
    echoed = any(True for _ in mentions_of(expected, prompt))
    return bool(words(reply[:found])) and (echoed or bool(_CLAUSE_BREAK.search(reply[:found])))
