"""Find where an answer ends in the text that a model writes on."""

from citetrace.text.words import FUNCTION_WORDS, WORD

_ARTICLES = ("a", "an", "the")


def whole_answer(text: str, least: int, length: int) -> str:
    """Cut `text` after the answer with which it begins, which holds its first `least` characters.

    The answer runs on to `length` words, to the end of a name, or to the end of what an article opens. It never
    crosses a punctuation mark or a line's end to do so, and never adds a function word at its end.
    """
    found = list(WORD.finditer(text))
    held = [word for word in found if word.start() < least]
    if not held or held[-1].end() < least:
        return text[:least]
    end = held[-1].end()
    for count in range(len(held), len(found)):
        previous, word = found[count - 1], found[count]
        is_content = word[0].casefold() not in FUNCTION_WORDS
        runs_on = found[0][0] in _ARTICLES or (previous[0][0].isupper() and word[0][0].isupper())
        gap = text[previous.end() : word.start()]
        if not (gap == "-" or (gap in ("", " ") and (count < length or (is_content and runs_on)))):
            break
        end = word.end() if gap == "-" or is_content or word[0][0].isupper() else end
    return text[:end]
