"""Find the attention heads and FFNs that carry an error into the last token, by exact patches."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from citetrace.model.runs import Patch, Run, States
from citetrace.trace.fields import Carriers, TracedTokens
from citetrace.trace.interventions import CachedPrompt
from citetrace.trace.places import Place


@dataclass(frozen=True)
class Outcomes:
    """What each change did."""

    gains: list[float]  # in the margin
    mended: list[bool]  # the likeliest next token is the right answer's


class CarrierSwaps:
    """Runs an error with some heads and FFNs at its last token acting as they do with the trigger resampled.

    Their outputs are averaged over the draws. Where there is no trigger, they are silenced.
    """

    def __init__(self, prompt: CachedPrompt, tokens: TracedTokens) -> None:
        self._prompt, self._tokens, self._last = prompt, tokens, len(tokens.ids) - 1
        self._model = prompt.model
        own_heads, self._states, logits = self._record([tokens.ids])
        self.margin = float(self._margins(logits)[0])
        self._heads = [torch.zeros_like(heads) for heads in own_heads]
        self._ffns = torch.zeros_like(self._states.after[:, 0])
        if tokens.fillers:
            self._heads, states, _ = self._record([_resampled(tokens, fillers) for fillers in tokens.fillers])
            self._ffns = states.ffn_update.mean(1)

    def measure(self) -> Carriers:
        """Swap each head and FFN alone."""
        heads, ffns = [], []
        # Each layer has passes of its own, which skip the blocks below it.
        for layer, outputs in enumerate(self._heads):
            parts = [*range(len(outputs)), *[None] * self._model.separates_updates]
            gains = [round(gain, 3) for gain in self.swap([(layer, part)] for part in parts).gains]
            heads.append(gains[: len(outputs)])
            ffns += gains[len(outputs) :]
        return Carriers(heads=heads, ffns=ffns or None)

    def swap(self, groups: Iterable[Collection[Place]]) -> Outcomes:
        """Swap each group's carriers together."""
        logits = self._model.logits(self._prompt.last_states(map(self._run, groups)))
        mended = [token in self._tokens.right for token in logits.argmax(1).tolist()]
        return Outcomes((self._margins(logits) - self.margin).tolist(), mended)

    def _run(self, group: Collection[Place]) -> Run:
        def replace(at: int, heads: Tensor) -> None:
            for layer, head in group:
                if layer == at and head is not None:
                    heads[head] = self._heads[layer][head]

        patches = [Patch(layer, self._last, self._ffns[layer], "ffn") for layer, head in group if head is None]
        if first := min(layer for layer, _ in group):
            patches.append(Patch(first - 1, self._last, self._states.after[first - 1, 0]))
        return Run(self._tokens.ids, patches=patches, at_heads=replace)

    def _record(self, prompts: Sequence[Sequence[int]]) -> tuple[list[Tensor], States, Tensor]:
        """Give each layer's mean heads' outputs, [heads, size], and each prompt's last states and logits."""
        seen: list[list[Tensor]] = [[] for _ in range(self._model.layers)]

        def keep(layer: int, heads: Tensor) -> None:
            seen[layer].append(heads.clone())

        outputs = self._prompt.run(Run(ids, states_at=[self._last], at_heads=keep) for ids in prompts)
        parts = zip(*(vars(output.states).values() for output in outputs), strict=True)
        states = States(*(torch.cat(part, dim=1) for part in parts))
        logits = self._model.logits(torch.stack([output.final[-1] for output in outputs]))
        return [torch.stack(heads).mean(0) for heads in seen], states, logits

    def _margins(self, logits: Tensor) -> Tensor:
        return logits[:, self._tokens.right].logsumexp(1) - logits[:, self._tokens.wrong].logsumexp(1)


def _resampled(tokens: TracedTokens, fillers: Sequence[int]) -> list[int]:
    replaced = dict(zip(tokens.trigger, fillers, strict=True))
    return [replaced.get(position, token) for position, token in enumerate(tokens.ids)]
