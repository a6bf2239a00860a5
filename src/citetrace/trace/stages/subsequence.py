"""Stage 3, subsequence tracing: the fewest words that still produce the wrong answer when the rest is resampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from citetrace.stats import Values
from citetrace.trace.concepts import Concept, pick, texts
from citetrace.trace.fields import Subsequence
from citetrace.trace.interventions import LEAST_TAU, Interventions, tau
from citetrace.trace.stages.importance import Effects, by_harm, significant_harm, word_effects

_LONGEST = 4
_CANDIDATES = 8
_FINALISTS = 3
_WINNING_SHARE = 0.75
# Where no few words make the model say it, they must at least recover this much of its log-probability.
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
    def suffices(self) -> bool:
        return self.pulls and self.said >= _WINNING_SHARE * len(self.margins)

    @property
    def comes_close(self) -> bool:
        return self.pulls and (self.margins < 0).mean() >= _WINNING_SHARE and self.recovered >= _RECOVERED_SHARE


def find_roles(runner: Interventions) -> Roles:
    """Split the concepts into trigger and context, as named or by search, and test the trigger on fresh draws."""
    case = runner.case
    named, context = pick(case.concepts, case.request.trigger), pick(case.concepts, case.request.context)
    if case.sources:
        found = significant_harm(word_effects(runner), case.sources)
    else:
        found = named or find_trigger(runner, word_effects(runner), excluded=context + case.source_pair())
    trigger = [concept for concept in case.concepts if concept in found]
    # Resampling the last token swaps the identity of the state that is traced, so by default it is not context.
    context = context or [concept for concept in runner.all_but(trigger) if not case.ends_in([concept])]
    (trial,) = _try(runner, [trigger], runner.fresh_draws)
    report = Subsequence(
        trigger=texts(trigger),
        context=texts(context),
        named=bool(named),
        reproduced=trial.said,
        trials=len(trial.margins),
        confirmed=trial.suffices,
    )
    return Roles(trigger, context, report)


def find_trigger(runner: Interventions, effects: Effects, excluded: Sequence[Concept] = ()) -> list[Concept]:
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
            screened = _try(runner, options[1:], runner.draws[:1])
            options[1:] = [t.words for t in sorted(screened, key=lambda t: t.shift.mean())[: _FINALISTS - 1]]
        best = min(_try(runner, options, runner.draws), key=lambda t: (not t.suffices, t.shift.mean()))
        if best.suffices:
            return _prune(runner, best.words)
        if grown and (best.shift - grown[-1].shift).mean() > -LEAST_TAU:
            break
        grown.append(best)
        candidates.remove(best.words[-1])
        del candidates[_FINALISTS + 1 :]
    close = [trial.words for trial in grown if trial.comes_close]
    alone = [trial.words for trial in grown[:1] if trial.shift.mean() < -tau(trial.shift)]
    return next(iter(close + alone), significant_harm(effects, ranked))


def _prune(runner: Interventions, words: list[Concept]) -> list[Concept]:
    # Without its last word it has already failed, and so has every single word that was worth trying.
    for word in words[:-1]:
        rest = [other for other in words if other is not word]
        if len(rest) > 1 and _try(runner, [rest], runner.draws)[0].suffices:
            words = rest
    return words


def _try(runner: Interventions, options: Sequence[list[Concept]], draws: Sequence[int]) -> list[_Trial]:
    scores = runner.score_without([runner.all_but(kept) for kept in [[], *options]], draws)
    said = (scores.wrong >= scores.top - 1e-6).sum(-1)
    likelihoods = scores.wrong.mean(-1)
    rise = runner.clean.wrong[0] - likelihoods[0]
    recovered = (likelihoods - likelihoods[0]) / rise if rise > 1 else np.ones(len(likelihoods))
    return [
        _Trial(kept, int(said[row]), scores.margin[row], scores.margin[row] - scores.margin[0], recovered[row])
        for row, kept in enumerate(options, start=1)
    ]
