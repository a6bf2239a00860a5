"""Tell a prompt's content words from its frame: function words, instructions, and a yes/no question's predicate."""

import re

from citetrace.records import Span
from citetrace.text.sentences import find_sentences
from citetrace.text.words import FUNCTION_WORDS, WORD

_INSTRUCTION = re.compile(
    r"(?:please\s+)?(?:answer|reply|respond|be brief|be concise|complete (?:the|this)|finish (?:the|this)|fill in)\b"
    r"[^:?]*(?::|[^:?]$)",
    re.IGNORECASE,
)
_LABEL = re.compile(r"^[ \t]*(?:question|answer|context|text|q|a)[ \t]*:", re.IGNORECASE | re.MULTILINE)
_YES_NO = re.compile(
    r"\W*(?:(?:question|q)\s*:\s*)?(?:is|are|was|were|am|do|does|did|can|could|will|would|should|has|have|had)\b(.*)\?",
    re.IGNORECASE | re.DOTALL,
)
_OPEN = re.compile(r"\b(?:which|what|whom)\b(?:\s+\w+)?\s*$")
_AFTER_A_WORD = re.compile(r"(?<=\w )")
_PRONOUNS = frozenset({"it", "he", "she", "they", "i", "we", "you", "this", "that"})
_ARTICLES = frozenset({"a", "an", "the"})


def word_spans(text: str) -> list[Span]:
    return [Span(start=match.start(), end=match.end()) for match in WORD.finditer(text)]


def content_words(prompt: str) -> list[Span]:
    frame = [range(*match.span()) for match in _LABEL.finditer(prompt)]
    instructions = []
    # The splitter takes "no." for the abbreviation of number.
    sentences = find_sentences(prompt.replace(" or no. ", " or no! "), wrapped=False)
    for sentence in sentences:
        instruction = _INSTRUCTION.match(prompt, sentence.start, sentence.end)
        # A prompt that is all instruction has nothing else to trace.
        if instruction and (len(sentences) > 1 or instruction.end() < sentence.end):
            instructions.append(range(*instruction.span()))
        elif (question := _YES_NO.match(prompt, sentence.start, sentence.end)) and not _OPEN.search(question[1]):
            frame.append(range(_predicate_start(prompt, *question.span(1)), sentence.end))

    def is_content(span: Span) -> bool:
        if any(span.start in part for part in frame):
            return False
        plain = span.of(prompt).casefold() in FUNCTION_WORDS or any(span.start in part for part in instructions)
        return not plain or _is_name(prompt, span) or _is_quoted(prompt, span)

    return list(filter(is_content, word_spans(prompt)))


def _is_name(prompt: str, span: Span) -> bool:
    """Such as "US", or "May" straight after another word."""
    word = span.of(prompt)
    if len(word) < 2 or word.casefold() in ("yes", "no", "the"):
        return False
    return word.isupper() or (word.istitle() and bool(_AFTER_A_WORD.match(prompt, span.start)))


def _is_quoted(prompt: str, span: Span) -> bool:
    """Such as the letter in "words that end in 's'"."""
    around = prompt[max(0, span.start - 1) : span.start] + prompt[span.end : span.end + 1]
    return span.end - span.start == 1 and around in ("''", '""')


def _predicate_start(prompt: str, start: int, end: int) -> int:
    """After a pronoun subject; else from an article that follows the subject; else just the last word."""
    found = list(WORD.finditer(prompt, start, end))
    words = [match[0].casefold() for match in found]
    if words[:1] == ["there"]:  # "Is there a ...?" is all subject
        return end
    if not words or words[0] in _PRONOUNS:
        return start
    for index in range(1, len(words)):
        if words[index] in _ARTICLES and words[index - 1] not in FUNCTION_WORDS:
            return int(found[index].start())
    return int(found[-1].start())
