"""Prepare a prompt for tracing: find its tokens, its concepts and the two answers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from citetrace.errors import CitetraceError
from citetrace.io.records import Span
from citetrace.model.tokens import Tokens
from citetrace.model.transformer import Transformer
from citetrace.stats import Values
from citetrace.text.words import words
from citetrace.trace.answers import AnswerPair, find_answer_pair
from citetrace.trace.concepts import Concept, Segment, content_words, group, pick, word_spans
from citetrace.trace.request import Request

_ANALOGY = re.compile(
    r"([^.:!?\n]{1,80}?) (?:is|are) to ([^.:!?\n]{1,80}?),? (?:as|what) [^.!?\n]+? (?:is|are) to\b", re.I
)


@dataclass(frozen=True)
class Case:
    """A request with its tokens, its concepts, and the two answers whose margin is traced."""

    request: Request
    forced: str
    chat: bool
    ids: tuple[int, ...]  # the prompt, then the forced start of the answer
    concepts: list[Concept]
    answers: AnswerPair
    sources: Sequence[Concept] = ()  # for a citation: the concepts that are sources, which alone can be its trigger

    @property
    def last(self) -> int:
        """The position of the last token."""
        return len(self.ids) - 1

    def ends_in(self, concepts: Sequence[Concept]) -> Concept | None:
        """Find the one of `concepts` that holds the last token."""
        return next((concept for concept in concepts if self.last in concept.positions), None)

    def sum_by_word(self, by_token: Values) -> dict[Concept, float]:
        """Add up token scores, [tokens], over each concept's mentions."""
        return {concept: float(by_token[concept.positions].sum()) for concept in self.concepts}

    def source_pair(self) -> list[Concept]:
        """Find an analogy's first pair: the words that the user named, or A and B of "A is to B as C is to"."""
        match = None if self.sources else _ANALOGY.search(self.request.prompt)
        return pick(self.concepts, self.request.source_pair or (words(f"{match[1]} {match[2]}") if match else []))


def require_room(model: Transformer, tokens: int, what: str) -> None:
    """Raise an error if this many tokens do not fit the model's context window."""
    if tokens > model.window:
        raise CitetraceError(f"the {what} has {tokens:,} tokens, past the {model.window:,} that {model.name} can read")


def encode_prompt(model: Transformer, prompt: str, *, chat: bool = True, what: str = "prompt") -> Segment:
    """Tokenise a prompt, inside the chat template if `chat` is set and the model has one."""
    frame = model.tokenizer.frame if chat else None
    opening, closing = (frame.opening, frame.closing) if frame else ("", "")
    text = opening + prompt + closing
    tokens = model.tokenizer.begin(text, templated=frame is not None)
    require_room(model, len(tokens), what)
    return Segment(text, tokens, len(opening), len(opening) + len(prompt), shown_at=0)


def prepare(model: Transformer, request: Request, choose: Callable[[list[int]], AnswerPair] | None = None) -> Case:
    """Find a prompt's concepts and its two answers. Words that the user named are always concepts.

    `choose` picks the answers from the prompt's tokens. By default they are the reply and the expected answer.
    """
    prompt, expected = request.prompt, request.expected
    chat = not request.raw and model.tokenizer.frame is not None
    passage = encode_prompt(model, prompt, chat=chat)
    topic = request.topic or Span(start=0, end=len(prompt))
    spans = {Span(start=topic.start + w.start, end=topic.start + w.end) for w in content_words(topic.of(prompt))}
    only_in_frame = request.named - {span.of(prompt).casefold() for span in spans}
    spans |= {span for span in word_spans(prompt) if span.of(prompt).casefold() in only_in_frame}
    mentions = passage.mentions(sorted(spans, key=lambda span: span.start))
    if lost := request.named - {mention.word.casefold() for mention in mentions}:
        raise CitetraceError(f"the word {min(lost)!r} shares a token with the word before it; name that one instead")
    if not mentions:
        raise CitetraceError("the prompt has no content words to trace; name some with --trigger")

    ids = passage.tokens.ids
    answers = choose(ids) if choose else find_answer_pair(model, ids, prompt, expected, chat=chat)
    ends = [len(model.tokenizer.decode_continuation(answers.forced[:n])) for n in range(len(answers.forced) + 1)]
    forced = model.tokenizer.decode_continuation(answers.forced)
    tokens = Tokens(answers.forced, ends[:-1], ends[1:])
    echo, known = Segment(forced, tokens, 0, len(forced), len(prompt), len(ids)), {m.word.casefold() for m in mentions}
    mentions += echo.mentions(span for span in word_spans(forced) if span.of(forced).casefold() in known)
    return Case(request, forced, chat, (*ids, *answers.forced), group(mentions), answers)
