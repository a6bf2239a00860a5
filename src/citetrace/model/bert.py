"""A quick forward pass of BERT and DeBERTa-v3, from weights that `conversion.py` has prepared.

Sequences are laid end to end, so the linear layers see no batch of padded rows. The stock DeBERTa projects its 512
relative positions again in every layer of every pass, and gathers from the products. Here they come projected, and
are read by a strided view. The residual stream stays in float32, whatever the weights' precision.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from tokenizers import Encoding
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear, pad, scaled_dot_product_attention

from citetrace.io.records import Frozen
from citetrace.model.interruption import pause
from citetrace.model.kernels import SHAPE_STEP, packed_linear

Weights = Callable[[str], Tensor]
PRODUCTS = ("qkv", "merge", "up", "down")
# Heads attend a few at a time, so that their scores stay in a core's own cache.
_SCORES_AT_ONCE = 1 << 18


class BertConfig(Frozen):
    """What the forward pass needs of a model's config."""

    relative: bool  # DeBERTa's positions, in place of BERT's
    classifies: bool
    typed: bool  # whether the tokenizer tells the model which text of a pair a token is from
    layers: int
    heads: int
    norm_epsilon: float


class Tokenised(NamedTuple):
    """An encoder's input."""

    tokens: Encoding
    wanted: Sequence[int]  # the tokens whose states are kept; the first is the sequence's first


class Encoded(NamedTuple):
    """An encoder's output for one sequence."""

    logits: Tensor  # [labels]; empty without a classifier
    states: Tensor  # [the layers asked for, the tokens wanted, hidden]


class Bert:
    """Runs on `device`. `weights` gives a tensor by name, and is asked for each once."""

    def __init__(self, config: BertConfig, weights: Weights, device: torch.device, dtype: torch.dtype) -> None:
        def copy(name: str) -> Tensor:
            return weights(name).to(device, copy=True)

        self._config, self._device = config, device
        # A third of the model. It stays in its file, where only the rows in use take memory.
        self._words = weights("words")
        names = ["norm", *(["buckets"] if config.relative else ["positions", "types"])]
        names += ["pooler", "pooler.bias", "classifier", "classifier.bias"] * config.classifies
        self._small = {name: copy(name) for name in names}
        self._layers = [_Layer(config, weights, index, device, dtype) for index in range(config.layers)]

    def __call__(self, batch: Sequence[Tokenised], layers: Sequence[int]) -> list[Encoded]:
        """Read the sequences, and keep the output of these layers, counted from 1."""
        step = SHAPE_STEP if self._config.relative else 1
        inputs = [_padded(self._embed(one.tokens), step) for one in batch]
        starts = list(accumulate(map(len, inputs), initial=0))
        sequences = [
            _Sequence(slice(start, start + len(rows)), len(one.tokens), self._buckets(len(rows)))
            for start, rows, one in zip(starts, inputs, batch, strict=False)
        ]
        wanted = [start + at for start, one in zip(starts, batch, strict=False) for at in one.wanted]
        state = _norm(_padded(torch.cat(inputs), SHAPE_STEP), self._small["norm"], self._config)
        kept: dict[int, Tensor] = {}
        for number, layer in enumerate(self._layers[:-1], start=1):
            pause()
            state = layer.update(state, layer.attend(state, sequences))
            kept |= {number: state[wanted]} if number in layers else {}
        # Nothing reads the other tokens' states after the last layer.
        last = self._layers[-1]
        state, attended = (_padded(one[wanted], SHAPE_STEP) for one in (state, last.attend(state, sequences)))
        kept[len(self._layers)] = final = last.update(state, attended)[: len(wanted)]
        sizes = [len(one.wanted) for one in batch]
        states = torch.stack([kept[number] for number in layers]).split(sizes, dim=1)
        return [Encoded(self._classify(one[0]), own) for one, own in zip(final.split(sizes), states, strict=True)]

    def _embed(self, sequence: Encoding) -> Tensor:
        words = self._words[sequence.ids].to(self._device, torch.float32)
        if self._config.relative:
            return words
        types = self._small["types"][sequence.type_ids if self._config.typed else [0]]
        return words + self._small["positions"][: len(words)] + types

    def _buckets(self, length: int) -> Tensor | None:
        """List the bucket of each distance from 1 - length to length."""
        if not self._config.relative:
            return None
        middle = len(self._small["buckets"]) // 2
        return self._small["buckets"][middle - length + 1 : middle + length + 1]

    def _classify(self, first: Tensor) -> Tensor:
        if not self._config.classifies:
            return first[:0]
        pooled = linear(first, self._small["pooler"], self._small["pooler.bias"])
        pooled = gelu(pooled) if self._config.relative else pooled.tanh()
        return linear(pooled, self._small["classifier"], self._small["classifier.bias"])


