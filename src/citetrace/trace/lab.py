"""The interventions that every stage is built from: resample words, take states, patch them in, read the margin."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from citetrace.batching import batched
from citetrace.errors import CitetraceError
from citetrace.model.runs import Patch, Run, States
from citetrace.model.transformer import Transformer
from citetrace.text.words import words
from citetrace.trace.cached import CachedPrompt
from citetrace.trace.case import Case
from citetrace.trace.concepts import Concept
from citetrace.trace.fillers import Fillers

Values = NDArray[np.float64]

LEAST_TAU = 0.1
_RUNS_AT_ONCE = 512
# Draws from here on are never used to choose anything.
_FIRST_FRESH_DRAW = 1000


def tau(samples: Values) -> Values:
    """The larger of 0.1 nat and two standard errors of the mean over the last axis, which holds the draws."""
    return np.asarray(np.maximum(LEAST_TAU, 2 * samples.std(-1, ddof=1) / np.sqrt(samples.shape[-1])))


@dataclass(frozen=True)
class Scores:
    """Log-probabilities of the two answers and of the likeliest token, each in the shape of the request."""

    right: Values
    wrong: Values
    top: Values

    @classmethod
    def of(cls, table: Values) -> Self:
        return cls(table[..., 0], table[..., 1], table[..., 2])

    @property
    def margin(self) -> Values:
        return self.right - self.wrong


class Lab:
    def __init__(self, model: Transformer, case: Case, *, seed: int, resamples: int) -> None:
        self.model = model
        self.case = case
        self.seed = seed
        self.draws = range(resamples)
        self.fresh_draws = range(_FIRST_FRESH_DRAW, _FIRST_FRESH_DRAW + resamples)
        self.prompt = CachedPrompt(model, case.ids)
        contest = case.contest
        taken = words(f"{case.prompt} {case.forced} {contest.right.text} {contest.wrong.text}")
        self._fillers = Fillers(model.tokenizer, case.concepts, set(taken), seed)
        self._scored: dict[tuple[int, ...], Values] = {}
        self._states: dict[tuple[frozenset[Concept], int], States] = {}
        self.clean = self.score([Run(case.ids)])
        self.margin = float(self.clean.margin[0])

    def without(self, removed: Collection[Concept], draw: int) -> tuple[int, ...]:
        """The prompt with these concepts resampled."""
        return self._fillers.replace(self.case.ids, removed, draw)

    def all_but(self, kept: Collection[Concept]) -> list[Concept]:
        return [concept for concept in self.case.concepts if concept not in kept]

    def score(self, runs: Iterable[Run], prompt: CachedPrompt | None = None) -> Scores:
        """[runs]. They are variations of the case's prompt, or of the one given."""
        return Scores.of(self._table(runs, prompt))

    def score_without(self, removals: Sequence[Collection[Concept]], draws: Sequence[int] | None = None) -> Scores:
        """[removals, draws]."""
        draws = self.draws if draws is None else draws
        prompts = [self.without(removed, draw) for removed in removals for draw in draws]
        new = [ids for ids in dict.fromkeys(prompts) if ids not in self._scored]
        self._scored.update(zip(new, self._table(map(Run, new)), strict=True))
        return Scores.of(np.array([self._scored[ids] for ids in prompts]).reshape(len(removals), len(draws), 3))

    def states_without(self, removals: Sequence[Collection[Concept]], position: int | None = None) -> list[States]:
        """For each removal, [layers, draws, hidden] at one position: by default the last."""
        position = self.case.last if position is None else position
        keys = [(frozenset(removed), position) for removed in removals]
        new = [key for key in dict.fromkeys(keys) if key not in self._states]
        prompts = [[self.without(removed, draw)[: position + 1] for draw in self.draws] for removed, _ in new]
        distinct = list(dict.fromkeys(ids for draws in prompts for ids in draws))
        outputs = self.prompt.run(Run(ids, states_at=[position]) for ids in distinct)
        found = {ids: output.states for ids, output in zip(distinct, outputs, strict=True)}
        for key, draws in zip(new, prompts, strict=True):
            parts = zip(*((found[ids].before, found[ids].middle, found[ids].after) for ids in draws), strict=True)
            self._states[key] = States(*(torch.cat(part, dim=1) for part in parts))
        return [self._states[key] for key in keys]

    def score_patched(self, states: Tensor, prompt: CachedPrompt | None = None) -> Scores:
        """[layers, columns]: each of `states`, [layers, columns, hidden], put alone in the last position."""
        ids = (prompt or self.prompt).ids
        layers, columns = states.shape[:2]
        runs = (
            Run(ids, patches=[Patch(layer, len(ids) - 1, states[layer, column])])
            for layer in range(layers)
            for column in range(columns)
        )
        return Scores.of(self._table(runs, prompt).reshape(layers, columns, 3))

    def _table(self, runs: Iterable[Run], prompt: CachedPrompt | None = None) -> Values:
        contest = self.case.contest
        rows = [np.zeros((0, 3))]
        for batch in batched(runs, lambda _: 1, _RUNS_AT_ONCE):
            for scores in self.model.distributions((prompt or self.prompt).last_states(batch)):
                sides = [scores[:, side.tokens].logsumexp(1) for side in (contest.right, contest.wrong)]
                top = torch.maximum(*sides) if contest.closed else scores.amax(1)
                rows.append(torch.stack([*sides, top], dim=1).cpu().numpy())
        table = np.concatenate(rows)
        if not np.isfinite(table).all():
            raise CitetraceError("the model's scores overflowed; try a wider precision")
        return table
