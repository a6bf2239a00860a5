"""Run many variations of one prompt, recomputing only the tokens from the first change on."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice

import numpy as np
import torch
from torch import Tensor

from citetrace.errors import CitetraceError
from citetrace.io.batching import batched
from citetrace.model.runs import Output, Patch, Run, Site, States
from citetrace.model.tokens import Tokenizer
from citetrace.model.transformer import Transformer
from citetrace.stats import Values
from citetrace.text.neutral import neutral_words
from citetrace.text.words import words
from citetrace.trace.answers import AnswerPair
from citetrace.trace.case import Case
from citetrace.trace.concepts import Concept, Occurrence, group, is_name

# With fewer words to choose from, the draws would repeat each other and understate the noise.
_FEWEST_CHOICES = 3
LEAST_TAU = 0.1
_RUNS_AT_ONCE = 512
# Draws from here on are never used to choose anything.
_FIRST_FRESH_DRAW = 1000


class CachedPrompt:
    """A prompt with its key-value cache, from which variations of it continue."""

    def __init__(self, model: Transformer, ids: Sequence[int]) -> None:
        self.model = model
        self.ids = ids
        self._past = model.run([Run(ids, remember=True)])[0].past

    def run(self, runs: Iterable[Run]) -> list[Output]:
        """Run whole sequences. An output's `final` ends at the last token, but omits the cached prefix."""
        return self.model.run(map(self.shorten, runs))

    def last_states(self, runs: Iterable[Run]) -> Tensor:
        """Run whole sequences, and return the output head's input after each: [runs, hidden]."""
        return torch.stack([output.final[-1] for output in self.run(runs)])

    def states(self, positions: Sequence[int]) -> States:
        """Record the residual stream of the unchanged prompt at these positions."""
        return self.run([Run(self.ids, states_at=positions)])[0].states

    def gradients(self, positions: Sequence[int], answers: AnswerPair) -> tuple[States, Mapping[Site, Tensor]]:
        """Record the same states, and the margin's gradient at each site: [layers, positions, hidden]."""
        return self.model.gradients(self.shorten(Run(self.ids, states_at=positions)), answers.margin)

    def shorten(self, run: Run) -> Run:
        """Replace with the cache the prefix that a run shares with the prompt and does not touch."""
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
    """Neutral words to resample with. A word's filler is fixed within a draw, so that runs can be paired."""

    def __init__(self, tokenizer: Tokenizer, concepts: Sequence[Concept], avoid: Collection[str], seed: int) -> None:
        self._tokenizer = tokenizer
        self._words = [(concept, word.mentions) for concept in concepts for word in group(concept.mentions)]
        self._avoid = avoid
        self._seed = seed
        self._encode = cache(tokenizer.continuation)
        self._draws: dict[int, dict[Concept, dict[int, int]]] = {}

    def replace(self, ids: Sequence[int], concepts: Collection[Concept], draw: int) -> tuple[int, ...]:
        """Replace the concepts' tokens with as many tokens of this draw's fillers."""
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
            rng = random.Random(f"{self._seed} {draw} {word.casefold()}")
            candidates = neutral_words(word, name=is_name(mentions, self._tokenizer), chance=rng)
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
        """Take the first candidate that is short enough, then more words until the length is reached."""
        length = len(mention.tokens)
        first = next((c for c in candidates if len(self._spell(c, mention)) <= length), candidates[0])
        tokens = self._spell(first, mention)
        others = cycle(candidates[::-1])
        while len(tokens) < length:
            tokens = tokens + self._encode(" " + next(others))
        return tokens[:length]

    def _spell(self, filler: str, mention: Occurrence) -> list[int]:
        return self._encode(mention.lead + (filler.capitalize() if mention.word[0].isupper() else filler))


def tau(samples: Values) -> Values:
    """Estimate the noise, tau = max(0.1 nat, 2 standard errors of the mean): [..., draws] to [...]."""
    return np.asarray(np.maximum(LEAST_TAU, 2 * samples.std(-1, ddof=1) / np.sqrt(samples.shape[-1])))