class _Sequence(NamedTuple):
    rows: slice
    tokens: int  # the other rows are padding
    buckets: Tensor | None


class _Layer:
    def __init__(self, config: BertConfig, weights: Weights, index: int, device: torch.device, dtype: torch.dtype):
        def copy(name: str) -> Tensor:
            return weights(f"{index}.{name}").to(device, copy=True)

        self._config, self._dtype = config, dtype
        self._qkv, self._merge, self._up, self._down = (
            packed_linear(weights(f"{index}.{name}").to(device), copy(f"{name}.affine"), dtype) for name in PRODUCTS
        )
        self._norms = copy("attention_norm"), copy("output_norm")
        # [queries or keys, heads, buckets, head size], already scaled
        self._positions = copy("positions").to(dtype) if config.relative else None

    def attend(self, state: Tensor, sequences: Sequence[_Sequence]) -> Tensor:
        projected = self._qkv(state).to(self._dtype)
        attended = projected.new_zeros(state.shape)
        for one in sequences:
            self._attend(projected[one.rows], one, attended[one.rows])
        return attended

    def update(self, state: Tensor, attended: Tensor) -> Tensor:
        state = _norm(state + self._merge(attended), self._norms[0], self._config)
        return _norm(state + self._down(gelu(self._up(state))), self._norms[1], self._config)

    def _attend(self, projected: Tensor, sequence: _Sequence, output: Tensor) -> None:
        """Write softmax(Qi·Kj / √d) V, or DeBERTa's softmax((Qi·Kj + Qi·Kδ + Kj·Qδ) / √3d) V; δ buckets i - j."""
        length, heads = len(projected), self._config.heads
        queries, keys, values = projected.view(length, 3, heads, -1).permute(1, 2, 0, 3)[:, None]
        by_head = output.view(length, heads, -1).transpose(0, 1)
        if self._positions is None or sequence.buckets is None:
            by_head.copy_(scaled_dot_product_attention(queries, keys, values)[0])
            return
        rising, falling = sequence.buckets, sequence.buckets.flip(0).roll(-1)
        step = max(1, _SCORES_AT_ONCE * torch.get_num_threads() // length**2) if projected.is_cpu else heads
        for some in (slice(first, first + step) for first in range(0, heads, step)):
            query, key, value = (part[:, some].contiguous() for part in (queries, keys, values))
            to_positions = _by_distance(query[0] @ self._positions[1, some].index_select(1, falling).mT)
            from_positions = _by_distance(key[0] @ self._positions[0, some].index_select(1, rising).mT)
            # A transposing copy is quick only from contiguous memory.
            bias = from_positions.contiguous().mT.contiguous().add_(to_positions)
            bias[..., sequence.tokens :] = -torch.inf
            scale = (3 * query.shape[-1]) ** -0.5
            by_head[some] = scaled_dot_product_attention(query, key, value, bias[None], scale=scale)[0]


def _padded(rows: Tensor, step: int) -> Tensor:
    return pad(rows, (0, 0, 0, -len(rows) % step))


def _norm(state: Tensor, affine: Tensor, config: BertConfig) -> Tensor:
    return layer_norm(state, state.shape[-1:], affine[0], affine[1], config.norm_epsilon)


def _by_distance(products: Tensor) -> Tensor:
    """View [heads, n, 2n] as [heads, n, n], whose entry (i, j) is that of row i in column n - 1 - i + j."""
    heads, tokens, width = products.shape
    return products.as_strided((heads, tokens, tokens), (tokens * width, width - 1, 1), tokens - 1)
