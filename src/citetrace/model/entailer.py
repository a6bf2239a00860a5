"""An NLI model as transformers runs it, for judging labels and as a baseline."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from citetrace.io.batching import batched, overlapping_starts
from citetrace.model.encoder_loading import window_of
from citetrace.model.encoders import nli_labels
from citetrace.model.loading import load_stock_encoder

_BATCH_TOKENS = 1024
_LONGEST_WINDOW = 2048
_SLACK_TOKENS = 8  # tokens can merge differently where a premise is cut


class Entailer:
    """An NLI model's probability of entailment, for premises of any length."""

    def __init__(self, name: str, *, device: str = "auto", precision: str = "float32") -> None:
        loaded = load_stock_encoder(name, None, classifier=True, device=device, precision=precision)
        self._model, self._tokenizer = loaded
        self._label, _ = nli_labels(name, self._model.config.id2label)
        self._tokenize = partial(self._tokenizer, split_special_tokens=True, verbose=False)
        window = window_of(self._model.config, self._tokenizer, _LONGEST_WINDOW)
        self._room = window - self._tokenizer.num_special_tokens_to_add(pair=True) - _SLACK_TOKENS

    @torch.no_grad()
    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        """Score each pair by the best of its premise's overlapping parts; None if the hypothesis is too long."""
        parts = [(index, part) for index, pair in enumerate(pairs) for part in self._parts(*pair)]
        parts.sort(key=lambda part: len(part[1]["input_ids"]))
        best: dict[int, float] = {}
        for batch in batched(parts, lambda part: len(part[1]["input_ids"]), _BATCH_TOKENS):
            inputs: Any = self._tokenizer.pad([part for _, part in batch], return_tensors="pt")
            scores = self._model(**inputs.to(self._model.device)).logits.float().softmax(-1)[:, self._label]
            for (index, _), score in zip(batch, scores, strict=True):
                if score.isfinite():
                    best[index] = max(best.get(index, 0.0), float(score))
        return [best.get(index) for index in range(len(pairs))]

    def _parts(self, premise: str, hypothesis: str) -> list[Any]:
        tokens = self._tokenize([premise, hypothesis], add_special_tokens=False, return_offsets_mapping=True)
        offsets, size = tokens["offset_mapping"][0], self._room - len(tokens["input_ids"][1])
        if size < self._room // 4 or not offsets:
            return []
        parts = [offsets[start : start + size] for start in overlapping_starts(len(offsets), size)]
        return [self._tokenize(premise[part[0][0] : part[-1][1]], hypothesis) for part in parts]
