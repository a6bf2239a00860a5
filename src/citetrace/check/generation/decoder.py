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
_MAY_BE_TAKEN_BACK = re.compile(rf"[{_STOPS}(]")
_OTHER_STYLE_OF_MARKER = re.compile(r"(?<=\S)\s*\(sources?\b[^()]*\)$", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_HEADING = re.compile(r"#.*|.*:[*_]*|[-\d. ]*\*\*[^*]*\*\*", re.DOTALL)
_FEWEST_WORDS_BEFORE_OWN_MARKER = 4


@dataclass(frozen=True)
class DecodingSettings:
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    constrained: bool = False
    sentences: int | None = None  # exactly this many; only when constrained


class Decoder:
    """Writes whatever the model chooses."""

    def __init__(self, model: Transformer, style: DecodingSettings, prompt: Sequence[int]) -> None:
        self.text = ""
        self.ids: list[int] = []
        self.closed = 0  # the sentences of text[:closed] are known to be complete
        self.finish: Finish | None = None
        self._tokenizer = model.tokenizer
        self._stop_tokens = model.stop_tokens
        self._style = style
        self._base = ("", 0)  # text that is already decoded, and its number of tokens
        # Seeded by the prompt, so that a report does not depend on the others in its batch.
        digest = hashlib.sha256(repr((style.seed, list(prompt))).encode()).digest()
        self._chance = torch.Generator().manual_seed(int.from_bytes(digest[:7]))

    @property
    def certain(self) -> int:
        """How much of the text can no longer change."""
        return len(self.text if self.finish else self.text.rstrip(_UNFINISHED_CHARACTER).rstrip())

    @property
    def inside_character(self) -> bool:
        return self.finish is None and self.text.endswith(_UNFINISHED_CHARACTER)

    @property
    def choosing_id(self) -> bool:
        """Whether the tokens are inside a marker that the text does not show yet."""
        return False

    def step(self, logits: Tensor) -> None:
        if len(self.ids) >= self._style.max_tokens:
            self._end("length")
        elif (token := int(self._scores(logits).argmax())) in self._stop_tokens:
            self._end("stop")
        else:
            self._append(token)

    def rewrite(self, text: str) -> None:
        """Spell the text in the tokens that a reader of it would use; a model may have chosen others."""
        self.text, self.ids = text, self._tokenizer.encode(text).ids
        self._base = (text, len(self.ids))

    def _scores(self, logits: Tensor) -> Tensor:
        """The highest is a sample at the style's temperature (the Gumbel-max trick)."""
        scores = logits[: self._tokenizer.size].to("cpu", copy=True)
        if self._style.temperature:
            scores -= self._style.temperature * torch.empty_like(scores).exponential_(generator=self._chance).log()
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
    """A sentence is known to be over only when the next begins, so that beginning is taken back for the marker."""

    def __init__(
        self, model: Transformer, style: DecodingSettings, prompt: Sequence[int], sources: Sequence[str]
    ) -> None:
        super().__init__(model, style, prompt)
        self._sources = sources
        self._endings: dict[str, list[int]] = {}  # while an id is being chosen: each whole text, and its tokens
        self._cited: list[str] = []

    @property
    def certain(self) -> int:
        stop = None if self.finish else _MAY_BE_TAKEN_BACK.search(self.text, self.closed)
        return min(super().certain, len(self.text[: stop.start()].rstrip()) if stop else len(self.text))

    @property
    def choosing_id(self) -> bool:
        return bool(self._endings)

    def step(self, logits: Tensor) -> None:
        if self._endings:
            self._choose(logits)
        elif len(self._cited) == self._style.sentences:
            self._end("stop")
        elif self._style.sentences is None and len(set(self._cited)) < len(self._cited):
            self._end("repetition")
        elif len(self.ids) < self._style.max_tokens:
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
            enough = self._cited and self._style.sentences is None
            if (stops and enough) or not scores[token].isfinite():
                return self._end("stop")
            scores[token] = -torch.inf
        self._append(token)
        if sentence := self._sentence(over=False):
            self._open_marker(sentence)
        return None

    def _could_end_here(self) -> bool:
        """A model may open the marker itself, but not after "According to"."""
        written = words(self.text[self.closed :])
        return len(written) >= _FEWEST_WORDS_BEFORE_OWN_MARKER and written[-1] not in FUNCTION_WORDS

    def _sentence(self, *, over: bool) -> Span | None:
        """The first finished sentence that lacks its marker. Headings, list numbers and code are passed over."""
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
        """The likeliest id, at any temperature: a sampled one would only add false citations."""
        at = len(self.ids)
        token = max((ids[at] for ids in self._endings.values()), key=lambda candidate: float(logits[candidate]))
        self._narrow({ending: ids for ending, ids in self._endings.items() if ids[at] == token})

    def _narrow(self, endings: dict[str, list[int]]) -> None:
        """Go straight to where the endings differ."""
        text, ids = next(iter(endings.items()))
        fork = min(shared_length(ids, other) for other in endings.values())
        if all(fork < len(other) for other in endings.values()):
            self._endings, self.ids = endings, ids[:fork]
        else:
            self._endings = {}
            self.rewrite(text)
            self.closed = len(text)
