"""Plant a known fault in a copy of a model, or randomise it, to test whether an explanation notices."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from citetrace.errors import CitetraceError
from citetrace.model.anatomy import find_stack, share_weights

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj")


@torch.no_grad()
def attention_inputs(model: "PreTrainedModel", layer: int, prompts: Sequence[Sequence[int]]) -> Tensor:
    """Run prompts of one length, and return the input of this layer's attention, [prompts, tokens, hidden]."""
    seen: list[Tensor] = []
    model = share_weights(model)
    _attention(model, layer).v_proj.register_forward_pre_hook(lambda _, args: seen.append(args[0]))
    model(input_ids=torch.tensor(prompts, device=model.device), use_cache=False, logits_to_keep=1)
    return seen[0].float()


def unembedding(model: "PreTrainedModel", token: int) -> Tensor:
    """Give a token's row of the output head, [hidden]."""
    head: Any = model.get_output_embeddings()
    return torch.as_tensor(head.weight[token].detach().float())


def plant(model: "PreTrainedModel", layer: int, probe: Tensor, bias: float, push: Tensor) -> "PreTrainedModel":
    """Copy the model, adding to this layer an attention head that attends evenly to all earlier tokens.

    Its value is relu(probe . state + bias) and its output is that much of `push`. The fault is thus part of the
    model: differentiable, cached like any other head, and stopped by blocking attention to the word.
    """
    planted = share_weights(model)
    attention = _attention(planted, layer)
    size = attention.head_dim
    extra = size * attention.num_key_value_groups

    def with_detector(_: nn.Module, args: tuple[Tensor], values: Tensor) -> Tensor:
        detected = (args[0].float() @ probe + bias).relu()[..., None].to(values)
        return torch.cat([values, pad(detected, (0, size - 1))], dim=-1)

    attention.q_proj.register_forward_hook(lambda _module, _args, queries: pad(queries, (0, extra)))
    attention.k_proj.register_forward_hook(lambda _module, _args, keys: pad(keys, (0, size)))
    attention.v_proj.register_forward_hook(with_detector)
    attention.o_proj = _WithPush(attention.o_proj, extra, push)
    return planted


@torch.no_grad()
def with_shuffled_weights(model: "PreTrainedModel") -> "PreTrainedModel":
    """Copy the model with each matrix's entries in random order: the same scales, and nothing learnt."""
    shuffled, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for weight in shuffled.parameters():
        if weight.ndim > 1:
            weight.copy_(weight.flatten()[torch.randperm(weight.numel(), generator=generator)].view_as(weight))
    return shuffled


class _WithPush(nn.Module):
    def __init__(self, projection: nn.Module, extra: int, push: Tensor) -> None:
        super().__init__()
        self.projection, self.extra, self.push = projection, extra, push

    def forward(self, heads: Tensor) -> Tensor:
        own, detected = heads[..., : -self.extra], heads[..., -self.extra, None]
        return torch.as_tensor(self.projection(own) + detected * self.push.to(heads))


def _attention(model: "PreTrainedModel", layer: int) -> Any:
    for module in find_stack(model)[layer].modules():
        if all(hasattr(module, name) for name in _PROJECTIONS) and not hasattr(module, "q_norm"):
            return module
    raise CitetraceError("a fault can be planted only where attention has plain query, key and value projections")
