"""A natural language inference model: does this premise entail that hypothesis?"""

from collections.abc import Sequence
from typing import Any

import torch

from citetrace.batching import batched, overlapping_starts
from citetrace.errors import CitetraceError
from citetrace.model.loading import load_classifier

_BATCH_TOKENS = 1024
_LONGEST_WINDOW = 2048
# Tokens can merge differently where a premise is cut.
_SLACK_TOKENS = 8


class Entailer:
    def __init__(self, name: str, *, device: str = "auto", precision: str = "float32") -> None:
        self._model, self._tokenizer = load_classifier(name, device=device, precision=precision)
        config: Any = self._model.config
        entails = [index for index, label in config.id2label.items() if label.lower().startswith("entail")]
        if not entails:
            raise CitetraceError(f"{name} is not an NLI model: none of its labels is 'entailment'")
        self._label = entails[0]
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW)
        window = min(positions, self._tokenizer.model_max_length, _LONGEST_WINDOW)
        self._room = window - self._tokenizer.num_special_tokens_to_add(pair=True) - _SLACK_TOKENS

    @torch.no_grad()
    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        """A long premise is read in overlapping parts, and the best counts. None if the hypothesis is too long."""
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
        size = self._room - len(self._offsets(hypothesis))
        offsets = self._offsets(premise)
        if size < self._room // 4 or not offsets:
            return []
        parts = [offsets[start : start + size] for start in overlapping_starts(len(offsets), size)]
        return [self._encode(premise[part[0][0] : part[-1][1]], hypothesis) for part in parts]

    def _offsets(self, text: str) -> list[tuple[int, int]]:
        return list(self._encode(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"])

    def _encode(self, *texts: str, **options: Any) -> Any:
        return self._tokenizer(*texts, split_special_tokens=True, verbose=False, **options)
