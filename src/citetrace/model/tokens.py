"""Align text with tokens, and build prompts in a model's chat template."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import tokenizers
from jinja2 import TemplateError

from citetrace.errors import CitetraceError
from citetrace.io.records import Record, Span
from citetrace.model.thoughts import before_answer, open_thought

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_ANCHOR = "\n"
_PLACEHOLDER = "CITETRACEMESSAGE"
# Some templates print today's date, which would change results from day to day.
_FIXED_DATE = (
    "{%- macro strftime_now(format) -%}{{ format"
    + "".join(f" | replace('%{code}', '{date(2025, 1, 1):%{code}}')" for code in "aAbBdHmMSyY")
    + " }}{%- endmacro %}"
)


@dataclass(frozen=True)
class Frame:
    """What a chat template writes around one user message. Its repr is part of a model's fingerprint."""

    opening: str
    closing: str  # after which the reply begins: a thought that the template opens has been closed
    written_closing: str = field(repr=False)  # as the template has it

    def wraps(self, text: str) -> bool:
        """Say whether the template has been applied to this text already."""
        thought = open_thought(self.written_closing)
        end_of_turn = self.written_closing[: thought.start].strip() if thought else ""
        first_line_of_closing = (end_of_turn or self.written_closing.strip()).partition("\n")[0]
        return bool(first_line_of_closing) and first_line_of_closing in text


@dataclass(frozen=True)
class Tokens:
    """A text's token ids and their offsets."""

    ids: list[int]
    starts: list[int]  # of each token in the text, in code points
    ends: list[int]

    def __len__(self) -> int:
        return len(self.ids)

    def covering(self, start: int, end: int) -> range:
        """Find the tokens that share a character with text[start:end]."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))


class Tokenizer:
    """A private copy of a fast tokenizer that never truncates or pads, and is safe across threads."""

    def __init__(self, stock: "PreTrainedTokenizerBase") -> None:
        if not stock.is_fast:
            raise CitetraceError("the model needs a fast tokenizer (tokenizer.json) to align text to tokens")
        self._stock = stock
        self._marked_up = _copy(stock)
        self._literal = _copy(stock)
        self._literal.encode_special_tokens = True
        self.size: int = self._literal.get_vocab_size()
        added = self._marked_up.get_added_tokens_decoder()
        self.special = frozenset(index for index, token in added.items() if token.special)
        probe = self._marked_up.encode("a")
        self._bos: list[int] = probe.ids[: probe.special_tokens_mask.index(0)]

    @cached_property
    def frame(self) -> Frame | None:
        """The chat template's text around a user message; None without a template."""
        if not self._stock.chat_template:
            return None
        try:
            rendered = self._stock.apply_chat_template(
                [{"role": "user", "content": _PLACEHOLDER}],
                chat_template=_FIXED_DATE + self._stock.get_chat_template(),
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            )
        except (TemplateError, ValueError) as error:
            raise CitetraceError(f"the model's chat template fails on a single user message: {error}") from None
        opening, found, closing = str(rendered).partition(_PLACEHOLDER)
        if not found:
            raise CitetraceError("the model's chat template drops the user's message")
        return Frame(opening, before_answer(closing), closing)

    def to_json(self) -> str:
        """Serialise the vocabulary and every rule of tokenisation."""
        return str(self._marked_up.to_str())

    def encode(self, text: str, *, markup: bool = False) -> Tokens:
        """Tokenise text, adding no BOS. Without `markup`, the names of control tokens are ordinary text."""
        encoding = (self._marked_up if markup else self._literal).encode(text, add_special_tokens=False)
        offsets = encoding.offsets
        return Tokens(encoding.ids, [start for start, _ in offsets], [end for _, end in offsets])

    def begin(self, text: str, *, templated: bool) -> Tokens:
        """Tokenise the start of a sequence. A chat template writes its own BOS; other text gets the tokenizer's."""
        tokens = self.encode(text, markup=True)
        if templated or tokens.ids[: len(self._bos)] == self._bos:
            return tokens
        nowhere = [0] * len(self._bos)
        return Tokens(self._bos + tokens.ids, nowhere + tokens.starts, nowhere + tokens.ends)

    def continuation(self, text: str, *, markup: bool = False) -> list[int]:
        """Tokenise text that follows other text, without the space that some tokenizers add at the start."""
        tokens = self.encode(_ANCHOR + text, markup=markup)
        anchor = self.encode(_ANCHOR).ids
        merged = tokens.ids[: len(anchor)] != anchor
        return self.encode(text, markup=markup).ids if merged else tokens.ids[len(anchor) :]

    def decode_continuation(self, ids: list[int]) -> str:
        """Decode tokens that follow others, keeping the leading space that some tokenizers drop."""
        anchor = self.encode(_ANCHOR).ids
        return self.decode(anchor + ids)[len(self.decode(anchor)) :]

    def decode(self, ids: list[int]) -> str:
        """Decode tokens, control tokens included."""
        return str(self._marked_up.decode(ids, skip_special_tokens=False))


