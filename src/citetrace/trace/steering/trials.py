"""Learn each kind of edit, gated and not, and measure it on held-out examples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from scipy.stats import binomtest

from citetrace.model.edits import Edit
from citetrace.model.transformer import Transformer
from citetrace.stats import Estimate
from citetrace.trace.steering.baselines import Baseline, Scores, with_edit
from citetrace.trace.steering.gating import fit_gate, shifted
from citetrace.trace.steering.report import HarmLimits, Kind, Share, Trial
from citetrace.trace.steering.training import Learner, Lessons

_GATED_STRENGTHS = (0.6, 0.8, 1.0)
_THRESHOLDS = (1.0, 0.5, 0.0, -0.5, -1.0, -1.5, -2.0, -2.5, -3.0)
_UNGATED_STRENGTHS = (1.0, 0.5)
_UNGATED_STEPS = 0.25  # as a share of the gated edit's, from which it starts


@dataclass(frozen=True)
class Candidate:
    """An edit, and how it did."""

    edit: Edit
    trial: Trial


@dataclass(frozen=True)
class Search:
    """The examples and limits that all trials share."""

    model: Transformer
    train: Lessons
    held_out: Lessons
    limits: HarmLimits
    steps: int
    seed: int

    def candidates(self, kind: Kind, layers: Sequence[int]) -> Iterator[Candidate]:
        """Yield this kind's best edit behind a gate, and then its best that always acts."""
        learner = Learner(self.model, self.train, kind, layers, self.seed)
        learner.train(self.steps, spare_text=False)
        yield self._gated(kind, learner)
        learner.train(math.ceil(self.steps * _UNGATED_STEPS), spare_text=True)
        yield self._ungated(kind, learner)

    def rank(self, trial: Trial) -> tuple[bool, int]:
        """Order trials: those within the limits first, then by the answers that they gain."""
        return trial.fault(self.limits) is None, trial.mended.count - trial.broken.count

    def measure(self, kind: Kind, edit: Edit, strength: float) -> Candidate:
        """Run the held-out examples and text under an edit, with no shortcut that could change a result."""
        held = self.held_out
        errors, right, text = (with_edit(self.model, edit, part) for part in (held.errors, held.right, held.text))
        return Candidate(edit, _trial(kind, edit, strength, errors, right, perplexity_rise(held.text, text)))

    @torch.no_grad()
    def _gated(self, kind: Kind, learner: Learner) -> Candidate:
        held = self.held_out
        gate = fit_gate(self.train, with_edit(self.model, learner.edit(), self.train.right, exact=False), self.seed)
        options = []
        for strength in _GATED_STRENGTHS:
            edit = learner.edit(strength)
            opened = self._quickly(edit)
            for threshold in _THRESHOLDS:
                gated = replace(edit, gate=shifted(gate, threshold))
                errors, right = (_behind(gated, *both) for both in zip((held.errors, held.right), opened, strict=True))
                options.append(Candidate(gated, _trial(kind, gated, strength, errors, right, 0.0)))
        return self._confirmed(kind, options)

    @torch.no_grad()
    def _ungated(self, kind: Kind, learner: Learner) -> Candidate:
        edits = {strength: learner.edit(strength) for strength in _UNGATED_STRENGTHS}
        options = []
        for strength, edit in edits.items():
            rise = perplexity_rise(self.held_out.text, with_edit(self.model, edit, self.held_out.text))
            options.append(Candidate(edit, _trial(kind, edit, strength, *self._quickly(edit), rise)))
            if options[-1].trial.fault(self.limits) is None:
                break
        best = max(options, key=lambda option: self.rank(option.trial))
        return self.measure(kind, best.edit, best.trial.strength)

    def _quickly(self, edit: Edit) -> tuple[list[Scores], list[Scores]]:
        held = self.held_out
        return (
            with_edit(self.model, edit, held.errors, exact=False),
            with_edit(self.model, edit, held.right, exact=False),
        )

    def _confirmed(self, kind: Kind, options: list[Candidate]) -> Candidate:
        """Measure the best estimate. If it then does too much harm, try a stricter gate, up to three times in all."""
        measured: list[Candidate] = []
        while options and len(measured) < 3 and not any(self.rank(one.trial)[0] for one in measured):
            best = max(options, key=lambda option: self.rank(option.trial))
            measured.append(self.measure(kind, best.edit, best.trial.strength))
            options = [one for one in options if self.rank(one.trial)[0] and _bias(one.edit) < _bias(best.edit)]
        return max(measured, key=lambda option: self.rank(option.trial))


def perplexity_rise(text: Sequence[Baseline], edited: Sequence[Scores]) -> float:
    """Compute perplexity under an edit, divided by that without it, less 1."""
    extra = sum(float(scores.loss - one.scores.loss) for one, scores in zip(text, edited, strict=True))
    return math.expm1(min(extra / sum(len(one.final) for one in text), 50))


def share(count: int, of: int) -> Share:
    """Give a count its share and Wilson's interval."""
    low, high = binomtest(count, of).proportion_ci(method="wilson")
    return Share(count=count, of=of, share=Estimate(value=round(count / of, 4), low=round(low, 4), high=round(high, 4)))


def _behind(edit: Edit, baselines: Sequence[Baseline], opened: Sequence[Scores]) -> list[Scores]:
    """Estimate scores behind a gate from those with it open, position by position."""
    assert edit.gate is not None
    mixed = []
    for one, scores in zip(baselines, opened, strict=True):
        opens, shut = edit.gate.opens(one.answer_states), one.scores
        mixed.append(Scores(scores.log_odds.where(opens, shut.log_odds), scores.greedy.where(opens, shut.greedy)))
    return mixed


def _bias(edit: Edit) -> float:
    return float(edit.gate.probe[-1]) if edit.gate else math.inf


def _trial(
    kind: Kind, edit: Edit, strength: float, errors: Sequence[Scores], right: Sequence[Scores], perplexity: float
) -> Trial:
    return Trial(
        kind=kind,
        layers=edit.layers,
        gate_layer=edit.gate.layer if edit.gate else None,
        strength=strength,
        mended=share(sum(one.right for one in errors), len(errors)),
        broken=share(sum(not one.right for one in right), len(right)),
        perplexity=round(perplexity, 5),
    )
