"""A quick forward pass of DeBERTa-v3, for one sequence at a time.

The stock model projects its 512 relative positions again in every layer of every pass, which costs as much as 85
more tokens, and gathers from the products. Here they are projected once, and read by a strided view. The residual
stream stays in float32, whatever the weights' precision.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, pad

from citetrace.model.kernels import SHAPE_STEP, packed_linear


def is_deberta_v3(config: Any) -> bool:
    """Say whether a model has the layout that `Deberta` runs."""
    return bool(
        config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and config.relative_attention
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and config.hidden_act == "gelu"
        and not (config.position_biased_input or config.type_vocab_size or getattr(config, "conv_kernel_size", 0))
        and getattr(config, "embedding_size", config.hidden_size) == config.hidden_size
    )


class Deberta:
    """Takes over the weights of a stock `DebertaV2ForSequenceClassification`, which is of no use afterwards."""

    @torch.no_grad()
    def __init__(self, model: Any, dtype: torch.dtype, window: int) -> None:
        encoder, embeddings = model.deberta.encoder, model.deberta.embeddings
        # The table stays as it was stored, usually in half precision: it is a third of the model.
        self._table = embeddings.word_embeddings.weight.clone()
        self._norm = _in_float32(embeddings.LayerNorm)
        self._pooler, self._classifier = _in_float32(model.pooler), _in_float32(model.classifier)
        stored = encoder.rel_embeddings.weight.float()
        positions = _in_float32(encoder.LayerNorm)(stored) if "layer_norm" in encoder.norm_rel_ebd else stored
        distances = encoder.get_rel_pos(positions.new_empty(1, window + SHAPE_STEP, 1))[0]
        # For each distance, query minus key, in rising order.
        distances = torch.cat([distances[0].flip(0), distances[1:, 0]])
        self._buckets = (distances + len(positions) // 2).clamp(0, len(positions) - 1)
        self._layers = [_Layer(layer, positions, model.config.num_attention_heads, dtype) for layer in encoder.layer]

    def __call__(self, inputs: dict[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Give the logits and the output of each layer, [tokens, hidden], for one sequence's `input_ids`."""
        ids = inputs["input_ids"]
        padded = pad(ids, (0, -len(ids) % SHAPE_STEP))
        state, middle = self._norm(self._table[padded].float()), len(self._buckets) // 2
        buckets, states = self._buckets[middle - len(padded) + 1 : middle + len(padded)], []
        for layer in self._layers:
            state = layer(state, buckets, len(ids))
            states.append(state[: len(ids)])
        return self._classifier(self._pooler(states[-1][None]))[0], states


class _Layer:
    def __init__(self, stock: Any, positions: Tensor, heads: int, dtype: torch.dtype) -> None:
        attention = stock.attention.self
        self._heads, self._dtype = heads, dtype
        self._scale = (3 * positions.shape[-1] / heads) ** -0.5
        self._project = packed_linear([attention.query_proj, attention.key_proj, attention.value_proj], dtype)
        self._merge = packed_linear([stock.attention.output.dense], dtype)
        self._up = packed_linear([stock.intermediate.dense], dtype)
        self._down = packed_linear([stock.output.dense], dtype)
        self._norms = _in_float32(stock.attention.output.LayerNorm), _in_float32(stock.output.LayerNorm)
        queries, keys, _ = (self._project(positions.to(dtype)).float() * self._scale).to(dtype).chunk(3, dim=-1)
        self._position_queries, self._position_keys = queries.contiguous(), keys.contiguous()

    def __call__(self, state: Tensor, buckets: Tensor, tokens: int) -> Tensor:
        state = self._norms[0](state + self._merge(self._attend(state.to(self._dtype), buckets, tokens)))
        normed: Tensor = self._norms[1](state + self._down(gelu(self._up(state.to(self._dtype)))))
        return normed

    def _attend(self, state: Tensor, buckets: Tensor, tokens: int) -> Tensor:
        """softmax((Qi·Kj + Qi·Kδ + Kj·Qδ) / √3d) V, where δ is the bucket of i - j. Past `tokens` is padding."""
        query, key, value = map(self._by_head, self._project(state).chunk(3, dim=-1))
        to_positions = _by_distance(query @ self._by_head(self._position_keys[buckets.flip(0)]).mT)
        from_positions = _by_distance(key @ self._by_head(self._position_queries[buckets]).mT)
        # A transposing copy is quick only from contiguous memory.
        bias = from_positions.contiguous().mT.contiguous().add_(to_positions)
        bias[..., tokens:] = -torch.inf
        weights = torch.baddbmm(bias, query, key.mT, alpha=self._scale).softmax(-1)
        attended: Tensor = weights @ value
        return attended.transpose(0, 1).flatten(1)

    def _by_head(self, states: Tensor) -> Tensor:
        return states.reshape(len(states), self._heads, -1).transpose(0, 1).contiguous()


def _by_distance(products: Tensor) -> Tensor:
    """View [heads, n, 2n - 1] as [heads, n, n], whose entry (i, j) is that of row i in column n - 1 - i + j."""
    heads, tokens, width = products.shape
    return products.as_strided((heads, tokens, tokens), (tokens * width, width - 1, 1), tokens - 1)


def _in_float32(module: Any) -> Any:
    """Copy a small module's weights, so that nothing keeps the checkpoint's file in memory."""
    for weight in module.parameters():
        weight.data = weight.data.to(torch.float32, copy=True)
    return module
