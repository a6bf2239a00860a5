"""Attention over many runs laid end to end, registered with transformers as an implementation.

The model sees one long row of tokens, so nothing is padded. This module keeps the runs apart, supplies
their cached pasts, and computes in float32 the few attention rows that were asked for.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from citetrace.model.runs import LayerBuffer, Past, Run

_IMPLEMENTATION = "citetrace"

# Short runs share one attention call up to this many queries; more would waste work on masked pairs.
_TILE_QUERIES = 256
# Scores, their masked copy and the softmax are alive together.
_BYTES_PER_WEIGHT = 3 * 4
_LARGEST_KEPT_MASK = 1 << 19


@dataclass(frozen=True)
class Visibility:
    """Stands in for a mask: the model's own rule (causal, sliding, chunked), evaluated only where needed."""

    rule: Callable[..., Any]
    is_causal: bool  # and nothing more

    def between(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Evaluate the mask for these positions, [queries, keys]."""
        visible: Tensor = self.rule(0, 0, queries[:, None], keys[None, :])
        return visible


@dataclass(frozen=True)
class _Group:
    """Neighbouring runs that continue from the same past."""

    runs: range
    tokens: slice
    past_length: int


@dataclass(frozen=True)
class _Scoring:
    visibility: Visibility
    scale: float
    cap: float | None

    @classmethod
    def of(cls, visibility: Any, query: Tensor, options: Mapping[str, Any]) -> Self:
        return cls(visibility, options.get("scaling") or query.shape[-1] ** -0.5, options.get("softcap"))

    def weights(self, query: Tensor, key: Tensor, visible: Tensor) -> Tensor:
        """Attend in float32: [heads, rows, size] and [key heads, keys, size] to [heads, rows, keys]."""
        heads, rows, size = query.shape
        grouped = query.float().reshape(key.shape[0], -1, size) * self.scale
        scores = (grouped @ key.float().mT).view(heads, rows, -1)
        if self.cap is not None:
            scores = torch.tanh(scores / self.cap) * self.cap
        return scores.masked_fill(~visible, -torch.inf).softmax(-1)

    def rows(self, query: Tensor, key: Tensor, positions: Tensor) -> Tensor:
        """Compute the attention rows of the queries at these positions, under the model's own mask."""
        keys = torch.arange(key.shape[1], device=key.device)
        return self.weights(query, key, self.visibility.between(positions, keys))


@dataclass(frozen=True)
class _Layer:
    index: int
    query: Tensor  # [heads, tokens, size]
    key: Tensor
    value: Tensor
    scoring: _Scoring

    def after_past(self, past: Past | None, length: int, own: slice) -> tuple[Tensor, Tensor]:
        """Join the keys and values of the past's first `length` tokens to those of the `own` tokens."""
        if past is None or not length:
            return self.key[:, own], self.value[:, own]
        key = torch.cat([past.keys[self.index][:, :length], self.key[:, own]], dim=1)
        return key, torch.cat([past.values[self.index][:, :length], self.value[:, own]], dim=1)


class PackedAttention:
    """The attention of one forward pass, and what it captured."""

    def __init__(self, runs: Sequence[Run], layers: int, device: torch.device, budget: int, first: int = 0) -> None:
        self.runs = runs
        self.first_layer = first  # the blocks before it are skipped
        self.offsets = [0, *accumulate(len(run.tokens) for run in runs)]
        self.positions = torch.tensor([p for run in runs for p in range(run.start, run.end)], device=device)
        self.modules: list[nn.Module] = []
        self.keys = [LayerBuffer(layers) for _ in runs]
        self.values = [LayerBuffer(layers) for _ in runs]
        self.watched = [[LayerBuffer(layers) for _ in run.watches] for run in runs]
        self._owners = torch.tensor([i for i, run in enumerate(runs) for _ in run.tokens], device=device)
        self._starts = torch.tensor([run.start for run in runs], device=device)[self._owners]
        self._groups = list(self._group())
        self._masks: dict[tuple[Visibility, int], Tensor] = {}
        self._budget = budget

    def _group(self) -> Iterator[_Group]:
        first = 0
        for stop in range(1, len(self.runs) + 1):
            if (
                stop == len(self.runs)
                or self.runs[stop].past is not self.runs[first].past
                or self.runs[stop].memory is not self.runs[first].memory
                or self.offsets[stop + 1] - self.offsets[first] > _TILE_QUERIES
            ):
                past_length = max(run.start for run in self.runs[first:stop])
                yield _Group(range(first, stop), slice(self.offsets[first], self.offsets[stop]), past_length)
                first = stop

    def attend(self, module: nn.Module, query: Tensor, key: Tensor, value: Tensor, scoring: _Scoring) -> Tensor:
        """Compute the next layer's attention, [heads, tokens, size], and capture what the runs ask for."""
        layer = _Layer(self.first_layer + len(self.modules), query, key, value, scoring)
        self.modules.append(module)
        for index, run in enumerate(self.runs):
            if run.remember or run.watches:
                self._capture(index, layer)
        outputs = [output for group in self._groups for output in self._attend_group(group, layer)]
        heads = outputs[0] if len(outputs) == 1 else torch.cat(outputs, dim=1)
        for run, end in zip(self.runs, self.offsets[1:], strict=True):
            if run.at_heads is not None:
                run.at_heads(layer.index, heads[:, end - 1])
        return heads

    def _attend_group(self, group: _Group, layer: _Layer) -> Iterator[Tensor]:
        run, query, scoring = self.runs[group.runs[0]], layer.query, layer.scoring
        if run.memory is None:
            key, value = layer.after_past(run.past, group.past_length, group.tokens)
        else:
            own = (query[:, group.tokens], layer.key[:, group.tokens], layer.value[:, group.tokens])
            key, value = run.memory.write(layer.index, run.start, *own, scoring.rows)
        alone = len(group.runs) == 1 and not group.past_length and run.knockout is None
        if alone and scoring.visibility.is_causal and scoring.cap is None:
            yield _fused(query[:, group.tokens], key, value, None, scoring.scale)
            return
        step = _TILE_QUERIES
        if scoring.cap is not None:
            step = min(step, self._rows_in_budget(query.shape[0], key.shape[1]))
        for first in range(group.tokens.start, group.tokens.stop, step):
            tile = slice(first, min(first + step, group.tokens.stop))
            visible = self._tile_mask(group, tile, scoring.visibility, layer.index)
            keys, values = key[:, : visible.shape[1]], value[:, : visible.shape[1]]
            if scoring.cap is None:
                yield _fused(query[:, tile], keys, values, visible, scoring.scale)
            else:  # the fused kernel has no soft cap
                weights = scoring.weights(query[:, tile], keys, visible).to(value.dtype)
                mixed = weights.view(len(values), -1, visible.shape[1]) @ values
                yield mixed.view(*weights.shape[:2], -1)

    def _tile_mask(self, group: _Group, tile: slice, rule: Visibility, layer: int) -> Tensor:
        """Build the mask, [the tile's queries, the past and the group's tokens up to the tile's end]."""
        own = slice(group.tokens.start, tile.stop)
        earlier = torch.arange(group.past_length, device=self.positions.device)
        visible = self._masks.get((rule, tile.start))
        if visible is None:
            in_past = earlier < self._starts[tile, None]
            same_run = self._owners[tile, None] == self._owners[own]
            allowed = rule.between(self.positions[tile], torch.cat([earlier, self.positions[own]]))
            visible = torch.cat([in_past, same_run], dim=1) & allowed
            if visible.numel() <= _LARGEST_KEPT_MASK:
                self._masks[rule, tile.start] = visible
        for index in group.runs:
            if self.runs[index].knockout is not None:
                keys = torch.cat([earlier, self.positions[own]])
                hidden = _knocked_out(self.runs[index], layer, self.positions[tile], keys)
                visible = visible & ~(hidden & (self._owners[tile, None] == index))
        return visible

    def _capture(self, index: int, layer: _Layer) -> None:
        run, query, scoring = self.runs[index], layer.query, layer.scoring
        own = slice(self.offsets[index], self.offsets[index + 1])
        key, value = layer.after_past(run.past, run.start, own)
        if run.remember:
            self.keys[index].add(key)
            self.values[index].add(value)
        keys = torch.arange(run.end, device=key.device)
        for watch, buffer in zip(run.watches, self.watched[index], strict=True):
            reduced = []
            for rows in keys[list(watch.positions)].split(self._rows_in_budget(len(query), run.end)):
                visible = scoring.visibility.between(rows, keys) & ~_knocked_out(run, layer.index, rows, keys)
                weights = scoring.weights(query[:, rows - run.start + own.start], key, visible)
                reduced.append(watch.reduce(weights, rows))
            buffer.add(torch.cat(reduced, dim=1))

    def _rows_in_budget(self, heads: int, keys: int) -> int:
        return max(1, self._budget // (heads * keys * _BYTES_PER_WEIGHT))


def _knocked_out(run: Run, layer: int, queries: Tensor, keys: Tensor) -> Tensor:
    """Mark the query-key pairs that the run's `Knockout` removes, broadcastable to [queries, keys]."""
    if run.knockout is None or layer not in run.knockout.layers:
        return torch.zeros(1, 1, dtype=torch.bool, device=keys.device)
    targets = torch.tensor(list(run.knockout.positions), dtype=keys.dtype, device=keys.device)
    return torch.isin(keys, targets)[None, :] & ~torch.isin(queries, targets)[:, None]


def _fused(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None, scale: float) -> Tensor:
    if query.shape[1] == 1 and visible is not None:
        # One token's heads that share keys can stand as rows of one head, so that those keys are read once.
        rows = query.reshape(1, len(key), -1, query.shape[-1])
        mixed = scaled_dot_product_attention(rows, key[None], value[None], attn_mask=visible, scale=scale)
        return mixed.reshape(len(query), 1, -1)
    if query.device.type != "cpu":
        # With grouped keys, accelerators can fall back to a kernel that builds the full matrix.
        key, value = (part.repeat_interleave(len(query) // len(key), dim=0) for part in (key, value))
    grouped = len(query) != len(key)
    return scaled_dot_product_attention(
        query[None], key[None], value[None], visible, is_causal=visible is None, scale=scale, enable_gqa=grouped
    )[0]


def plain(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, options: Mapping[str, Any]) -> Tensor:
    """Compute one sequence's attention in float32, [heads, tokens, size], by the formula that runs are read with."""
    weights = _Scoring.of(None, query, options).weights(query, key, visible)
    return weights @ value.float().repeat_interleave(len(query) // len(value), dim=0)


current: ContextVar[PackedAttention] = ContextVar("citetrace_attention")


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Visibility, **options: Any
) -> tuple[Tensor, None]:
    scoring = _Scoring.of(attention_mask, query, options)
    output = current.get().attend(module, query[0], key[0], value[0], scoring)
    return output.transpose(0, 1).contiguous()[None], None


@cache
def register() -> str:
    """Register this attention with transformers, and return its name there."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import causal_mask_function

    def mask(mask_function: Callable[..., Any] = causal_mask_function, **_: Any) -> Visibility:
        return Visibility(mask_function, is_causal=mask_function is causal_mask_function)

    AttentionInterface.register(_IMPLEMENTATION, _attention)
    AttentionMaskInterface.register(_IMPLEMENTATION, mask)
    return _IMPLEMENTATION
