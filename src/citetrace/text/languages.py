"""Detect a text's language with CLD2, to warn of one that a detector was not fitted on."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import pycld2
import regex

# Older detectors name only these languages. Others they list by script, or as "another language".
_OLD_NAMES = "English French German Spanish Portuguese Italian Dutch Swedish Polish Turkish Indonesian"
_OLD_SCRIPTS = ("Han", "Hangul", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Thai")
_RENAMED = {"ChineseT": "Chinese", "NORWEGIAN_N": "Norwegian"}
# What CLD2 makes of species, drugs and identifiers.
_UNLIKELY = ("LATIN", "SCOTS", "INTERLINGUA", "INTERLINGUE", "VOLAPUK", "X_")
_CODE = regex.compile(
    r"""(?s:```.*?(?:```|$)) | `[^`\n]*` | https?://\S+ | "\w+": | \b\w++(?:[_.]\w++)*+\([^()\n]*\)? | \b\w+[_.]\w+
    | (?m:^[ \t]*+[\w.]++[ ]?[-+]?=.*)""",
    regex.VERBOSE | regex.ASCII,
)
_WORD = regex.compile(r"(?!\p{Greek}\b)\p{L}[\p{L}\p{M}'’]*")  # a lone Greek letter is a symbol
_LETTER = regex.compile(r"\p{L}")
_NOT_LATIN = regex.compile(r"(?!\p{Latin})\p{L}")
_SAMPLE = 2000
_LEAST_LETTERS = 4
_LEAST_WORDS = 3
_LEAST_PERCENT = 60


@lru_cache(maxsize=256)  # sources come again, with each sentence of a stream
def guess_language(text: str) -> str | None:
    """Name the text's language in English; None if it is too short or unclear."""
    words = _words(text)
    prose = " ".join(words)
    other_script = len(_other_script(prose)) >= _LEAST_LETTERS
    # Names and headings, which are capitalised, say little about the language around them.
    if not other_script and len({word for word in words if len(word) > 1 and word.islower()}) < _LEAST_WORDS:
        return None
    reliable, _, ((name, code, percent, _), *_) = pycld2.detect(prose, isPlainText=True, bestEffort=other_script)
    if not reliable or code == "un" or percent < _LEAST_PERCENT or name.startswith(_UNLIKELY):
        return None
    return _RENAMED.get(name, str(name).replace("_", " ").title())


def unknown_languages(texts: Iterable[str], known: Collection[str]) -> list[str]:
    """List the languages of `texts` that `known` lacks, even by an older name such as "Han script".

    A detector that lists no language gives no ground for a warning, so nothing is unknown to it.
    """
    guesses = ((guess_language(text[:_SAMPLE]), text) for text in texts if known)
    return sorted({name for name, text in guesses if name and name not in known and _old_name(name, text) not in known})


def _words(text: str) -> list[str]:
    """Keep the words outside code. CLD2 rejects control characters, which this also drops."""
    return list(_WORD.findall(_CODE.sub(" ", text[:_SAMPLE])))


def _other_script(prose: str) -> str:
    """Return the letters that are not Latin, if they make up over a third of all."""
    letters = "" if prose.isascii() else "".join(_NOT_LATIN.findall(prose))
    return letters if letters and len(letters) * 3 > len(_LETTER.findall(prose)) else ""


def _old_name(language: str, text: str) -> str:
    if language == "Japanese":
        return "Hiragana script"
    if letters := _other_script(" ".join(_words(text))):
        count, script = max((len(regex.findall(rf"\p{{{script}}}", letters)), script) for script in _OLD_SCRIPTS)
        return f"{script} script" if count else "another script"
    return language if language in _OLD_NAMES.split() else "another language"
