"""Choose a reply's tokens one at a time."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from citetrace.io.records import Span
from citetrace.model.kv_cache import shared_length
from citetrace.model.transformer import Transformer
from citetrace.text.sentences import find_sentences
from citetrace.text.words import FUNCTION_WORDS, words

Finish = Literal["stop", "length", "repetition"]

_UNFINISHED_CHARACTER = "\ufffd"

_STOPS = ".!?。！？"
_MAY_BE_REWRITTEN = re.compile(rf"[{_STOPS}(]")
_OTHER_STYLE_OF_MARKER = re.compile(r"(?<=\S)\s*\(sources?\b[^()]*\)$", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_HEADING = re.compile(r"#.*|.*:[*_]*|[-\d. ]*\*\*[^*]*\*\*", re.DOTALL)
_FEWEST_WORDS_BEFORE_OWN_MARKER = 4


@dataclass(frozen=True)
class DecodingSettings:
    """How long a reply may be, and how its tokens are chosen."""

    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    constrained: bool = False
    sentences: int | None = None  # exactly this many; only when constrained


class Decoder:
    """Greedy or sampled decoding, without constraints."""

    def __init__(self, model: Transformer, settings: DecodingSettings, prompt: Sequence[int]) -> None:
        self.text = ""
        self.ids: list[int] = []
        self.closed = 0  # the sentences of text[:closed] are known to be complete
        self.finish: Finish | None = None
        self.choosing_id = False  # whether the tokens are inside a marker that the text does not show yet
        self._tokenizer = model.tokenizer
        self._stop_tokens = model.stop_tokens
        self._settings = settings
        self._base = ("", 0)  # text that is already decoded, and its number of tokens
        # Seeded by the prompt, so that a report does not depend on the others in its batch.
        digest = hashlib.sha256(repr((settings.seed, list(prompt))).encode()).digest()
        self._generator = torch.Generator().manual_seed(int.from_bytes(digest[:7]))

    @property
    def certain(self) -> int:
        """The length of the text that can no longer change."""
        return len(self.text if self.finish else self.text.rstrip(_UNFINISHED_CHARACTER).rstrip())

    @property
    def inside_character(self) -> bool:
        """Whether the last token ends partway through a UTF-8 character."""
        return self.finish is None and self.text.endswith(_UNFINISHED_CHARACTER)

    def step(self, logits: Tensor) -> None:
        """Choose the next token from its logits, or end the reply."""
        if len(self.ids) >= self._settings.max_tokens:
            self._end("length")
        elif (token := int(self._scores(logits).argmax())) in self._stop_tokens:
            self._end("stop")
        else:
            self._append(token)

    def rewrite(self, text: str) -> None:
        """Replace the text and tokenise it afresh; the model may have spelt it in other tokens."""
        self.text, self.ids = text, self._tokenizer.encode(text).ids
        self._base = (text, len(self.ids))

    def amend(self, text: str) -> None:
        """Replace the text by one that differs only in the markers of finished sentences."""
        self.closed += len(text) - len(self.text) if self.closed else 0
        self.rewrite(text)

    def _scores(self, logits: Tensor) -> Tensor:
        """Add Gumbel noise to the logits, so that their argmax is a sample at the temperature."""
        scores = logits[: self._tokenizer.size].to("cpu", copy=True)
        if self._settings.temperature:
            noise = torch.empty_like(scores).exponential_(generator=self._generator).log()
            scores -= self._settings.temperature * noise
        return scores

    def _append(self, token: int) -> None:
        self.ids.append(token)
        text, length = self._base
        decode = self._tokenizer.decode_continuation if length else self._tokenizer.decode
        self.text = text + decode(self.ids[length:])

    def _end(self, finish: Finish) -> None:
        self.finish = finish
        self.rewrite(self.text.rstrip())
        self.closed = len(self.text)


class ConstrainedDecoder(Decoder):
    """Ends each sentence with a citation. The start of the next sentence reveals the end, and is rolled back."""

    def __init__(
        self, model: Transformer, settings: DecodingSettings, prompt: Sequence[int], sources: Sequence[str]
    ) -> None:
        super().__init__(model, settings, prompt)
        self._sources = sources
        self._endings: dict[str, list[int]] = {}  # while an id is being chosen: each whole text, and its tokens
        self._cited: list[str] = []

    @property
    def certain(self) -> int:
        """The length of the text before any punctuation that a marker may yet displace."""
        stop = None if self.finish else _MAY_BE_REWRITTEN.search(self.text, self.closed)
        return min(super().certain, len(self.text[: stop.start()].rstrip()) if stop else len(self.text))

    def step(self, logits: Tensor) -> None:
        """Choose the next token of a sentence or of a source id, or end the reply."""
        if self.choosing_id:
            self._choose(logits)
        elif len(self._cited) == self._settings.sentences:
            self._end("stop")
        elif self._settings.sentences is None and len(set(self._cited)) < len(self._cited):
            self._end("repetition")
        elif len(self.ids) < self._settings.max_tokens:
            self._write(self._scores(logits))
        elif sentence := self._sentence(over=True):
            self._open_marker(sentence)
        else:
            self._end("length")

    def _write(self, scores: Tensor) -> None:
        while True:
            token = int(scores.argmax())
            stops, brackets = token in self._stop_tokens, "[" in self._tokenizer.decode([token])
            if not stops and not brackets:
                break
            if (stops or self._could_end_here()) and (sentence := self._sentence(over=True)):
                return self._open_marker(sentence)
            enough = self._cited and self._settings.sentences is None
            if (stops and enough) or not scores[token].isfinite():
                return self._end("stop")
            scores[token] = -torch.inf
        self._append(token)
        if sentence := self._sentence(over=False):
            self._open_marker(sentence)
        return None

    def _could_end_here(self) -> bool:
        """Say whether the model may open the marker here, which it may not after "According to"."""
        written = words(self.text[self.closed :])
        return len(written) >= _FEWEST_WORDS_BEFORE_OWN_MARKER and written[-1] not in FUNCTION_WORDS

    def _sentence(self, *, over: bool) -> Span | None:
        """Find the first finished sentence that lacks its marker, skipping headings, list numbers and code."""
        start = self.closed
        text = self.text[start:]
        spans = find_sentences(text, wrapped=False)
        for span in spans:
            followed = span is not spans[-1] or "\n" in text[span.end :]
            if not over and not followed:
                break
            in_code = len(_FENCE.findall(self.text, 0, start + span.end)) % 2
            if any(map(str.isalpha, span.of(text))) and not _HEADING.fullmatch(span.of(text)) and not in_code:
                return Span(start=start + span.start, end=start + span.end)
            if followed:
                self.closed = start + span.end
        return None

    def _open_marker(self, sentence: Span) -> None:
        body = self.text[: sentence.end].rstrip(_STOPS)
        stop = self.text[len(body) : sentence.end] or "."
        self._cited.append(" ".join(words(sentence.of(self.text))))
        self.text = _OTHER_STYLE_OF_MARKER.sub("", body.rstrip())
        endings = [f"{self.text} [Source: {source}]{stop}" for source in self._sources]
        self._narrow({ending: self._tokenizer.encode(ending).ids for ending in endings})

    def _choose(self, logits: Tensor) -> None:
        """Take the likeliest id's next token, at any temperature: sampling would only add false citations."""
        at = len(self.ids)
        token = max((ids[at] for ids in self._endings.values()), key=lambda candidate: float(logits[candidate]))
        self._narrow({ending: ids for ending, ids in self._endings.items() if ids[at] == token})

    def _narrow(self, endings: dict[str, list[int]]) -> None:
        """Skip to the first token at which the endings differ, or write the one that is left."""
        text, ids = next(iter(endings.items()))
        fork = min(shared_length(ids, other) for other in endings.values())
        self.choosing_id = all(fork < len(other) for other in endings.values())
        if self.choosing_id:
            self._endings, self.ids = endings, ids[:fork]
        else:
            self.rewrite(text)
            self.closed = len(text)
