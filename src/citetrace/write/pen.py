"""Choose a reply's tokens one at a time."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from citetrace.model.transformer import Transformer

Finish = Literal["stop", "length", "repetition"]

_UNFINISHED_CHARACTER = "\ufffd"


@dataclass(frozen=True)
class Style:
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0
    constrained: bool = False
    sentences: int | None = None  # exactly this many; only when constrained


class Pen:
    """Writes whatever the model chooses."""

    def __init__(self, model: Transformer, style: Style, prompt: Sequence[int]) -> None:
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
