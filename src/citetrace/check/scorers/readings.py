"""What a model measures for one citation, whichever way it reads the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from citetrace.check.scorers.signals import baselines, factum
from citetrace.check.scorers.signals.source import source_attention
from citetrace.io.arrays import Array
from citetrace.model.runs import States, Watch


@dataclass(frozen=True)
class Reading:
    """Raw measurements by name, or the reason why there are none.

    cas, bas, ecs, source_attention, source_focus, end_attention, id_attention: [layers, heads]
    pfs, pas, pks: [layers]
    perplexity, ln_entropy, energy: scalars
    state, novel_state, state_shift: [hidden]
    with_source, without_source, likeliest: [claim tokens], log-probabilities
    token_ends: [claim tokens], offsets into the claim's text
    sentence_attention: [the passage's sentences]
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    reason: str | None = None

    @classmethod
    def of(cls, tensors: dict[str, Tensor]) -> Self:
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            return cls(reason="not_finite")
        return cls({name: tensor.float().cpu().numpy().copy() for name, tensor in tensors.items()})


def watch_source(positions: Sequence[int], source: range, sentences: Sequence[range]) -> Watch:
    """Reduce each row to every head's `source_attention`, followed by the mean weight on each sentence."""
    bounds = torch.tensor([[span.start, span.stop] for span in sentences], dtype=torch.long).view(-1, 2)
    bounds = bounds.clamp(source.start, source.stop) - source.start

    def reduce(rows: Tensor, _: Tensor) -> Tensor:
        running = pad(rows[..., source.start : source.stop].mean(dim=0).cumsum(-1), (1, 0))
        by_sentence = running[:, bounds[:, 1]] - running[:, bounds[:, 0]]
        by_head = source_attention(rows, source).transpose(0, 1).flatten(1)
        return torch.cat([by_head, by_sentence], dim=-1)[None]

    return Watch(positions, reduce)


def source_signals(watched: Tensor, heads: int) -> dict[str, Tensor]:
    """From `watch_source` over a claim's tokens, the token that follows them, and its id token."""
    by_head = watched[:, 0, :, : 2 * heads].unflatten(-1, (heads, 2))  # [layers, rows, heads, 2]
    return {
        "source_attention": by_head[:, :-2, :, 0].mean(dim=1),
        "source_focus": by_head[:, :-2, :, 1].mean(dim=1),
        "end_attention": by_head[:, -2, :, 0],
        "id_attention": by_head[:, -1, :, 0],
        "sentence_attention": watched[:, 0, :-2, 2 * heads :].mean(dim=(0, 1)),
    }


def attention_scores(
    context: Sequence[int], final_at: Callable[[Tensor], Tensor], prompt: Tensor | None = None
) -> Callable[..., Tensor]:
    """A reducer from id tokens' rows to [heads, rows, scores]: CAS, BAS and, given the `prompt`'s final states, ECS."""
    columns = torch.tensor(list(context), dtype=torch.long)
    context_states = final_at(columns)

    def reduce(rows: Tensor, positions: Tensor) -> Tensor:
        state = final_at(positions)
        scores = [factum.context_alignment(rows[..., columns], context_states, state), factum.sink_attention(rows)]
        if prompt is not None:
            scores.append(baselines.external_context(rows[..., : len(prompt)], prompt, state))
        return torch.stack(scores, dim=-1)

    return reduce


def factum_signals(scores: Tensor, states: States, *, updates: bool) -> list[dict[str, Tensor]]:
    """Per id token, from `attention_scores` in every layer. PFS and PAS need a model with separate `updates`."""
    signals = dict(zip(("cas", "bas", "ecs"), scores.unbind(-1), strict=False))
    if updates:
        signals["pfs"] = factum.parametric_force(states.ffn_update)
        signals["pas"] = factum.pathway_alignment(states.attention_update, states.ffn_update)
    return [{name: values[..., row] for name, values in signals.items()} for row in range(scores.shape[2])]
