"""Find the sentences of an unfinished answer that no further text can change.

Nothing here knows how sentences are parsed. The text is parsed with each kind of ending that could change what stands
before it, and the sentences on which all the parses agree are settled.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import regex

from citetrace.text.claims import ParsedAnswer
from citetrace.text.markers import unfinished_marker
from citetrace.text.skipping import is_statement

_UNFINISHED_WORD = regex.compile(r"(?r)[^\s\p{Han}\p{Hiragana}\p{Katakana}。！？、，]*\Z")
_MAY_END_A_SENTENCE = regex.compile(r"[\p{Sentence_Terminal}…\r\n]")
_LAST_LETTER = regex.compile(r"(?r)\w")
# More words; a marker, which may be a line's last; an address or an entry, either of which makes a reference list.
_ENDINGS = (" x", "[1]", " https://x", " (2020)", "\n- x", "\n\nX")
# No sentence ends inside a pair of these, and code and maths hide markers.
_PAIRS = [
    *zip("\"'``«»‹‘‚‛“„‟《「([{<（", "\"'`'»«›’‚‛”“‟》」)]}>）", strict=True),
    *((two, two) for two in ("``", "**", "__", "$", "$$")),
    ("\\(", "\\)"),
]


def finished_words(text: str, pattern: re.Pattern[str] | None) -> str:
    """Leave off a last word or marker that may still grow."""
    text = text[: _UNFINISHED_WORD.search(text).start()]
    return text[: unfinished_marker(text, pattern)]


def may_have_ended(text: str, start: int) -> bool:
    """Say, without parsing, whether a sentence could end after `start`."""
    return bool(_MAY_END_A_SENTENCE.search(text, start))


def last_letter(text: str, parsed: ParsedAnswer) -> int:
    """Find the last sentence's last letter. Every stop before it has been parsed with what follows it."""
    found = _LAST_LETTER.search(text, 0, parsed.sentences[-1].span.end) if parsed.sentences else None
    return int(found.start()) if found else 0


def count_settled(text: str, parsed: ParsedAnswer, parse: Callable[[str], ParsedAnswer], known: int) -> int:
    """Count the settled sentences, of which there are at least `known`. The last is never one: a marker may follow."""
    if len(parsed.sentences) - 1 <= known:
        return known
    *_, above, line = f"\n{text}".rsplit("\n", 2)
    # Under a table, a later "|" would make the line one more row, which is read with the columns' names.
    end = len(text) - len(line) if "|" in above else len(text)
    settled = [reading for reading in _readings(text, parsed, known) if reading[0].span.start < end]
    own_marker = [one.marker.of(text) for one in parsed.mentions[-1:] if one.marker]
    closers = [f"x{closer} " for opener, closer in _PAIRS if opener in line]
    for ending in (*parsed.closers, *closers, *_ENDINGS, *own_marker):
        pairs = zip(settled, _readings(text + ending, parse(text + ending), known), strict=False)
        agreed = [*(one == other for one, other in pairs), False].index(False)
        if not (settled := settled[:agreed]):
            break
    return known + len(settled)


def _readings(text: str, parsed: ParsedAnswer, first: int) -> Iterator[Any]:
    """Yield all that a verdict depends on, for each sentence from `first` to the last but one."""
    citing = defaultdict(list)
    for mention in parsed.mentions:
        citing[mention.claim].append(mention)
    for index, sentence in enumerate(parsed.sentences[first:-1], start=first):
        yield sentence, citing[index] or is_statement(text, sentence)
