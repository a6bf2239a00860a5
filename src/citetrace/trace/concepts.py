"""Find the concepts of a prompt: the words that can be resampled, and their tokens. The rest is the frame."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from citetrace.io.records import Span
from citetrace.model.tokens import Tokenizer, Tokens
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
    """Find the span of every word."""
    return [Span(start=match.start(), end=match.end()) for match in WORD.finditer(text)]


def content_words(prompt: str) -> list[Span]:
    """Find the words worth resampling: not function words, instructions or a yes/no question's predicate."""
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
    """Tell whether a function word is used as a name, such as "US", or "May" straight after another word."""
    word = span.of(prompt)
    if len(word) < 2 or word.casefold() in ("yes", "no", "the"):
        return False
    return word.isupper() or (word.istitle() and bool(_AFTER_A_WORD.match(prompt, span.start)))


def _is_quoted(prompt: str, span: Span) -> bool:
    """Tell whether the word is a quoted letter, as in "words that end in 's'"."""
    around = prompt[max(0, span.start - 1) : span.start] + prompt[span.end : span.end + 1]
    return span.end - span.start == 1 and around in ("''", '""')


def _predicate_start(prompt: str, start: int, end: int) -> int:
    """Find a question's predicate: after a pronoun, at an article after the subject, or at the last word."""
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


@dataclass(frozen=True)
class Occurrence:
    """One mention of a word."""

    word: str
    span: Span  # in the text that is shown
    tokens: range
    lead: str  # what its first token holds before the word, usually a space
    opens_sentence: bool


@dataclass(frozen=True, eq=False)
class Concept:
    """A word with all its mentions, or a whole source."""

    text: str
    mentions: tuple[Occurrence, ...]

    @property
    def positions(self) -> list[int]:
        """The token positions of all its mentions."""
        return [position for mention in self.mentions for position in mention.tokens]


@dataclass(frozen=True)
class Segment:
    """A part of a tokenised text, `text[start:end]`, placed in the text that a trace shows."""

    text: str
    tokens: Tokens
    start: int
    end: int
    shown_at: int  # where it starts in the shown text
    first_position: int = 0  # of `tokens` in the whole sequence

    @property
    def shown(self) -> str:
        """The segment's own text."""
        return self.text[self.start : self.end]

    def mentions(self, spans: Iterable[Span]) -> list[Occurrence]:
        """Map ordered spans of `shown` to tokens, skipping a word that shares a token with the one before."""
        found = []
        taken = 0
        for span in spans:
            start, end = self.start + span.start, self.start + span.end
            tokens = self.tokens.covering(start, end)
            if tokens and tokens.start >= taken:
                taken = tokens.stop
                previous_end = self.tokens.ends[tokens.start - 1] if tokens.start else 0
                before = self.text[max(self.start, start - 8) : start].rstrip(" \"'“‘(")
                found.append(
                    Occurrence(
                        word=self.text[start:end],
                        span=Span(start=self.shown_at + span.start, end=self.shown_at + span.end),
                        tokens=range(self.first_position + tokens.start, self.first_position + tokens.stop),
                        lead=self.text[previous_end:start],
                        opens_sentence=not before or before[-1] in ".!?:\n",
                    )
                )
        return found


def group(mentions: Iterable[Occurrence]) -> list[Concept]:
    """Group mentions into one concept per word, ignoring case, in order of first mention."""
    by_word: dict[str, list[Occurrence]] = {}
    for mention in mentions:
        by_word.setdefault(mention.word.casefold(), []).append(mention)
    return [Concept(same[0].word, tuple(same)) for same in by_word.values()]


def pick(concepts: Sequence[Concept], wanted: Iterable[str]) -> list[Concept]:
    """Select the concepts whose case-folded text is in `wanted`."""
    folded = set(wanted)
    return [concept for concept in concepts if concept.text.casefold() in folded]


def texts(concepts: Iterable[Concept]) -> list[str]:
    """List the text of each concept."""
    return [concept.text for concept in concepts]


def is_name(mentions: Sequence[Occurrence], tokenizer: Tokenizer) -> bool:
    """Tell whether a word is a name. If it only opens sentences, see which case takes fewer tokens."""
    if not all(mention.word[0].isupper() for mention in mentions):
        return False
    word = mentions[0].word
    if not all(mention.opens_sentence for mention in mentions):
        return True
    return len(tokenizer.encode(f" {word.lower()}")) > max(1, len(tokenizer.encode(f" {word}")) - 1)
