"""Join lines into words as they were typed: without the hyphens that only end a line, and with their accents."""

import re
import unicodedata
from collections.abc import Iterable

from citetrace.io.documents.markdown import as_typed

_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_BROKEN = re.compile(r"([^\W\d_]+(?:-[^\W\d_]+)*)-$")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u2e80-\u9fff\uff00-\uffef]")
_ADDRESS = re.compile(r"(?:https?:|www\.|doi\.org)\S*$")
_REST_OF_ADDRESS = re.compile(r"[^\s/]*[/_=?#%]|[a-z0-9][\w-]*[.-][a-z0-9]|\S+$")
# Halves that are seldom a syllable of a longer word.
_OPENS_A_COMPOUND = re.compile(
    r"self|well|non|half|cross|third|two|three|five|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|[a-z]"
)
_ENDS_A_COMPOUND = re.compile(r"based|term|time|related|known|free|old|year|month|week|level|scale|party|specific|risk")
_SUFFIX = re.compile(r"(?:ing|ed|er|e|ly|ness|ment|ish|less|ful|tion|able|ies|eth|fold)s?")
_ACCENTS = dict(zip("¨´ˆ˜ˇ˘˚¸", "\u0308\u0301\u0302\u0303\u030c\u0306\u030a\u0327", strict=True))
_ACCENTED = re.compile(r"([¨´ˆ])([aeiouyıAEIOU])|([˜ˇ˘˚¸])([a-zA-Z])")


class Spelling:
    """Decides from a document's own words whether a hyphen at a line's end belongs to the word."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        breaks, head = [], None
        for line in lines:
            words = _WORD.findall(text := as_typed(line).lower())
            if head and words:
                breaks.append((head, words.pop(0)))
            head = words.pop() if words and text.endswith("-") else None
            self._words.update(words)
        self._words |= {part for word in self._words for part in re.findall(r"(?=\b(\w+-\w+))", word)}
        split = sum(head + tail in self._words for head, tail in breaks)
        compound = sum(any(len(half) > 2 and half in self._words for half in halves) for halves in breaks)
        # Browsers and word processors seldom hyphenate; they break a line at a hyphen that is there.
        self._hyphenates = len(breaks) < 3 or 5 * split > len(breaks) or compound < 0.6 * len(breaks)

    def joint(self, above: str, below: str) -> tuple[int, str]:
        """Give how many characters to drop from a line's end, and what to put before the next line."""
        end, start = above[-200:].replace("\u2010", "-"), below[:200]
        if address := _ADDRESS.search(end):
            goes_on = address[0][-1] in "/.-_=?&:" and _REST_OF_ADDRESS.match(start) and not start[0].isupper()
            return 0, "" if goes_on or address[0][-1] in "-:" else " "
        if end.endswith("\xad") or (_UNSPACED.match(end[-1]) and _UNSPACED.match(start)):
            return 0, ""
        if (head := _BROKEN.search(as_typed(end[-60:]))) and (tail := _WORD.match(as_typed(start))):
            if tail[0] in ("and", "or", "und", "oder") and head[1].lower() + tail[0] not in self._words:
                return (0, " ") if head[1].lower() in self._words or tail[0] != "or" else (1, "")
            return int(self._is_one_word(head[1], tail[0])), ""
        return 0, "" if re.search(r"\S[-–—]$|\w/$", end) else " "

    def _is_one_word(self, head: str, tail: str) -> bool:
        first, second = head.lower().rpartition("-")[2], tail.lower().partition("-")[0]
        if (whole := first + second in self._words) or f"{first}-{second}" in self._words:
            return whole
        if tail[0].isupper() != head[-1].isupper():
            return False
        if _SUFFIX.fullmatch(second) or not self._hyphenates:
            return bool(_SUFFIX.fullmatch(second))
        if _OPENS_A_COMPOUND.fullmatch(first) or (_ENDS_A_COMPOUND.fullmatch(second) and len(first) > 2):
            return False
        # Short words are also syllables, but seldom in what already has a hyphen.
        shortest = 1 if "-" in head + tail else 4
        return not (min(len(first), len(second)) >= shortest and first in self._words and second in self._words)


def mended(text: str) -> str:
    """Put accents that TeX draws apart on their letters, and make one character of each pair of surrogates."""
    if text.isascii():
        return text

    def accented(found: re.Match[str]) -> str:
        accent, letter = filter(None, found.groups())
        return unicodedata.normalize("NFC", letter.replace("ı", "i") + _ACCENTS[accent])

    return _ACCENTED.sub(accented, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
