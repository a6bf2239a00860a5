"""Fit the probe that predicts, from a token's state at an early layer, that an error is about to be written."""

import random
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from citetrace.model.edits import Gate, normalised
from citetrace.trace.steering.baselines import Scores
from citetrace.trace.steering.training import Lessons

_INVERSE_PENALTY = 0.03
_PROMPT_TOKENS = 1500
# Beside an error's token. It matters little whether the gate opens for a right answer that the edit only helps.
_WEIGHTS = {"harmed": 1.0, "helped": 0.1, "other": 0.3}


def fit_gate(lessons: Lessons, edited: Sequence[Scores], seed: int) -> Gate:
    """Tell the errors' answers from right ones, ordinary text and the prompts' own tokens.

    `edited` holds the right answers' scores under the edit that the gate is for.
    """
    prompts = [(one, at) for one in (*lessons.errors, *lessons.right) for at in range(one.target.start)]
    prompts = random.Random(seed).sample(prompts, min(_PROMPT_TOKENS, len(prompts)))
    errors = torch.cat([one.answer_states[~one.scores.greedy] for one in lessons.errors])
    # Few errors among many other tokens would leave the gate shut.
    parts = [(errors, max(1.0, len(lessons.right) / len(errors) / 2))]
    for one, scores in zip(lessons.right, edited, strict=True):
        parts.append((one.answer_states, _WEIGHTS["harmed" if scores.loss > one.scores.loss else "helped"]))
    parts += [(one.answer_states, _WEIGHTS["other"]) for one in lessons.text]
    parts += [(one.stream[at, None], _WEIGHTS["other"]) for one, at in prompts]

    states = normalised(torch.cat([states for states, _ in parts])).cpu()
    weights = np.concatenate([np.full(len(states), weight) for states, weight in parts])
    centre, spread = states.mean(0), states.std(0).clamp(min=1e-6)
    probe = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
    probe.fit(((states - centre) / spread).numpy(), np.arange(len(states)) < len(errors), sample_weight=weights)
    slopes = torch.tensor(probe.coef_[0], dtype=torch.float32) / spread
    return Gate(lessons.errors[0].floor, torch.cat([slopes, (float(probe.intercept_[0]) - slopes @ centre)[None]]))


def shifted(gate: Gate, threshold: float) -> Gate:
    """Make a gate open only where its log-odds exceed the threshold."""
    return Gate(gate.layer, torch.cat([gate.probe[:-1], gate.probe[-1:] - threshold]))
