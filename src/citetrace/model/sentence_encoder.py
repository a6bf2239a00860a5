"""Sentence embeddings, to find evidence that shares a claim's meaning and not its words."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

from citetrace.model.interruption import stop_if_unwanted
from citetrace.model.kernels import SHAPE_STEP
from citetrace.model.loading import dtype_of, load_as_stored

_LONGEST = 128
_AT_ONCE = 8


class SentenceEncoder:
    """A sentence-transformers model that pools by the mean."""

    def __init__(self, name: str, revision: str | None = None, *, device: str, precision: str) -> None:
        model, self._tokenizer, self.revision = load_as_stored(name, revision, classifier=False, device=device)
        self._model: Any = model.to(dtype_of(precision))
        self._lock = threading.Lock()

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Give unit vectors, [texts, hidden]."""
        vectors = np.zeros((len(texts), self._model.config.hidden_size), dtype=np.float32)
        by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        for start in range(0, len(texts), _AT_ONCE):
            stop_if_unwanted()
            rows = by_length[start : start + _AT_ONCE]
            with self._lock:
                inputs = self._tokenizer(
                    [texts[row] for row in rows],
                    padding=True,
                    pad_to_multiple_of=SHAPE_STEP,
                    truncation=True,
                    max_length=_LONGEST,
                    return_tensors="pt",
                ).to(self._model.device)
                states = self._model(**inputs).last_hidden_state.float()
            vectors[rows] = normalize((states * inputs["attention_mask"][..., None]).sum(1), dim=-1).cpu().numpy()
        return vectors
