"""Run many variations of one prompt, recomputing only the tokens from the first change on."""

import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, count, cycle, islice
from operator import ne

import numpy as np
import torch
from torch import Tensor

from citetrace.errors import CitetraceError
from citetrace.io.batching import batched
from citetrace.model.runs import Output, Past, Patch, Run, Site, States
from citetrace.model.tokens import Tokenizer
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.stats import Values
from citetrace.text.neutral import neutral_words
from citetrace.text.words import words
from citetrace.trace.answers import AnswerPair
from citetrace.trace.case import Case
from citetrace.trace.concepts import Concept, Occurrence, group, is_name
from citetrace.trace.fields import TracedTokens

# With fewer words to choose from, the draws would repeat each other and understate the noise.
_FEWEST_CHOICES = 3
LEAST_TAU = 0.1
_RUNS_AT_ONCE = 512
_CPU_PASS_TOKENS = 384  # more would not stay in the processor's cache
# Where a prompt's states, by layer, token and unit, are more than this, only its own keys and values are kept.
_MOST_REMEMBERED = 1 << 22
# Patches go in this many bands of layers. A pass skips the blocks below its band.
_BANDS = 5
# Draws from here on are never used to choose anything.
_FIRST_FRESH_DRAW = 1000


class CachedPrompt:
    """A prompt with its key-value cache, from which variations of it continue."""

    def __init__(self, model: Transformer, ids: Sequence[int]) -> None:
        self.model = model
        self.ids = ids
        self._pasts: dict[tuple[int, ...], Past | None] = {}
        self.remember([ids])

    def remember(self, prompts: Iterable[Sequence[int]]) -> None:
        """Cache these prompts too. A run continues from the one with which it shares most."""
        new = [ids for ids in dict.fromkeys(map(tuple, prompts)) if ids not in self._pasts]
        outputs = self.model.run(Run(ids, remember=True) for ids in new)
        self._pasts.update(zip(new, (output.past for output in outputs), strict=True))

    def run(self, runs: Iterable[Run]) -> list[Output]:
        """Run whole sequences. An output's `final` ends at the last token, but omits the cached prefix."""
        shortened, pasts = list(map(self.shorten, runs)), list(self._pasts.values())
        # Neighbours that share a past share one call to attention.
        order = sorted(range(len(shortened)), key=lambda index: pasts.index(shortened[index].past))
        tokens = _CPU_PASS_TOKENS if self.model.device.type == "cpu" else PASS_TOKENS
        outputs = dict(zip(order, self.model.run((shortened[index] for index in order), tokens), strict=True))
        return [outputs[index] for index in range(len(order))]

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
        touched = [
            *run.states_at,
            *(position for watch in run.watches for position in watch.positions),
            *(patch.position for patch in run.patches),
            *(run.knockout.positions if run.knockout else ()),
        ]
        most = min([len(run.tokens) - 1, *touched])
        starts = ((min(most, _shared(run.tokens, ids)), past) for ids, past in self._pasts.items())
        start, past = max(starts, key=lambda option: option[0])
        return replace(run, tokens=run.tokens[start:], past=past, start=start)


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    differences = compress(count(), map(ne, first, second))
    return next(differences, min(len(first), len(second)))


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
        self._states: dict[tuple[int, ...], States] = {}  # at the last token
        self.clean = self.score([Run(case.ids)])
        self.margin = float(self.clean.margin[0])

    @property
    def not_reproduced(self) -> bool:
        """Whether the model prefers the rival to a citation that is traced as an error."""
        return bool(self.case.sources) and self.case.answers.outcome != "right" and self.margin >= 0

    def without(self, removed: Collection[Concept], draw: int) -> tuple[int, ...]:
        """Resample these concepts, and return the prompt's tokens."""
        return self._fillers.replace(self.case.ids, removed, draw)

    def tokens(self, trigger: Collection[Concept]) -> TracedTokens:
        """Record the ids that run this case again, with and without its trigger."""
        answers, positions = self.case.answers, sorted(position for word in trigger for position in word.positions)
        resampled = [self.without(trigger, draw) for draw in self.draws] if trigger else []
        return TracedTokens(
            weights=self.model.fingerprint,
            ids=list(self.case.ids),
            right=answers.right.tokens,
            wrong=answers.wrong.tokens,
            right_text=answers.right.token_text,
            wrong_text=answers.wrong.token_text,
            trigger=positions,
            fillers=[[ids[position] for position in positions] for ids in resampled],
        )

    def all_but(self, kept: Collection[Concept]) -> list[Concept]:
        """List the case's other concepts."""
        return [concept for concept in self.case.concepts if concept not in kept]

    def score(self, runs: Iterable[Run], prompt: CachedPrompt | None = None) -> Scores:
        """Score variations of the case's prompt, or of `prompt`: [runs]."""
        return Scores(*self._table(runs, prompt).T)

    def score_without(self, removals: Sequence[Collection[Concept]], draws: Sequence[int] | None = None) -> Scores:
        """Score the prompt with each set of concepts resampled: [removals, draws]."""
        draws = self.draws if draws is None else draws
        prompts = self._prompts(removals, draws)
        new = [ids for ids in dict.fromkeys(prompts) if ids not in self._scored]
        self._scored.update(zip(new, self._table(map(Run, new)), strict=True))
        return Scores(*np.array([self._scored[ids] for ids in prompts]).T.reshape(3, len(removals), len(draws)))

    def states_without(self, removals: Sequence[Collection[Concept]], position: int | None = None) -> list[States]:
        """Record a position's states, by default the last's, for each removal: [layers, draws, hidden]."""
        position = self.case.last if position is None else position
        prompts = [ids[: position + 1] for ids in self._prompts(removals, self.draws)]
        new = [ids for ids in dict.fromkeys(prompts) if ids not in self._states]
        outputs = self.prompt.run(Run(ids, states_at=[position]) for ids in new)
        self._states.update(zip(new, (output.states for output in outputs), strict=True))
        if new and position == self.case.last:
            scored = zip(new, self._rows(torch.stack([output.final[-1] for output in outputs])), strict=True)
            self._scored = dict(scored) | self._scored
        found = (vars(self._states[ids]).values() for ids in prompts)
        joined = (torch.cat(part, dim=1).split(len(self.draws), dim=1) for part in zip(*found, strict=True))
        return [States(*parts) for parts in zip(*joined, strict=True)]

    def score_patched(self, states: Tensor, prompt: CachedPrompt | None = None) -> Scores:
        """Patch each of `states`, [layers, columns, hidden], into the last position: [layers, columns]."""
        ids = (prompt or self.prompt).ids
        layers, columns = states.shape[:2]
        bands = np.array_split(range(layers), min(_BANDS, columns))
        patches = ([Patch(n, len(ids) - 1, state) for n in band.tolist() for state in states[n]] for band in bands)
        tables = [self._table((Run(ids, patches=[patch]) for patch in band), prompt) for band in patches]
        return Scores(*np.concatenate(tables).T.reshape(3, layers, columns))

    def _prompts(self, removals: Sequence[Collection[Concept]], draws: Sequence[int]) -> list[tuple[int, ...]]:
        """Resample each set in each draw. A prompt that keeps few words starts as one that keeps none: cache that."""
        concepts, size = self.case.concepts, self.model.layers * len(self.case.ids) * self.model.hidden_size
        if size <= _MOST_REMEMBERED and any(len(removed) * 2 > len(concepts) for removed in removals):
            self.prompt.remember(
                self.without(concepts, draw) for draw in draws if draw in (*self.draws, *self.fresh_draws)
            )
        return [self.without(removed, draw) for removed in removals for draw in draws]

    def _table(self, runs: Iterable[Run], prompt: CachedPrompt | None = None) -> Values:
        finals = map((prompt or self.prompt).last_states, batched(runs, lambda _: 1, _RUNS_AT_ONCE))
        return np.concatenate([np.zeros((0, 3)), *map(self._rows, finals)])

    def _rows(self, final: Tensor) -> Values:
        """Score the two answers and the likeliest token after each final state: [states, 3]."""
        answers, rows = self.case.answers, []
        for scores in self.model.distributions(final):
            sides = [scores[:, side.tokens].logsumexp(1) for side in (answers.right, answers.wrong)]
            top = torch.maximum(*sides) if answers.closed else scores.amax(1)
            rows.append(torch.stack([*sides, top], dim=1).cpu().double().numpy())
        table = np.concatenate(rows)
        if not np.isfinite(table).all():
            raise CitetraceError("the model's scores overflowed; try a wider precision")
        return table
