"""An entailment model, opened up: its verdict on a premise and a hypothesis, and its states on the way there."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from citetrace.errors import CitetraceError
from citetrace.model.deberta import Deberta, is_deberta_v3
from citetrace.model.interruption import stop_if_unwanted
from citetrace.model.loading import dtype_of, load_as_stored

_LONGEST_WINDOW = 512
_FINGERPRINT_SAMPLES = 256
# The layers whose states are kept, as shares of the model's depth.
_DEPTHS = (1 / 2, 5 / 8, 3 / 4, 7 / 8, 1)


@dataclass(frozen=True)
class Encoding:
    """What the model made of one pair."""

    log_odds: NDArray[np.float32]  # [2]: of entailment, and of contradiction (0 if the model has no such label)
    summary: NDArray[np.float16]  # [layers, hidden], at the first token, which the classifier reads
    states: NDArray[np.float16]  # [layers, the hypothesis's tokens, hidden]
    offsets: NDArray[np.int32]  # [the hypothesis's tokens, 2], into the hypothesis


class CrossEncoder:
    """Reads one pair at a time, so that no result depends on its neighbours, even in half precision."""

    def __init__(self, name: str, revision: str | None = None, *, device: str, precision: str) -> None:
        dtype = dtype_of(precision)
        model, self._tokenizer, self.revision = load_as_stored(name, revision, classifier=True, device=device)
        config: Any = model.config
        labels = {label.lower()[:6]: index for index, label in config.id2label.items()}
        if "entail" not in labels:
            raise CitetraceError(f"{name} is not an NLI model: none of its labels is 'entailment'")
        self.name, self.precision = name, precision
        self.kept_layers = [math.ceil(depth * config.num_hidden_layers) for depth in _DEPTHS]
        self.fingerprint = _fingerprint(model)
        positions = getattr(config, "max_position_embeddings", _LONGEST_WINDOW)
        self.window = min(positions, self._tokenizer.model_max_length, _LONGEST_WINDOW)
        self._labels = [labels["entail"], labels.get("contra")]
        self._device, self._lock = model.device, threading.Lock()
        self._forward = Deberta(model, dtype, self.window) if is_deberta_v3(config) else _stock(model.to(dtype))

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Count each text's tokens."""
        with self._lock:
            return [len(ids) for ids in self._tokenize(list(texts), add_special_tokens=False)["input_ids"]]

    @torch.inference_mode()
    def encode(self, premise: str, hypothesis: str) -> Encoding:
        """Read a pair. The end of a long premise is cut off."""
        stop_if_unwanted()
        with self._lock:
            pair = self._tokenize(
                premise, hypothesis, truncation="only_first", max_length=self.window, return_offsets_mapping=True
            )
            offsets = np.array(pair.pop("offset_mapping"), dtype=np.int32)
            logits, states = self._forward({name: torch.tensor(ids, device=self._device) for name, ids in pair.items()})
        own = [place for place, sequence in enumerate(pair.sequence_ids()) if sequence == 1]
        kept = torch.stack([states[layer - 1][[0, *own]] for layer in self.kept_layers]).half().cpu().numpy()
        log_odds = [0.0 if label is None else _log_odds(logits.float(), label) for label in self._labels]
        return Encoding(np.array(log_odds, dtype=np.float32), kept[:, 0].copy(), kept[:, 1:].copy(), offsets[own])

    def _tokenize(self, *texts: Any, **options: Any) -> Any:
        return self._tokenizer(*texts, split_special_tokens=True, verbose=False, **options)


def _stock(model: Any) -> Callable[[dict[str, Tensor]], tuple[Tensor, list[Tensor]]]:
    def forward(inputs: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        output = model(**{name: ids[None] for name, ids in inputs.items()}, output_hidden_states=True)
        states = getattr(output, "decoder_hidden_states", None) or output.hidden_states
        return output.logits[0], [state[0] for state in states[1:]]

    return forward


def _log_odds(logits: Tensor, label: int) -> float:
    return float(logits[label] - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0))


def _fingerprint(model: Any) -> str:
    """Hash the signs of the start of every matrix: a change of precision keeps them, and training does not."""
    starts = (weight.detach().flatten()[:_FINGERPRINT_SAMPLES] for weight in model.parameters() if weight.ndim > 1)
    return hashlib.sha256(b"".join(one.float().cpu().signbit().numpy().tobytes() for one in starts)).hexdigest()[:16]