def _copy(stock: "PreTrainedTokenizerBase") -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer.from_str(stock.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    return backend


@dataclass(frozen=True)
class Transcript:
    """A prompt and its answer, tokenised apart as they were when the answer was written."""

    prompt_text: str
    prompt: Tokens
    answer: Tokens
    source_starts: dict[str, int]  # in the prompt's text, of the sources that it holds
    record: Record

    @property
    def ids(self) -> list[int]:
        """The prompt's tokens, then the answer's."""
        return self.prompt.ids + self.answer.ids

    def in_source(self, source_id: str, span: Span | None = None) -> range:
        """Find the positions of a source, or of a span of its text."""
        source = self.record.source(source_id)
        assert source is not None
        span = span or Span(start=len(source.text) - len(source.text.lstrip()), end=len(source.text.rstrip()))
        start = self.source_starts[source_id]
        return self.prompt.covering(start + span.start, start + span.end)

    def in_answer(self, span: Span) -> range:
        """Find the positions of a span of the answer."""
        tokens = self.answer.covering(span.start, span.end)
        return range(len(self.prompt) + tokens.start, len(self.prompt) + tokens.stop)


def transcribe(record: Record, tokenizer: Tokenizer, template: str) -> Transcript:
    """Tokenise a record. Its prompt, or else the filled `template`, is put in the chat template if it is not yet."""
    frame = tokenizer.frame
    if record.prompt is None:
        prompt, starts = _write_prompt(record, template)
        prompt += "" if frame else "\nAnswer:\n"
    else:
        prompt, starts = record.prompt, _locate_sources(record, record.prompt)
    if frame and (record.prompt is None or not frame.wraps(prompt)):
        prompt = frame.opening + prompt + frame.written_closing
        starts = {source: start + len(frame.opening) for source, start in starts.items()}
    prompt = before_answer(prompt, record.answer)
    tokens = tokenizer.begin(prompt, templated=frame is not None)
    return Transcript(prompt, tokens, tokenizer.encode(record.answer), starts, record)


def _write_prompt(record: Record, template: str) -> tuple[str, dict[str, int]]:
    before, _, after = (part.replace("{question}", record.question) for part in template.partition("{sources}"))
    starts = {}
    for index, source in enumerate(record.sources):
        before += "\n\n" * bool(index) + f"[Source: {source.id}] {source.title}".rstrip() + "\n"
        if source.text.strip():
            starts[source.id] = len(before)
        before += source.text
    return before + after, starts


def _locate_sources(record: Record, prompt: str) -> dict[str, int]:
    starts = {}
    searched = 0
    for source in record.sources:
        text = source.text.strip()
        # Looking on from the last source keeps two sources with the same text apart.
        found = prompt.find(text, searched)
        if text and (found >= 0 or (found := prompt.find(text)) >= 0):
            starts[source.id] = found - source.text.index(text)
            searched = found + len(text)
    return starts
