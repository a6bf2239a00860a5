"""Run a model as its family wrote it, as the reference for citetrace's own forward pass.

Two things keep rounding out of the comparison, so that it can be strict in half precision too. The family's eager
attention runs in float32. And each block is given the input that it had in citetrace's pass, so errors do not pile up.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from citetrace.model import attention
from citetrace.model.anatomy import eager_attention, find_stack, first_tensor, share_weights

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_IMPLEMENTATION = "citetrace_reference"


@dataclass(frozen=True)
class Attended:
    """One layer's eager attention."""

    rows: Tensor  # [heads, tokens, tokens]
    output: Tensor  # [heads, tokens, size]
    plain_output: Tensor  # the same, by citetrace's formula from the very same queries, keys and values


@dataclass(frozen=True)
class Reference:
    """The family's own forward pass."""

    layers: list[Attended]
    inputs: Tensor  # [layers, tokens, hidden]: what the embedding or the block below passed to each block
    logits: Tensor  # [tokens, vocabulary]


_layers: ContextVar[list[Attended]] = ContextVar("citetrace_reference")


def run_reference(stock: "PreTrainedModel", tokens: Sequence[int], inputs: Tensor) -> Reference:
    """Run the tokens through a copy of the model whose blocks are given `inputs`, [layers, tokens, hidden]."""
    model = share_weights(stock)
    model.config._attn_implementation = _register()
    previous = _layers.set([])
    try:
        with feeding(list(find_stack(model)), inputs) as passed:
            logits = model(input_ids=torch.tensor([tokens], device=inputs.device), use_cache=False).logits
        return Reference(_layers.get(), passed, logits[0])
    finally:
        _layers.reset(previous)


@contextmanager
def feeding(blocks: Sequence[nn.Module], inputs: Tensor) -> Iterator[Tensor]:
    """Replace the blocks' inputs, [layers, tokens, hidden], in one pass. Gives what they were passed instead."""
    passed = torch.empty_like(inputs)

    def replace(block: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        stream, layer = first_tensor((*args, *kwargs.values())), blocks.index(block)
        passed[layer] = stream.flatten(0, -2)
        stream.copy_(inputs[layer].view_as(stream))

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(replace, with_kwargs=True))
        yield passed


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor, **options: Any
) -> tuple[Tensor, None]:
    eager = eager_attention(module)
    hidden = attention_mask == torch.finfo(attention_mask.dtype).min  # which a float32 score can outweigh
    mask = attention_mask.float().masked_fill(hidden, -torch.inf)
    output, rows = eager(module, query.float(), key.float(), value.float(), mask, **options)
    plain = attention.plain(query[0], key[0], value[0], ~hidden[0, 0], options)
    _layers.get().append(Attended(rows[0], output[0].transpose(0, 1), plain))
    return output.to(value.dtype), None


@cache
def _register() -> str:
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import eager_mask

    AttentionInterface.register(_IMPLEMENTATION, _attend)
    AttentionMaskInterface.register(_IMPLEMENTATION, eager_mask)
    return _IMPLEMENTATION
