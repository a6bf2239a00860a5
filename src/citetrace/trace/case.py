"""A prompt made ready for tracing: its tokens, its concepts and the two answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from citetrace.errors import CitetraceError
from citetrace.io.records import Span
from citetrace.model.tokens import Tokens
from citetrace.model.transformer import Transformer
from citetrace.trace.answers import AnswerPair, find_answer_pair
from citetrace.trace.concepts import Concept, PromptSource, content_words, group, word_spans
from citetrace.trace.request import Request


@dataclass(frozen=True)
class Case:
    prompt: str
    forced: str
    chat: bool
    ids: tuple[int, ...]  # the prompt, then the forced start of the answer
    concepts: list[Concept]
    contest: AnswerPair

    @property
    def last(self) -> int:
        return len(self.ids) - 1

    def ends_in(self, concepts: Sequence[Concept]) -> Concept | None:
        """The one of these that holds the last token."""
        return next((concept for concept in concepts if self.last in concept.positions), None)


def require_room(model: Transformer, tokens: int, what: str) -> None:
    if tokens > model.window:
        raise CitetraceError(f"the {what} has {tokens:,} tokens, past the {model.window:,} that {model.name} can read")


def encode_prompt(model: Transformer, prompt: str, *, chat: bool, what: str = "prompt") -> PromptSource:
    frame = model.tokenizer.frame if chat else None
    opening, closing = (frame.opening, frame.closing) if frame else ("", "")
    text = opening + prompt + closing
    tokens = model.tokenizer.begin(text, templated=frame is not None)
    require_room(model, len(tokens), what)
    return PromptSource(text, tokens, len(opening), len(opening) + len(prompt), shown_at=0)


def prepare(model: Transformer, request: Request, hold: Callable[[list[int]], AnswerPair] | None = None) -> Case:
    """Words that the user named are concepts even where they would belong to the frame.

    `hold` makes the contest from the prompt's tokens, where it is not simply the reply against the expected answer.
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
    contest = hold(ids) if hold else find_answer_pair(model, ids, prompt, expected, chat=chat)
    ends = [len(model.tokenizer.decode_continuation(contest.forced[:n])) for n in range(len(contest.forced) + 1)]
    forced = model.tokenizer.decode_continuation(contest.forced)
    echo = PromptSource(
        forced, Tokens(contest.forced, ends[:-1], ends[1:]), 0, len(forced), len(prompt), len(passage.tokens)
    )
    mentions += echo.mentions_of({mention.word.casefold() for mention in mentions})
    return Case(prompt, forced, chat, (*ids, *contest.forced), group(mentions), contest)
