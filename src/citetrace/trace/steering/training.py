"""Learn an edit by gradient: raise the errors' right answers, and keep right answers and ordinary text as they are.

Only the answers' own positions are run, after the unedited model's keys and values. So a step costs about the same
for a prompt of any length. Trials are then measured without this shortcut.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from citetrace.model.edits import Edit
from citetrace.model.transformer import Transformer
from citetrace.trace.steering.baselines import Baseline, score
from citetrace.trace.steering.report import Kind

_BATCH = 12  # errors in a step, and as many right answers and tokens of text
_KEEP_RIGHT = 2.0
_KEEP_TEXT = 30.0
# A right answer is drawn in proportion to its last loss, within these, so that those at risk come up often.
_LEAST_CHANCE, _MOST_CHANCE = 0.15, 2.0
# Adam's step at one layer: for a direction, as a share of the state's norm; for the others, in their own units.
_STEPS: dict[Kind, float] = {"direction": 0.04, "heads": 0.25, "blocking": 0.15}
_UNBLOCKED = -3.0  # the probes' score at the start, which takes the same 5% from every token


@dataclass(frozen=True)
class Lessons:
    """What an edit is learnt from, or measured on."""

    errors: Sequence[Baseline]
    right: Sequence[Baseline]
    text: Sequence[Baseline]


class Learner:
    """An edit of one kind as it is learnt. Its parameters are in units that suit each layer."""

    def __init__(self, model: Transformer, lessons: Lessons, kind: Kind, layers: Sequence[int], seed: int) -> None:
        self._model, self._lessons, self._kind = model, lessons, kind
        self._random = random.Random(seed)
        self._chances = dict.fromkeys(lessons.right, 1.0)
        self._units = _units(model, lessons.errors[:_BATCH], kind, layers)
        self._parameters = {layer: torch.zeros_like(unit, requires_grad=True) for layer, unit in self._units.items()}
        # Many layers' steps add up, so each must be smaller.
        self._rate = _STEPS[kind] / len(layers) ** 0.5

    def edit(self, strength: float = 1.0) -> Edit:
        """Make the edit, at a share of what was learnt."""
        tensors = {layer: strength * self._units[layer] * learnt for layer, learnt in self._parameters.items()}
        if self._kind == "blocking":
            return Edit(blocking={n: torch.cat([t[:, :-1], t[:, -1:] + _UNBLOCKED], 1) for n, t in tensors.items()})
        return Edit(directions=tensors) if self._kind == "direction" else Edit(heads=tensors)

    def train(self, steps: int, *, spare_text: bool) -> None:
        """Take more steps. An edit that will act on every token must also `spare_text`."""
        parameters = list(self._parameters.values())
        optimiser = torch.optim.Adam(parameters)
        with torch.enable_grad():
            for step in range(steps):
                optimiser.param_groups[0]["lr"] = self._rate * min(1, 2 * (1 - step / steps))
                optimiser.zero_grad()
                self._loss(spare_text).backward(inputs=parameters)  # type: ignore[no-untyped-call]
                optimiser.step()

    def _loss(self, spare_text: bool) -> Tensor:
        model, lessons, edit = self._model, self._lessons, self.edit()
        errors = self._random.sample(lessons.errors, min(_BATCH, len(lessons.errors)))
        right = self._random.choices(lessons.right, list(self._chances.values()), k=_BATCH)
        passage = self._random.choice(lessons.text)
        places = self._random.choices(range(len(passage.final)), k=_BATCH * spare_text)
        answered = errors + right
        runs = [one.run(edit, one.target.start) for one in answered]
        runs += [passage.run(edit, at, at + 1) for at in places]
        with model.edited(edit):
            finals = [output.final for output in model.differentiable(runs)]
        scores = score(model, [one.target for one in answered], finals[: len(answered)])
        loss = torch.stack([one.loss for one in scores[: len(errors)]]).mean()
        for one, edited in zip(right, scores[len(errors) :], strict=True):
            self._chances[one] = _LEAST_CHANCE + min(float(edited.loss.detach()), _MOST_CHANCE)
            loss = loss + _KEEP_RIGHT * edited.loss / len(right)
        if spare_text:
            before = model.logits(passage.final[places]).log_softmax(-1)
            after = model.logits(torch.cat(finals[len(answered) :])).log_softmax(-1)
            loss = loss + _KEEP_TEXT * (before.exp() * (before - after)).sum(-1).mean()
        return loss


def state_norms(model: Transformer, baselines: Sequence[Baseline]) -> Tensor:
    """Measure the typical norm of the state from which an answer is predicted, after each layer: [layers]."""
    runs = [replace(one.run(Edit(), one.target.start), patches=(), states_at=[one.target.start]) for one in baselines]
    return torch.cat([output.states.after for output in model.run(runs)], dim=1).norm(dim=-1).median(1).values


def _units(model: Transformer, errors: Sequence[Baseline], kind: Kind, layers: Sequence[int]) -> dict[int, Tensor]:
    if kind == "direction":
        per_feature = state_norms(model, errors) / model.hidden_size**0.5
        return {layer: per_feature[layer].expand(model.hidden_size) for layer in layers}
    if kind == "heads":
        return {layer: torch.ones(model.heads, device=model.device) for layer in layers}
    units = {}
    for layer in layers:
        values = torch.cat([one.past.values[layer] for one in errors], dim=1).float()  # [key heads, tokens, size]
        weights = 1 / values.std(dim=(1, 2))[:, None].clamp(min=1e-6).expand(-1, values.shape[-1])
        units[layer] = torch.nn.functional.pad(weights, (0, 1), value=2.0)
    return units
