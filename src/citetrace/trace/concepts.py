"""The words of a prompt that can be resampled, and where their tokens are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from citetrace.model.tokens import Tokenizer, Tokens
from citetrace.records import Span
from citetrace.text.frame import word_spans


@dataclass(frozen=True)
class Mention:
    word: str
    span: Span  # in the text that is shown
    tokens: range
    lead: str  # what its first token holds before the word, usually a space
    opens_sentence: bool


@dataclass(frozen=True, eq=False)
class Concept:
    """A word with all its mentions, or a whole source."""

    text: str
    mentions: tuple[Mention, ...]

    @property
    def positions(self) -> list[int]:
        return [position for mention in self.mentions for position in mention.tokens]


@dataclass(frozen=True)
class Passage:
    """A stretch of the shown text, `text[start:end]`, and how it was tokenised."""

    text: str
    tokens: Tokens
    start: int
    end: int
    shown_at: int  # where it starts in the shown text
    first_position: int = 0  # of `tokens` in the whole sequence

    @property
    def shown(self) -> str:
        return self.text[self.start : self.end]

    def mentions(self, spans: Iterable[Span]) -> list[Mention]:
        """For spans of `shown`, in order. A word that shares a token with the one before goes with that one."""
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
                    Mention(
                        word=self.text[start:end],
                        span=Span(start=self.shown_at + span.start, end=self.shown_at + span.end),
                        tokens=range(self.first_position + tokens.start, self.first_position + tokens.stop),
                        lead=self.text[previous_end:start],
                        opens_sentence=not before or before[-1] in ".!?:\n",
                    )
                )
        return found

    def mentions_of(self, wanted: set[str]) -> list[Mention]:
        return self.mentions(span for span in word_spans(self.shown) if span.of(self.shown).casefold() in wanted)


def group(mentions: Iterable[Mention]) -> list[Concept]:
    """One concept for each word, whatever its case, in the order of first mention."""
    by_word: dict[str, list[Mention]] = {}
    for mention in mentions:
        by_word.setdefault(mention.word.casefold(), []).append(mention)
    return [Concept(same[0].word, tuple(same)) for same in by_word.values()]


def pick(concepts: Sequence[Concept], wanted: Iterable[str]) -> list[Concept]:
    folded = set(wanted)
    return [concept for concept in concepts if concept.text.casefold() in folded]


def texts(concepts: Iterable[Concept]) -> list[str]:
    return [concept.text for concept in concepts]


def is_name(mentions: Sequence[Mention], tokenizer: Tokenizer) -> bool:
    """For mentions of one word. Where only its place explains a capital, the vocabulary decides."""
    if not all(mention.word[0].isupper() for mention in mentions):
        return False
    word = mentions[0].word
    if not all(mention.opens_sentence for mention in mentions):
        return True
    return len(tokenizer.encode(f" {word.lower()}")) > max(1, len(tokenizer.encode(f" {word}")) - 1)
