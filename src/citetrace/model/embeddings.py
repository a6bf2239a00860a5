"""A model as a differentiable function of its input embeddings, which is what attribution libraries expect."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from citetrace.model.transformer import Transformer


@torch.no_grad()
def embed(model: Transformer, prompts: Sequence[Sequence[int]]) -> Tensor:
    """[prompts, tokens, hidden] in float32, for prompts of one length."""
    table: Any = model.stock.get_input_embeddings()
    return torch.as_tensor(table(torch.tensor(prompts, device=model.device))).float()


def next_logits(model: Transformer, embeddings: Tensor) -> Tensor:
    """[prompts, vocabulary]."""
    output = model.stock(inputs_embeds=embeddings.to(model.stock.dtype), use_cache=False, logits_to_keep=1)
    return torch.as_tensor(output.logits[:, -1]).float()
