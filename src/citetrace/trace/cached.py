"""Run many variations of one prompt, paying only for the tokens from the first change on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from citetrace.model.runs import Output, Run
from citetrace.model.transformer import Transformer


class CachedPrompt:
    def __init__(self, model: Transformer, ids: Sequence[int]) -> None:
        self.model = model
        self.ids = ids
        self._past = model.run([Run(ids, remember=True)])[0].past

    def run(self, runs: Iterable[Run]) -> list[Output]:
        """Each run is a whole sequence. An output's `final` ends at the last token but may start late."""
        return self.model.run(map(self.shorten, runs))

    def last_states(self, runs: Iterable[Run]) -> Tensor:
        """[runs, hidden]: what the output head reads after each."""
        return torch.stack([output.final[-1] for output in self.run(runs)])

    def shorten(self, run: Run) -> Run:
        start = min(len(run.tokens) - 1, len(self.ids))
        if run.tokens is not self.ids:
            start = next((i for i in range(start) if run.tokens[i] != self.ids[i]), start)
        touched = [
            *run.states_at,
            *(position for watch in run.watches for position in watch.positions),
            *(patch.position for patch in run.patches),
            *(run.blind.positions if run.blind else ()),
        ]
        start = min([start, *touched])
        return replace(run, tokens=run.tokens[start:], past=self._past, start=start)
