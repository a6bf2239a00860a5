"""A rough guess at a text's language: enough to warn that it is not the one a detector knows."""

import regex

from citetrace.text.words import words

_COMMON_WORDS = {
    "English": "the of and is are was were that with for this which from have has it by be not you to at",
    "French": "le la les des du une est sont et dans pour avec sur qui que pas été au aux de ce il par",
    "German": "der das und ist sind nicht ein eine mit für von den dem wurde auf zu im bei sich wird die",
    "Spanish": "el los las es una del que con por para fue son y en se su al más de la",
    "Portuguese": "os uma não foi são com para que em é da dos das e de ao pelo",
    "Italian": "il gli della che è sono con per una non di nel alla stato e la del",
    "Dutch": "het een van en niet zijn voor met werd dat op ook de wordt",
    "Swedish": "och är att det som för med på av inte ett har den",
    "Polish": "jest się nie na w z że oraz przez był dla od",
    "Turkish": "ve bir bu için ile olarak da de çok olan",
    "Indonesian": "yang dan di adalah dengan untuk dari ini pada tidak",
}
_VOCABULARIES = {language: frozenset(common.split()) for language, common in _COMMON_WORDS.items()}
_SCRIPTS = ("Han", "Hiragana", "Hangul", "Cyrillic", "Greek", "Arabic", "Hebrew", "Devanagari", "Thai")
_LETTERS = regex.compile(r"\p{L}")
_NOT_LATIN = regex.compile(r"(?!\p{Latin})\p{L}")
_SAMPLE = 2000


def guess_language(text: str) -> str | None:
    """A language, or a script; None if there is too little to go by."""
    text = text[:_SAMPLE]
    if not text.isascii() and len(foreign := "".join(_NOT_LATIN.findall(text))) * 3 > len(_LETTERS.findall(text)):
        counts = {script: len(regex.findall(rf"\p{{{script}}}", foreign)) for script in _SCRIPTS}
        script = "Hiragana" if counts["Hiragana"] else max(counts, key=counts.__getitem__)
        return f"{script} script" if counts[script] else "another script"
    found = words(text)
    hits = {language: sum(word in common for word in found) for language, common in _VOCABULARIES.items()}
    best = max(hits, key=hits.__getitem__)
    if hits[best] >= max(2, len(found) / 12) and (best == "English" or hits[best] > 2 * hits["English"]):
        return best
    accented = sum(not word.isascii() for word in found)
    return "another language" if not hits["English"] and len(found) >= 6 and accented * 5 > len(found) else None
