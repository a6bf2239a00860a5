"""Make any model cite: close each sentence with a marker, and let the model choose only its id."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from citetrace.model.tape import shared_length
from citetrace.model.transformer import Transformer
from citetrace.records import Span
from citetrace.text.sentences import find_sentences
from citetrace.text.words import FUNCTION_WORDS, words
from citetrace.write.pen import Pen, Style

_STOPS = ".!?。！？"
_MAY_BE_TAKEN_BACK = re.compile(rf"[{_STOPS}(]")
_OTHER_STYLE_OF_MARKER = re.compile(r"(?<=\S)\s*\(sources?\b[^()]*\)$", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_HEADING = re.compile(r"#.*|.*:[*_]*|[-\d. ]*\*\*[^*]*\*\*", re.DOTALL)
_FEWEST_WORDS_BEFORE_OWN_MARKER = 4


class ConstrainedPen(Pen):
    """A sentence is known to be over only when the next begins, so that beginning is taken back for the marker."""

    def __init__(self, model: Transformer, style: Style, prompt: Sequence[int], sources: Sequence[str]) -> None:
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
