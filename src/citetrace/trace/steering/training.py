"""Learn an edit by gradient: raise the errors' right answers, and keep right answers and ordinary text as they are.

Only the answers' own positions are run, after the unedited model's keys and values. So a step costs about the same
for a prompt of any length. Trials are then measured without this shortcut.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from citetrace.model.edits import Edit
from citetrace.model.runs import Run
from citetrace.model.transformer import Transformer
from citetrace.trace.steering.baselines import Baseline, score
from citetrace.trace.steering.report import KINDS, Kind

_BATCH = 12  # errors in a step, and as many right answers and tokens of text
_LEVERAGE_BATCHES = 4
_KEEP_RIGHT = 2.0
_KEEP_TEXT = 30.0
# A right answer is drawn in proportion to its last loss, within these, so that those at risk come up often.
_LEAST_CHANCE, _MOST_CHANCE = 0.15, 2.0
# Adam's step at one layer: for a direction, as a share of the state's norm; for the others, in their own units.
_STEPS: dict[Kind, float] = {"direction": 0.04, "heads": 0.14, "blocking": 0.14}
_UNBLOCKED = -3.0  # the probes' score at the start, which takes the same 5% from every token


@dataclass(frozen=True)
class Lessons:
    """What an edit is learnt from, or measured on."""

    errors: Sequence[Baseline]
    right: Sequence[Baseline]
    text: Sequence[Baseline]


class Batches:
    """Draws examples for a step, and scores their answers."""

    def __init__(self, model: Transformer, lessons: Lessons, chance: random.Random) -> None:
        self._model, self._lessons, self._random = model, lessons, chance
        self._chances = dict.fromkeys(lessons.right, 1.0)

    def errors(self) -> list[Baseline]:
        """Draw some errors."""
        return self._random.sample(self._lessons.errors, min(_BATCH, len(self._lessons.errors)))

    def right(self) -> list[Baseline]:
        """Draw some right answers, above all those at risk."""
        right = self._lessons.right
        return self._random.choices(right, list(self._chances.values()), k=_BATCH) if right else []

    def loss(self, errors: list[Baseline], right: list[Baseline], finals: Sequence[Tensor], keep: float) -> Tensor:
        """Compute the answers' loss from their runs' final states. The right answers count `keep` times as much."""
        answers = [final[-len(one.final) :] for one, final in zip(errors + right, finals, strict=True)]
        scores = score(self._model, [one.target for one in errors + right], answers)
        loss = torch.stack([one.loss for one in scores[: len(errors)]]).mean()
        for one, edited in zip(right, scores[len(errors) :], strict=True):
            self._chances[one] = _LEAST_CHANCE + min(float(edited.loss.detach()), _MOST_CHANCE)
            loss = loss + keep * edited.loss / len(right)
        return loss


class Learner:
    """An edit of some kinds as it is learnt. Its parameters are in units that suit each layer."""

    def __init__(
        self, model: Transformer, lessons: Lessons, kinds: Sequence[Kind], layers: Sequence[int], seed: int
    ) -> None:
        self.kinds = list(kinds)
        self._model, self._lessons = model, lessons
        self._random = random.Random(seed)
        self._batches = Batches(model, lessons, self._random)
        some = self._batches.errors()
        self._units = {(kind, n): unit for kind in kinds for n, unit in _units(model, some, kind, layers).items()}
        self.parameters = {site: torch.zeros_like(unit, requires_grad=True) for site, unit in self._units.items()}

    def edit(self, strength: float = 1.0) -> Edit:
        """Make the edit, at a share of what was learnt."""
        parts: dict[Kind, dict[int, Tensor]] = {kind: {} for kind in KINDS}
        for (kind, layer), learnt in self.parameters.items():
            parts[kind][layer] = strength * self._units[kind, layer] * learnt
        blocking = {n: torch.cat([t[:, :-1], t[:, -1:] + _UNBLOCKED], dim=1) for n, t in parts["blocking"].items()}
        return Edit(parts["direction"], parts["heads"], blocking)

    def train(self, steps: int, *, spare_text: bool) -> None:
        """Take more steps. An edit that will act on every token must also `spare_text`."""
        # The steps of many parameters add up, so each must be smaller.
        rates = [_STEPS[kind] / len(self.parameters) ** 0.5 for kind, _ in self.parameters]
        descend(
            lambda: self.loss(spare_text=spare_text), list(zip(self.parameters.values(), rates, strict=True)), steps
        )

    def loss(self, *, spare_text: bool) -> Tensor:
        """Draw a batch, and compute its loss."""
        model, edit = self._model, self.edit()
        errors, right = self._batches.errors(), self._batches.right()
        answered = errors + right
        runs = [one.run(edit, one.target.start) for one in answered]
        if spare_text:
            passage = self._random.choice(self._lessons.text)
            places = self._random.choices(range(len(passage.final)), k=_BATCH)
            runs += [passage.run(edit, at, at + 1) for at in places]
        with model.edited(edit):
            finals = [output.final for output in model.differentiable(runs)]
        loss = self._batches.loss(errors, right, finals[: len(answered)], _KEEP_RIGHT)
        if spare_text:
            loss = loss + _KEEP_TEXT * divergence(model, passage.final[places], torch.cat(finals[len(answered) :]))
        return loss


def descend(
    loss: Callable[[], Tensor], rates: Sequence[tuple[Tensor, float]], steps: int, longest_gradient: float | None = None
) -> None:
    """Run Adam on parameters, each with its own step, which falls to nothing over the second half."""
    parameters = [parameter for parameter, _ in rates]
    optimiser = torch.optim.Adam([{"params": [parameter], "lr": rate} for parameter, rate in rates])
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(1, 2 * (1 - step / steps)))
    with torch.enable_grad():
        for _ in range(steps):
            optimiser.zero_grad()
            torch.autograd.backward(loss(), inputs=parameters)
            if longest_gradient is not None:
                torch.nn.utils.clip_grad_norm_(parameters, longest_gradient)
            optimiser.step()
            schedule.step()


def divergence(model: Transformer, before: Tensor, after: Tensor) -> Tensor:
    """Compute the mean KL divergence of the next tokens, from final states without and with an edit."""
    before, after = (model.logits(final).log_softmax(-1) for final in (before, after))
    return (before.exp() * (before - after)).sum(-1).mean()


def leverage(model: Transformer, errors: Sequence[Baseline]) -> list[float]:
    """Estimate for each layer what a direction that is learnt from some errors does for others, to first order.

    With the mean gradients a and b of two halves, it is a . b / sqrt(|a| |b|) times a tenth of the state's norm: nats
    for an edit of that size. One gradient's norm would also count what helps only the errors that it came from.
    """
    ordered = sorted(errors, key=lambda one: one.target.group)
    first, second = (
        _gradient(model, half or errors) for half in (ordered[: len(errors) // 2], ordered[len(errors) // 2 :])
    )
    shared = (first * second).sum(-1) / (first.norm(dim=-1) * second.norm(dim=-1)).sqrt().clamp(min=1e-12)
    return [round(value, 3) for value in (shared * model.hidden_size**0.5 / 10).tolist()]


def _gradient(model: Transformer, errors: Sequence[Baseline]) -> Tensor:
    """Compute the gradient of the errors' loss for a direction at each layer, [layers, hidden]."""
    learner = Learner(model, Lessons(errors, [], []), ["direction"], range(model.layers), seed=0)
    batches, parameters = min(_LEVERAGE_BATCHES, -(-len(errors) // _BATCH)), list(learner.parameters.values())
    with torch.enable_grad():
        found = [torch.stack(torch.autograd.grad(learner.loss(spare_text=False), parameters)) for _ in range(batches)]
    return torch.stack(found).mean(0)


def answer_states(model: Transformer, baselines: Sequence[Baseline]) -> Tensor:
    """Record the states from which the answers begin, [layers, baselines, hidden]."""
    starts = [(one, one.target.start) for one in baselines]
    runs = [Run(one.target.ids[at : at + 1], one.past, at, states_at=[at]) for one, at in starts]
    return torch.cat([output.states.after for output in model.run(runs)], dim=1)


def feature_sizes(model: Transformer, baselines: Sequence[Baseline]) -> Tensor:
    """Measure the usual size of one feature of the states from which the answers begin, [layers]."""
    sizes: Tensor = answer_states(model, baselines).norm(dim=-1).median(1).values / model.hidden_size**0.5
    return sizes


def _units(model: Transformer, errors: Sequence[Baseline], kind: Kind, layers: Sequence[int]) -> dict[int, Tensor]:
    if kind == "direction":
        per_feature = feature_sizes(model, errors)
        return {layer: per_feature[layer].expand(model.hidden_size) for layer in layers}
    if kind == "heads":
        return {layer: torch.ones(model.heads, device=model.device) for layer in layers}
    units = {}
    for layer in layers:
        values = torch.cat([one.past.values[layer] for one in errors], dim=1).float()  # [key heads, tokens, size]
        weights = 1 / values.std(dim=(1, 2))[:, None].clamp(min=1e-6).expand(-1, values.shape[-1])
        units[layer] = torch.nn.functional.pad(weights, (0, 1), value=2.0)
    return units
