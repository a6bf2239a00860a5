"""Run many variations of one prompt, paying only for the tokens from the first change on."""

import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from citetrace.errors import CitetraceError
from citetrace.io.batching import batched
from citetrace.model.runs import Output, Patch, Run, States
from citetrace.model.tokens import Tokenizer
from citetrace.model.transformer import Transformer
from citetrace.text.neutral import neutral_words
from citetrace.text.words import words
from citetrace.trace.case import Case
from citetrace.trace.concepts import Concept, Occurrence, group, is_name

# With fewer words to choose from, the draws would repeat each other and understate the noise.
_FEWEST_CHOICES = 3

Values = NDArray[np.float64]

LEAST_TAU = 0.1
_RUNS_AT_ONCE = 512
# Draws from here on are never used to choose anything.
_FIRST_FRESH_DRAW = 1000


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
            *(run.knockout.positions if run.knockout else ()),
        ]
        start = min([start, *touched])
        return replace(run, tokens=run.tokens[start:], past=self._past, start=start)


class Fillers:
    """In one draw a word always gets the same filler, so that runs which differ in one word can be compared."""

    def __init__(self, tokenizer: Tokenizer, concepts: Sequence[Concept], avoid: Collection[str], seed: int) -> None:
        self._tokenizer = tokenizer
        self._words = [(concept, word.mentions) for concept in concepts for word in group(concept.mentions)]
        self._avoid = avoid
        self._seed = seed
        self._spellings: dict[str, list[int]] = {}
        self._draws: dict[int, dict[Concept, dict[int, int]]] = {}

    def replace(self, ids: Sequence[int], concepts: Collection[Concept], draw: int) -> tuple[int, ...]:
        if draw not in self._draws:
            self._draws[draw] = self._draw(draw)
        changed = list(ids)
        for concept in concepts:
            for position, token in self._draws[draw][concept].items():
                changed[position] = token
        return tuple(changed)

    def _draw(self, draw: int) -> dict[Concept, dict[int, int]]:
        tokens: dict[Concept, dict[int, int]] = {concept: {} for concept, _ in self._words}
        used: set[str] = set()
        for concept, mentions in self._words:
            word = mentions[0].word
            chance = random.Random(f"{self._seed} {draw} {word.casefold()}")
            candidates = neutral_words(word, name=is_name(mentions, self._tokenizer), chance=chance)
            candidates = [c for c in candidates if c.casefold() not in self._avoid] or candidates
            candidates.sort(key=used.__contains__)
            fitting = (c for c in candidates if all(len(self._spell(c, m)) == len(m.tokens) for m in mentions))
            choices = list(islice(fitting, _FEWEST_CHOICES))
            if len(choices) == _FEWEST_CHOICES:
                candidates = choices
            used.add(candidates[0])
            for mention in mentions:
                tokens[concept].update(zip(mention.tokens, self._fill(mention, candidates), strict=True))
        return tokens

    def _fill(self, mention: Occurrence, candidates: list[str]) -> list[int]:
        """The first candidate that is short enough, then more words until the length is reached."""
        length = len(mention.tokens)
        first = next((c for c in candidates if len(self._spell(c, mention)) <= length), candidates[0])
        tokens = self._spell(first, mention)
        others = cycle(candidates[::-1])
        while len(tokens) < length:
            tokens = tokens + self._encode(" " + next(others))
        return tokens[:length]

    def _spell(self, filler: str, mention: Occurrence) -> list[int]:
        return self._encode(mention.lead + (filler.capitalize() if mention.word[0].isupper() else filler))

    def _encode(self, text: str) -> list[int]:
        if text not in self._spellings:
            self._spellings[text] = self._tokenizer.continuation(text)
        return self._spellings[text]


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


class Interventions:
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
