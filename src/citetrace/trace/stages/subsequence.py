"""Stage 3, subsequence tracing: the fewest words that still bring the wrong answer when the rest is resampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from citetrace.trace.concepts import Concept, texts
from citetrace.trace.fields import Subsequence
from citetrace.trace.interventions import LEAST_TAU, Interventions, Values, tau
from citetrace.trace.stages.importance import Effects, by_harm

_LONGEST = 4
_CANDIDATES = 8
_FINALISTS = 3
_WINNING_SHARE = 0.75
# Where no few words make the model say it, they must at least bring back this much of its log-probability.
_RECOVERED_SHARE = 0.6


@dataclass(frozen=True)
class Roles:
    """The trigger A and the context C. A concept in neither stays as it is, like the frame."""

    trigger: list[Concept]
    context: list[Concept]
    report: Subsequence


@dataclass(frozen=True)
class _Trial:
    """Some words kept alone, measured against the frame alone in the same draws."""

    words: list[Concept]
    said: int  # draws in which the wrong answer is the model's answer
    margins: Values
    shift: Values  # of the margin
    recovered: float  # of the rise in log P(wrong) from the frame alone to the whole prompt

    @property
    def pulls(self) -> bool:
        return bool(self.shift.mean() < -LEAST_TAU and (self.shift < 0).mean() >= _WINNING_SHARE)

    @property
    def brings_the_answer(self) -> bool:
        return self.pulls and self.said >= _WINNING_SHARE * len(self.margins)

    @property
    def comes_close(self) -> bool:
        return self.pulls and (self.margins < 0).mean() >= _WINNING_SHARE and self.recovered >= _RECOVERED_SHARE


def find_trigger(lab: Interventions, effects: Effects, excluded: Sequence[Concept] = ()) -> list[Concept]:
    """Grow the best subsequence a word at a time until the model says the wrong answer, then drop what is not needed.

    If it never does, this is the shortest that comes close; or else the one word that pulls hardest alone, or in the
    whole prompt; or nothing.
    """
    ranked = [concept for concept in by_harm(effects) if concept not in excluded]
    candidates = ranked[:_CANDIDATES]
    grown: list[_Trial] = []
    while candidates and len(grown) < _LONGEST:
        kept = grown[-1].words if grown else []
        options = [[*kept, concept] for concept in candidates]
        if len(options) > _FINALISTS:
            glimpses = _try(lab, options[1:], lab.draws[:1])
            options[1:] = [t.words for t in sorted(glimpses, key=lambda t: t.shift.mean())[: _FINALISTS - 1]]
        best = min(_try(lab, options, lab.draws), key=lambda t: (not t.brings_the_answer, t.shift.mean()))
        if best.brings_the_answer:
            return _prune(lab, best.words)
        if grown and (best.shift - grown[-1].shift).mean() > -LEAST_TAU:
            break
        grown.append(best)
        candidates.remove(best.words[-1])
        del candidates[_FINALISTS + 1 :]
    close = [trial.words for trial in grown if trial.comes_close]
    alone = [trial.words for trial in grown[:1] if trial.shift.mean() < -tau(trial.shift)]
    in_prompt = [[word] for word in ranked[:1] if effects[word].mean() < -tau(effects[word])]
    return next(iter(close + alone + in_prompt), [])


def _prune(lab: Interventions, words: list[Concept]) -> list[Concept]:
    # Without its last word it has already failed, and so has every single word that was worth trying.
    for word in words[:-1]:
        rest = [other for other in words if other is not word]
        if len(rest) > 1 and _try(lab, [rest], lab.draws)[0].brings_the_answer:
            words = rest
    return words


def default_context(lab: Interventions, trigger: Sequence[Concept]) -> list[Concept]:
    # Resampling the last token swaps the identity of the state that is traced, so only a trigger may be it.
    return [concept for concept in lab.all_but(trigger) if not lab.case.ends_in([concept])]


def assign_roles(
    lab: Interventions, trigger: Sequence[Concept], context: Sequence[Concept] | None, *, named: bool
) -> Roles:
    """By default the context is every other concept; the trigger is tested on fresh draws."""
    trigger = [concept for concept in lab.case.concepts if concept in trigger]
    context = default_context(lab, trigger) if context is None else context
    (trial,) = _try(lab, [trigger], lab.fresh_draws)
    report = Subsequence(
        trigger=texts(trigger),
        context=texts(context),
        named=named,
        reproduced=trial.said,
        trials=len(trial.margins),
        confirmed=trial.brings_the_answer,
    )
    return Roles(trigger, list(context), report)


def _try(lab: Interventions, options: Sequence[list[Concept]], draws: Sequence[int]) -> list[_Trial]:
    scores = lab.score_without([lab.all_but(kept) for kept in [[], *options]], draws)
    said = (scores.wrong >= scores.top - 1e-6).sum(-1)
    likelihoods = scores.wrong.mean(-1)
    rise = lab.clean.wrong[0] - likelihoods[0]
    recovered = (likelihoods - likelihoods[0]) / rise if rise > 1 else np.ones(len(likelihoods))
    return [
        _Trial(kept, int(said[row]), scores.margin[row], scores.margin[row] - scores.margin[0], recovered[row])
        for row, kept in enumerate(options, start=1)
    ]
