"""Fit the probes that decide, from a token's state at an early layer, whether a fix acts on it."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from citetrace.model.edits import Edit, Gate, normalised
from citetrace.model.transformer import Transformer
from citetrace.trace.steering.baselines import Baseline, with_edit
from citetrace.trace.steering.training import Learner, Lessons

_INVERSE_PENALTY = 0.03
_TOPIC_INVERSE_PENALTY = 0.003
_TOPIC_TOKENS = 8000
_PROMPT_TOKENS = 1000
_CRUDE_STEPS = 12
_CLEAR_GAIN = 0.25  # as a share of the errors' median gain
_LESSER_WEIGHT = 0.3


class _Part(NamedTuple):
    states: Tensor
    opens: bool
    weight: float


def fit_gate(model: Transformer, lessons: Lessons, layers: Sequence[int], seed: int) -> Gate:
    """Tell the errors' answers from right ones, ordinary text and the prompts' own tokens.

    Some right answers are near misses of the same error, and would only confuse the probe. A crude fix, learnt from
    the errors alone, finds them: it clearly helps them, so they count with the errors. Those that it harms count most.
    """
    crude = Learner(model, Lessons(lessons.errors, [], []), ["direction"], layers, seed)
    crude.train(_CRUDE_STEPS, spare_text=False)
    with torch.no_grad():
        of_errors, of_right = (_gains(model, crude.edit(), part) for part in (lessons.errors, lessons.right))
    clear = max(0.0, _CLEAR_GAIN * float(np.median(of_errors)))
    prompts = [(one, at) for one in (*lessons.errors, *lessons.right) for at in range(one.target.start)]
    prompts = random.Random(seed).sample(prompts, min(_PROMPT_TOKENS, len(prompts)))
    parts = [_Part(one.answer_states[~one.scores.greedy], True, 1.0) for one in lessons.errors]
    for one, gain in zip(lessons.right, of_right, strict=True):
        parts.append(_Part(one.answer_states[:1], gain > clear, 1.0 if gain < 0 else _LESSER_WEIGHT))
    parts += [_Part(one.answer_states, False, _LESSER_WEIGHT) for one in lessons.text]
    parts += [_Part(one.stream[at, None], False, _LESSER_WEIGHT) for one, at in prompts]
    return _fitted(parts, lessons.errors[0].floor, _INVERSE_PENALTY)


def fit_topic_gate(lessons: Lessons, seed: int) -> Gate:
    """Tell the examples' tokens, of the prompts too, from those of ordinary text. Both sides count alike."""
    examples = [one.stream[at] for one in (*lessons.errors, *lessons.right) for at in range(len(one.target.ids))]
    states = torch.stack(random.Random(seed).sample(examples, min(_TOPIC_TOKENS, len(examples))))
    text = torch.cat([one.answer_states for one in lessons.text])
    # Few tokens weigh as much as many, or the penalty would leave no log-odds above a threshold.
    parts = [_Part(states, True, _TOPIC_TOKENS / len(states)), _Part(text, False, _TOPIC_TOKENS / len(text))]
    return _fitted(parts, lessons.errors[0].floor, _TOPIC_INVERSE_PENALTY)


def _fitted(parts: Sequence[_Part], layer: int, inverse_penalty: float) -> Gate:
    states, sizes = normalised(torch.cat([part.states for part in parts])).cpu(), [len(part.states) for part in parts]
    opens, weights = np.repeat([part.opens for part in parts], sizes), np.repeat([part.weight for part in parts], sizes)
    # A feature that is nearly constant here must not get a slope so steep that it decides every new prompt.
    centre, spread = states.mean(0), states.std(0)
    spread = spread.clamp(min=float(spread.median()) / 10 + 1e-9)
    probe = LogisticRegression(C=inverse_penalty, max_iter=1000)
    probe.fit(((states - centre) / spread).numpy(), opens, sample_weight=weights)
    slopes = torch.tensor(probe.coef_[0], dtype=torch.float32) / spread
    return Gate(layer, torch.cat([slopes, (float(probe.intercept_[0]) - slopes @ centre)[None]]))


def _gains(model: Transformer, edit: Edit, baselines: Sequence[Baseline]) -> list[float]:
    """Measure the rise in log-odds at each answer's weakest token."""
    pairs = zip(baselines, with_edit(model, edit, baselines, exact=False), strict=True)
    return [float((edited.log_odds - one.scores.log_odds)[one.scores.log_odds.argmin()]) for one, edited in pairs]


def shifted(gate: Gate, threshold: float) -> Gate:
    """Make a gate open only where its log-odds exceed the threshold."""
    return Gate(gate.layer, torch.cat([gate.probe[:-1], gate.probe[-1:] - threshold]))
