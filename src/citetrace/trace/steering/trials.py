"""Learn each kind of edit, gated and not, and measure it on held-out examples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch

from citetrace.model.edits import Edit, Gate
from citetrace.model.transformer import Transformer
from citetrace.stats import wilson
from citetrace.trace.steering.adapters import learn_adapter, weakened
from citetrace.trace.steering.baselines import Baseline, Scores, with_edit
from citetrace.trace.steering.gating import fit_gate, shifted
from citetrace.trace.steering.report import KINDS, HarmLimits, Kind, Share, Trial
from citetrace.trace.steering.training import Learner, Lessons

_GATED_STRENGTHS = (0.75, 1.0, 1.3, 1.7)
_THRESHOLDS = (2.0, 1.5, 1.0, 0.5, 0.0, -0.5, -1.0, -1.5, -2.0, -3.0)
_MOST_MEASURED = 3
_ADAPTER_STRENGTHS = (1.0, 0.85, 0.7, 0.6, 0.5, 0.4)
_ADAPTER_THRESHOLDS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)
_UNGATED_STRENGTHS = (1.0, 0.5, 0.25)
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

    def candidates(self, kinds: Sequence[Kind], layers: Sequence[int], ceiling: int | None) -> Iterator[Candidate]:
        """Yield as many as `count_trials` says. An adapter stays under the ceiling, if any of the layers does."""
        if fixed := [kind for kind in kinds if kind != "adapter"]:
            yield from self._fixed(fixed, layers)
        if "adapter" in kinds:
            lower = [layer for layer in layers if ceiling is None or layer <= ceiling] or layers
            yield self._adapted(learn_adapter(self.model, self.train, lower, 2 * self.steps, self.seed))

    def _fixed(self, kinds: Sequence[Kind], layers: Sequence[int]) -> Iterator[Candidate]:
        """Yield each kind's best edit behind a gate and its best that always acts; then those of all together."""
        gate = fit_gate(self.model, self.train, layers, self.seed)
        learnt: dict[tuple[Kind, int], torch.Tensor] = {}
        for some in [[kind] for kind in kinds] + [list(kinds)] * (len(kinds) > 1):
            learner = Learner(self.model, self.train, some, layers, self.seed)
            for site in learner.parameters.keys() & learnt.keys():  # together, they start from the mean of their own
                learner.parameters[site].data.copy_(learnt[site] / len(some))
            learner.train(self.steps * min(len(some), 2), spare_text=False)
            learnt |= {site: parameter.detach().clone() for site, parameter in learner.parameters.items()}
            yield self._gated(learner, gate)
            learner.train(math.ceil(self.steps * _UNGATED_STEPS), spare_text=True)
            yield self._ungated(learner)

    def rank(self, trial: Trial) -> tuple[bool, int]:
        """Order trials: those within the limits first, then by the answers that they gain."""
        return trial.fault(self.limits) is None, trial.mended.count - trial.broken.count

    def measure(self, edit: Edit, strength: float) -> Candidate:
        """Run the held-out examples and text under an edit, with no shortcut that could change a result."""
        held = self.held_out
        errors, right, text = (with_edit(self.model, edit, part) for part in (held.errors, held.right, held.text))
        return Candidate(edit, _trial(edit, strength, errors, right, perplexity_rise(held.text, text)))

    @torch.no_grad()
    def _gated(self, learner: Learner, gate: Gate) -> Candidate:
        """Estimate each strength and threshold, and measure the best. If it does too much harm, try a stricter one."""
        parts, options = (self.held_out.errors, self.held_out.right), []
        for strength in _GATED_STRENGTHS:
            edit = learner.edit(strength)
            opened = [with_edit(self.model, edit, part, exact=False) for part in parts]
            for threshold in _THRESHOLDS:
                gated = replace(edit, gate=shifted(gate, threshold))
                errors, right = (behind_gate(gated, *both) for both in zip(parts, opened, strict=True))
                options.append(Candidate(gated, _trial(gated, strength, errors, right, 0.0)))
        measured: list[Candidate] = []
        while options and len(measured) < _MOST_MEASURED and not any(self.rank(one.trial)[0] for one in measured):
            top = max(self.rank(option.trial) for option in options)
            tied = [option for option in options if self.rank(option.trial) == top]
            best = tied[len(tied) // 2]  # which leaves a margin on both sides
            measured.append(self.measure(best.edit, best.trial.strength))
            options = [one for one in options if self.rank(one.trial)[0] and _bias(one.edit) < _bias(best.edit)]
        return max(measured, key=lambda option: self.rank(option.trial))

    @torch.no_grad()
    def _ungated(self, learner: Learner) -> Candidate:
        """Measure the greatest strength that keeps perplexity within its limit, or else the least."""
        for strength in _UNGATED_STRENGTHS:
            if self._spares_text(learner.edit(strength)):
                break
        return self.measure(learner.edit(strength), strength)

    def _adapted(self, learnt: Edit) -> Candidate:
        """Measure each strength at the lowest threshold that spares ordinary text, until one is within the limits."""
        assert learnt.gate is not None
        measured = []
        for strength in _ADAPTER_STRENGTHS:
            edits = [replace(weakened(learnt, strength), gate=shifted(learnt.gate, at)) for at in _ADAPTER_THRESHOLDS]
            measured.append(self.measure(next(filter(self._spares_text, edits), edits[-1]), strength))
            if self.rank(measured[-1].trial)[0]:
                break
        return max(measured, key=lambda option: self.rank(option.trial))

    def _spares_text(self, edit: Edit) -> bool:
        text = self.held_out.text
        return perplexity_rise(text, with_edit(self.model, edit, text)) <= self.limits.perplexity


def count_trials(kinds: Sequence[Kind]) -> int:
    """Count the trials of a search: one of an adapter, and two of each other kind and of those together."""
    fixed = sum(kind != "adapter" for kind in kinds)
    return 2 * (fixed + (fixed > 1)) + ("adapter" in kinds)


def perplexity_rise(text: Sequence[Baseline], edited: Sequence[Scores]) -> float:
    """Compute perplexity under an edit, divided by that without it, less 1."""
    extra = sum(float(scores.loss - one.scores.loss) for one, scores in zip(text, edited, strict=True))
    return math.expm1(min(extra / sum(len(one.final) for one in text), 50))


def share(count: int, of: int) -> Share:
    """Give a count its share and Wilson's interval."""
    return Share(count=count, of=of, share=wilson(count / of, of))


def behind_gate(edit: Edit, baselines: Sequence[Baseline], opened: Sequence[Scores]) -> list[Scores]:
    """Estimate scores behind a gate from those with it open, position by position."""
    assert edit.gate is not None
    mixed = []
    for one, scores in zip(baselines, opened, strict=True):
        opens, shut = edit.gate.opens(one.answer_states), one.scores
        mixed.append(Scores(scores.log_odds.where(opens, shut.log_odds), scores.greedy.where(opens, shut.greedy)))
    return mixed


def _bias(edit: Edit) -> float:
    return float(edit.gate.probe[-1]) if edit.gate else math.inf


def _trial(edit: Edit, strength: float, errors: Sequence[Scores], right: Sequence[Scores], perplexity: float) -> Trial:
    parts = (edit.directions, edit.heads, edit.blocking, edit.adapters)
    return Trial(
        kinds=[kind for kind, part in zip(KINDS, parts, strict=True) if part],
        layers=edit.layers,
        gate_layer=edit.gate.layer if edit.gate else None,
        strength=strength,
        mended=share(sum(one.right for one in errors), len(errors)),
        broken=share(sum(not one.right for one in right), len(right)),
        perplexity=round(perplexity, 5),
    )
