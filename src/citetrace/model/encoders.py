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
from torch.nn.functional import normalize

from citetrace.errors import CitetraceError
from citetrace.io.batching import batched, overlapping_starts
from citetrace.model.deberta import Deberta, is_deberta_v3
from citetrace.model.interruption import stop_if_unwanted
from citetrace.model.kernels import SHAPE_STEP
from citetrace.model.loading import dtype_of, load_as_stored, load_classifier

_LONGEST_WINDOW = 512
_FINGERPRINT_SAMPLES = 256
# The layers whose states are kept, as shares of the model's depth.
_DEPTHS = (1 / 2, 5 / 8, 3 / 4, 7 / 8, 1)

_LONGEST = 128
_AT_ONCE = 8

_BATCH_TOKENS = 1024
_LONGEST_NLI_WINDOW = 2048
# Tokens can merge differently where a premise is cut.
_SLACK_TOKENS = 8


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


class Entailer:
    def __init__(self, name: str, *, device: str = "auto", precision: str = "float32") -> None:
        self._model, self._tokenizer = load_classifier(name, device=device, precision=precision)
        config: Any = self._model.config
        entails = [index for index, label in config.id2label.items() if label.lower().startswith("entail")]
        if not entails:
            raise CitetraceError(f"{name} is not an NLI model: none of its labels is 'entailment'")
        self._label = entails[0]
        positions = getattr(config, "max_position_embeddings", _LONGEST_NLI_WINDOW)
        window = min(positions, self._tokenizer.model_max_length, _LONGEST_NLI_WINDOW)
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
