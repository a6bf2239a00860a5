"""A record as the model that wrote it saw it, with the way from its spans to token positions."""

from dataclasses import dataclass

from citetrace.model.tokens import Tokenizer, Tokens
from citetrace.records import Record, Span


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
        return self.prompt.ids + self.answer.ids

    def in_source(self, source_id: str, span: Span | None = None) -> range:
        """The tokens of a source, or of a span of its text."""
        source = self.record.source(source_id)
        assert source is not None
        span = span or Span(start=len(source.text) - len(source.text.lstrip()), end=len(source.text.rstrip()))
        start = self.source_starts[source_id]
        return self.prompt.covering(start + span.start, start + span.end)

    def in_answer(self, span: Span) -> range:
        tokens = self.answer.covering(span.start, span.end)
        return range(len(self.prompt) + tokens.start, len(self.prompt) + tokens.stop)


def transcribe(record: Record, tokenizer: Tokenizer, template: str) -> Transcript:
    """A record's own prompt is taken as it is if it holds the chat template, and as the user's message if not."""
    frame = tokenizer.frame
    if record.prompt is None:
        prompt, starts = _write_prompt(record, template)
        prompt += "" if frame else "\nAnswer:\n"
    else:
        prompt, starts = record.prompt, _locate_sources(record, record.prompt)
    if frame and (record.prompt is None or not frame.wraps(prompt)):
        prompt = frame.opening + prompt + frame.closing
        starts = {source: start + len(frame.opening) for source, start in starts.items()}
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
