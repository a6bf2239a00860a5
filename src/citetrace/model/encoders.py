"""Encoder models: NLI models that read a premise and a hypothesis, and sentence embeddings."""

import hashlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from citetrace.errors import CitetraceError
from citetrace.io.arrays import load_arrays, save_arrays
from citetrace.io.batching import batched, overlapping_starts
from citetrace.io.stored import digest
from citetrace.model.deberta import Deberta, is_deberta_v3
from citetrace.model.interruption import stop_if_unwanted
from citetrace.model.kernels import SHAPE_STEP
from citetrace.model.loading import dtype_of, load_encoder

_CACHE_VERSION = 1
_FINGERPRINT_SAMPLES = 256
_DEPTHS = (1 / 2, 5 / 8, 3 / 4, 7 / 8, 1)  # of the layers whose states are kept, as shares of the model's depth
_SENTENCE_TOKENS, _SENTENCES_AT_ONCE = 128, 8
_BATCH_TOKENS = 1024
_SLACK_TOKENS = 8  # tokens can merge differently where a premise is cut

_Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Encoding:
    """An NLI model's output and hidden states for one pair."""

    log_odds: NDArray[np.float32]  # [2]: of entailment, and of contradiction (0 if the model has no such label)
    summary: NDArray[np.float16]  # [layers, hidden], at the first token, which the classifier reads
    states: NDArray[np.float16]  # [layers, the hypothesis's tokens, hidden]
    offsets: NDArray[np.int32]  # [the hypothesis's tokens, 2], into the hypothesis


class _NliModel:
    def __init__(self, name: str, config: Any, tokenizer: Any, longest_window: int) -> None:
        labels = {label.lower()[:6]: index for index, label in config.id2label.items()}
        if "entail" not in labels:
            raise CitetraceError(f"{name} is not an NLI model: none of its labels is 'entailment'")
        self._labels = labels["entail"], labels.get("contra")
        positions = getattr(config, "max_position_embeddings", longest_window)
        self.window: int = min(positions, tokenizer.model_max_length, longest_window)
        self._tokenize = partial(tokenizer, split_special_tokens=True, verbose=False)


class CrossEncoder(_NliModel):
    """An NLI model's log-odds and states. It reads one pair at a time, so that no result depends on a batch."""

    def __init__(
        self, name: str, revision: str | None = None, *, device: str, precision: str, cache: Path | None = None
    ) -> None:
        dtype = dtype_of(precision)
        model, tokenizer, self.revision = load_encoder(name, revision, classifier=True, device=device)
        super().__init__(name, model.config, tokenizer, longest_window=512)
        self.name, self.precision = name, precision
        self.kept_layers = [math.ceil(depth * model.config.num_hidden_layers) for depth in _DEPTHS]
        self.fingerprint = _fingerprint(model)
        self._device, self._lock, self._cache = model.device, threading.Lock(), cache
        fast = is_deberta_v3(model.config)
        self._forward = Deberta(model, dtype, self.window) if fast else partial(_stock_forward, model.to(dtype))

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Count each text's tokens."""
        with self._lock:
            return [len(ids) for ids in self._tokenize(list(texts), add_special_tokens=False)["input_ids"]]

    def encode(self, premise: str, hypothesis: str) -> Encoding:
        """Run the model on a pair, unless the cache folder holds the result. The end of a long premise is cut off."""
        key = [self.fingerprint, self.revision, self.precision, self.kept_layers, premise, hypothesis]
        return Encoding(**_cached(self._cache, key, lambda: vars(self._encode(premise, hypothesis))))

    @torch.inference_mode()
    def _encode(self, premise: str, hypothesis: str) -> Encoding:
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


class Entailer(_NliModel):
    """An NLI model's probability of entailment, for premises of any length."""

    def __init__(self, name: str, *, device: str = "auto", precision: str = "float32") -> None:
        self._model, self._tokenizer, _ = load_encoder(name, None, classifier=True, device=device, precision=precision)
        super().__init__(name, self._model.config, self._tokenizer, longest_window=2048)
        self._room = self.window - self._tokenizer.num_special_tokens_to_add(pair=True) - _SLACK_TOKENS

    @torch.no_grad()
    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
        """Score each pair by the best of its premise's overlapping parts; None if the hypothesis is too long."""
        parts = [(index, part) for index, pair in enumerate(pairs) for part in self._parts(*pair)]
        parts.sort(key=lambda part: len(part[1]["input_ids"]))
        best: dict[int, float] = {}
        for batch in batched(parts, lambda part: len(part[1]["input_ids"]), _BATCH_TOKENS):
            inputs: Any = self._tokenizer.pad([part for _, part in batch], return_tensors="pt")
            scores = self._model(**inputs.to(self._model.device)).logits.float().softmax(-1)[:, self._labels[0]]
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


class SentenceEncoder:
    """A sentence-transformers model that pools by the mean."""

    def __init__(
        self, name: str, revision: str | None = None, *, device: str, precision: str, cache: Path | None = None
    ) -> None:
        model, tokenizer, self.revision = load_encoder(name, revision, classifier=False, device=device)
        self._model, self._lock = model.to(dtype_of(precision)), threading.Lock()
        self._cache, self._key = cache, [name, self.revision, precision]
        self._tokenize = partial(tokenizer, padding=True, pad_to_multiple_of=SHAPE_STEP, truncation=True)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Embed the texts as unit vectors, [texts, hidden], unless the cache folder holds the result."""
        return _cached(self._cache, [self._key, texts], lambda: {"vectors": self._embed(texts)})["vectors"]

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(texts), self._model.config.hidden_size), dtype=np.float32)
        by_length = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        for rows in (by_length[at : at + _SENTENCES_AT_ONCE] for at in range(0, len(texts), _SENTENCES_AT_ONCE)):
            stop_if_unwanted()
            with self._lock:
                inputs = self._tokenize([texts[row] for row in rows], max_length=_SENTENCE_TOKENS, return_tensors="pt")
                inputs = inputs.to(self._model.device)
                states = self._model(**inputs).last_hidden_state.float()
            vectors[rows] = normalize((states * inputs["attention_mask"][..., None]).sum(1), dim=-1).cpu().numpy()
        return vectors


def _cached(folder: Path | None, key: object, compute: Callable[[], _Arrays]) -> _Arrays:
    if folder is None:
        return compute()
    path = folder / f"{digest([_CACHE_VERSION, key])}.safetensors"
    if (arrays := load_arrays(path)) is None:
        save_arrays(path, arrays := compute())
    return arrays


def _stock_forward(model: Any, inputs: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
    output = model(**{name: ids[None] for name, ids in inputs.items()}, output_hidden_states=True)
    states = getattr(output, "decoder_hidden_states", None) or output.hidden_states
    return output.logits[0], [state[0] for state in states[1:]]


def _log_odds(logits: Tensor, label: int) -> float:
    return float(logits[label] - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0))


def _fingerprint(model: Any) -> str:
    """Hash the signs of the start of every matrix: a change of precision keeps them, and training does not."""
    starts = (weight.detach().flatten()[:_FINGERPRINT_SAMPLES] for weight in model.parameters() if weight.ndim > 1)
    return hashlib.sha256(b"".join(one.float().cpu().signbit().numpy().tobytes() for one in starts)).hexdigest()[:16]