@dataclass(frozen=True)
class Scores:
    """Log-probabilities of the two answers and of the likeliest token, all of one shape."""

    right: Values
    wrong: Values
    top: Values

    @property
    def margin(self) -> Values:
        """m = log P(right) - log P(wrong)."""
        return self.right - self.wrong


class Interventions:
    """Runs a case with words resampled or states patched. No resampled prompt is scored twice."""

    def __init__(self, model: Transformer, case: Case, *, seed: int, resamples: int) -> None:
        self.model = model
        self.case = case
        self.seed = seed
        self.draws = range(resamples)
        self.fresh_draws = range(_FIRST_FRESH_DRAW, _FIRST_FRESH_DRAW + resamples)
        self.prompt = CachedPrompt(model, case.ids)
        taken = words(f"{case.request.prompt} {case.forced} {case.answers.right.text} {case.answers.wrong.text}")
        self._fillers = Fillers(model.tokenizer, case.concepts, set(taken), seed)
        self._scored: dict[tuple[int, ...], Values] = {}
        self._states: dict[tuple[frozenset[Concept], int], States] = {}
        self.clean = self.score([Run(case.ids)])
        self.margin = float(self.clean.margin[0])

    def without(self, removed: Collection[Concept], draw: int) -> tuple[int, ...]:
        """Resample these concepts, and return the prompt's tokens."""
        return self._fillers.replace(self.case.ids, removed, draw)

    def all_but(self, kept: Collection[Concept]) -> list[Concept]:
        """List the case's other concepts."""
        return [concept for concept in self.case.concepts if concept not in kept]

    def score(self, runs: Iterable[Run], prompt: CachedPrompt | None = None) -> Scores:
        """Score variations of the case's prompt, or of `prompt`: [runs]."""
        return Scores(*self._table(runs, prompt).T)

    def score_without(self, removals: Sequence[Collection[Concept]], draws: Sequence[int] | None = None) -> Scores:
        """Score the prompt with each set of concepts resampled: [removals, draws]."""
        draws = self.draws if draws is None else draws
        prompts = [self.without(removed, draw) for removed in removals for draw in draws]
        new = [ids for ids in dict.fromkeys(prompts) if ids not in self._scored]
        self._scored.update(zip(new, self._table(map(Run, new)), strict=True))
        return Scores(*np.array([self._scored[ids] for ids in prompts]).T.reshape(3, len(removals), len(draws)))

    def states_without(self, removals: Sequence[Collection[Concept]], position: int | None = None) -> list[States]:
        """Record a position's states, by default the last's, for each removal: [layers, draws, hidden]."""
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
        """Patch each of `states`, [layers, columns, hidden], into the last position: [layers, columns]."""
        ids = (prompt or self.prompt).ids
        layers, columns = states.shape[:2]
        runs = (
            Run(ids, patches=[Patch(layer, len(ids) - 1, states[layer, column])])
            for layer in range(layers)
            for column in range(columns)
        )
        return Scores(*self._table(runs, prompt).T.reshape(3, layers, columns))

    def _table(self, runs: Iterable[Run], prompt: CachedPrompt | None = None) -> Values:
        answers = self.case.answers
        rows = [np.zeros((0, 3))]
        for batch in batched(runs, lambda _: 1, _RUNS_AT_ONCE):
            for scores in self.model.distributions((prompt or self.prompt).last_states(batch)):
                sides = [scores[:, side.tokens].logsumexp(1) for side in (answers.right, answers.wrong)]
                top = torch.maximum(*sides) if answers.closed else scores.amax(1)
                rows.append(torch.stack([*sides, top], dim=1).cpu().numpy())
        table = np.concatenate(rows)
        if not np.isfinite(table).all():
            raise CitetraceError("the model's scores overflowed; try a wider precision")
        return table
