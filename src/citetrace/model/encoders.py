"""The verifier's encoders: NLI models that read a premise and a hypothesis, and sentence embeddings."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from citetrace.errors import CitetraceError
from citetrace.io.arrays import load_arrays, save_arrays
from citetrace.io.stored import digest
from citetrace.model.bert import Encoded, Tokenised
from citetrace.model.encoder_loading import load_encoder
from citetrace.model.interruption import forward_pass, pause

_CACHE_VERSION = 3
_DEPTHS = (1 / 2, 5 / 8, 3 / 4, 7 / 8, 1)  # of the layers whose states are kept, as shares of the model's depth
_SENTENCE_TOKENS = 128
_CPU_TOKENS, _ACCELERATOR_TOKENS = 512, 8192  # in one pass
_KEPT_BYTES = 32 << 20

_Arrays = dict[str, NDArray[Any]]
_Texts = tuple[str, ...]


@dataclass(frozen=True)
class Encoding:
    """An NLI model's output and hidden states for one pair."""

    log_odds: NDArray[np.float32]  # [2]: of entailment, and of contradiction (0 if the model has no such label)
    summary: NDArray[np.float16]  # [layers, hidden], at the first token, which the classifier reads
    states: NDArray[np.float16]  # [layers, the hypothesis's tokens, hidden]
    offsets: NDArray[np.int32]  # [the hypothesis's tokens, 2], into the hypothesis


def nli_labels(name: str, labels: Mapping[int, str]) -> tuple[int, int | None]:
    """Find the outputs for entailment and for contradiction, and refuse a model that lacks the first."""
    by_name = {label.lower()[:6]: index for index, label in labels.items()}
    if "entail" not in by_name:
        raise CitetraceError(f"{name} is not an NLI model: none of its labels is 'entailment'")
    return by_name["entail"], by_name.get("contra")


class _Results:
    """An encoder's latest results in memory, and all of them in a folder if there is one."""

    def __init__(self, folder: Path | None, settings: object) -> None:
        self._folder, self._settings, self._bytes = folder, settings, 0
        self._latest: OrderedDict[_Texts, _Arrays] = OrderedDict()

    def get(self, texts: _Texts) -> _Arrays | None:
        if texts in self._latest:
            self._latest.move_to_end(texts)
            return self._latest[texts]
        return load_arrays(self._folder / self._file_name(texts)) if self._folder else None

    def add(self, texts: _Texts, arrays: _Arrays) -> _Arrays:
        if self._folder:
            save_arrays(self._folder / self._file_name(texts), arrays)
        self._bytes += 0 if texts in self._latest else _size(texts, arrays)
        self._latest[texts] = arrays
        while self._bytes > _KEPT_BYTES:
            self._bytes -= _size(*self._latest.popitem(last=False))
        return arrays

    def _file_name(self, texts: _Texts) -> str:
        return f"{digest([_CACHE_VERSION, self._settings, texts])}.safetensors"


def _size(texts: _Texts, arrays: _Arrays) -> int:
    return sum(map(len, texts)) + sum(one.nbytes for one in arrays.values())


class _Model:
    """What both encoders share. Threads must take `Turns`, so another may have used it after any `pause`."""

    def __init__(
        self, name: str, revision: str | None, classifier: bool, device: str, precision: str, cache: Path | None
    ) -> None:
        self._encoder = load_encoder(name, revision, classifier=classifier, device=device, precision=precision)
        self.name, self.revision, self.precision = name, self._encoder.about.revision, precision
        self.fingerprint = self._encoder.about.fingerprint
        self._results = _Results(cache, [self.fingerprint, self.revision, precision, classifier])

    def _run(self, sequences: list[Tokenised], layers: Sequence[int], cpu_tokens: int) -> Iterator[Encoded]:
        tokens = cpu_tokens if self._encoder.device.type == "cpu" else _ACCELERATOR_TOKENS
        ends = dict(enumerate(accumulate(len(one.tokens) for one in sequences)))
        for _, batch in groupby(ends, lambda index: ends[index] // tokens):
            with forward_pass(), torch.inference_mode():
                encoded = self._encoder.forward([sequences[index] for index in batch], layers)
            yield from encoded


class CrossEncoder(_Model):
    """An NLI model's log-odds and states."""

    def __init__(
        self, name: str, revision: str | None = None, *, device: str, precision: str, cache: Path | None = None
    ) -> None:
        super().__init__(name, revision, True, device, precision, cache)
        about = self._encoder.about
        self._labels = nli_labels(name, about.labels)
        self.window = about.window
        self.kept_layers = [math.ceil(depth * about.layers) for depth in _DEPTHS]

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Count each text's tokens."""
        pause()
        self._encoder.tokenizer.no_truncation()
        return [len(self._encoder.tokenizer.encode(text, add_special_tokens=False)) for text in texts]

    def encode(self, pairs: Sequence[tuple[str, str]]) -> list[Encoding]:
        """Read each premise and hypothesis whose result is not kept. The end of a long premise is cut off.

        A CPU reads one pair at a time: a batch gains little there, and would change how a result is rounded.
        """
        found = {pair: arrays for pair in pairs if (arrays := self._results.get(pair))}
        self._encoder.tokenizer.enable_truncation(self.window, strategy="only_first")
        new = {pair: self._tokenise(*pair) for pair in pairs if pair not in found}
        for pair, encoded in zip(new, self._run(list(new.values()), self.kept_layers, 1), strict=True):
            found[pair] = self._results.add(pair, vars(self._keep(new[pair], encoded)))
        return [Encoding(**found[pair]) for pair in pairs]

    def _tokenise(self, premise: str, hypothesis: str) -> Tokenised:
        tokens = self._encoder.tokenizer.encode(premise, hypothesis)
        return Tokenised(tokens, [0, *(place for place, text in enumerate(tokens.sequence_ids) if text == 1)])

    def _keep(self, pair: Tokenised, encoded: Encoded) -> Encoding:
        kept = encoded.states.half().cpu().numpy()
        log_odds = [0.0 if label is None else _log_odds(encoded.logits.float(), label) for label in self._labels]
        offsets = np.array(pair.tokens.offsets, dtype=np.int32)[list(pair.wanted[1:])]
        return Encoding(np.array(log_odds, dtype=np.float32), kept[:, 0].copy(), kept[:, 1:].copy(), offsets)


class SentenceEncoder(_Model):
    """A sentence-transformers model that pools by the mean."""

    def __init__(
        self, name: str, revision: str | None = None, *, device: str, precision: str, cache: Path | None = None
    ) -> None:
        super().__init__(name, revision, False, device, precision, cache)
        self._encoder.tokenizer.enable_truncation(min(_SENTENCE_TOKENS, self._encoder.about.window))

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Embed the texts as unit vectors, [texts, hidden], unless their result is kept."""
        key = tuple(texts)
        return (self._results.get(key) or self._results.add(key, {"vectors": self._embed(texts)}))["vectors"]

    def _embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        sequences = [Tokenised(one, range(len(one))) for one in map(self._encoder.tokenizer.encode, texts)]
        sums = [one.states[0].float().sum(0) for one in self._run(sequences, [self._encoder.about.layers], _CPU_TOKENS)]
        return normalize(torch.stack(sums), dim=-1).cpu().numpy()


def _log_odds(logits: Tensor, label: int) -> float:
    return float(logits[label] - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0))
