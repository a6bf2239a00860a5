"""The scores that FACTUM is compared with."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

_MOST_ATTENDED = 0.1
_LARGEST_EXPONENT = 80  # float32 overflows soon after


def external_context(attention: Tensor, prompt: Tensor, state: Tensor) -> Tensor:
    """Compute ReDeEP's ECS: cos(mean final state of the tenth of the prompt that a head attends to most, h[i]).

    attention: [heads, citations, prompt tokens]; prompt: [prompt tokens, hidden]; state: [citations, hidden].
    Returns [heads, citations]. Tokens that a sliding window hides never count as attended.
    """
    top = attention.topk(max(1, int(attention.shape[-1] * _MOST_ATTENDED)), dim=-1, sorted=False)
    chosen = torch.zeros_like(attention).scatter(-1, top.indices, (top.values > 0).to(attention.dtype))
    return cosine_similarity(chosen @ prompt.float(), state.float(), dim=-1)


def parametric_knowledge(before: Tensor, after: Tensor) -> Tensor:
    """Compute ReDeEP's PKS: the Jensen-Shannon divergence, in nats, of the logit lens before and after the FFN.

    Both: logits, [layers, vocabulary]. Returns [layers].
    """
    log_p, log_q = before.log_softmax(-1), after.log_softmax(-1)
    log_mean = torch.logaddexp(log_p, log_q) - math.log(2)
    return (log_p.exp() * (log_p - log_mean) + log_q.exp() * (log_q - log_mean)).sum(-1) / 2


def uncertainty(logits: Tensor, tokens: Tensor) -> dict[str, Tensor]:
    """Compute an id's perplexity exp(mean -log p), mean entropy and energy, mean -logsumexp(logits).

    logits: [id tokens, vocabulary]; tokens: [id tokens]. Each result is a scalar that grows with doubt.
    """
    log_p = logits.log_softmax(-1)
    surprise = -log_p.gather(-1, tokens[:, None].to(logits.device)).mean()
    return {
        "perplexity": surprise.clamp(max=_LARGEST_EXPONENT).exp(),
        "ln_entropy": torch.special.entr(log_p.exp()).sum(-1).mean(),
        "energy": -logits.logsumexp(-1).mean(),
    }
