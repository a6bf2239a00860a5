"""Explainers that only change the prompt's words and watch the answer."""

import random
from itertools import compress, cycle

import numpy as np
import torch
from scipy.special import logit, softmax
from torch import Tensor

from citetrace.errors import require
from citetrace.model.runs import Run
from citetrace.stats import Values
from citetrace.trace.compare.explainers import Ranking
from citetrace.trace.compare.explainers.gradients import seeded
from citetrace.trace.interventions import Interventions

_MASKS = 128
_PROBES = 2
_STEPS = 50
_STEPS_BETWEEN_TESTS = 10
_REPLACED = 0.3
_LARGEST_CHANGE = 0.999


def random_words(runner: Interventions) -> Ranking:
    """Score the words at random."""
    rng = random.Random(f"cited {runner.seed} {runner.case.request.prompt}")
    return Ranking({word: rng.random() for word in runner.case.concepts})


def leave_one_out(runner: Interventions) -> Ranking:
    """Score each word by m(x without w) - m(x), the fall in the answer's lead when it is resampled."""
    margins = runner.score_without([[word] for word in runner.case.concepts]).margin.mean(-1)
    return Ranking(dict(zip(runner.case.concepts, (margins - runner.margin).tolist(), strict=True)))


def lime(runner: Interventions) -> Ranking:
    """Run LIME (Ribeiro et al. 2016): fit the answer's lead as a weighted linear function of the words kept."""
    words = runner.case.concepts

    def lead(masks: Tensor) -> Tensor:
        removals = (list(compress(words, mask == 0)) for mask in masks)
        prompts = map(runner.without, removals, cycle(runner.draws))
        return torch.as_tensor(-runner.score(map(Run, prompts)).margin).float()

    method = require("captum.attr", "LIME", extra="compare").Lime(lead)
    with seeded(runner.seed):
        weights = method.attribute(torch.ones(1, len(words)), n_samples=_MASKS, perturbations_per_eval=_MASKS)
    return Ranking(dict(zip(words, weights[0].tolist(), strict=True)))


def reagent(runner: Interventions) -> Ranking:
    """Run ReAGent (Zhao and Shan 2024), with neutral words in place of a masked language model's."""
    rng = np.random.default_rng(abs(runner.seed))
    scores = np.mean([_probe(runner, rng) for _ in range(_PROBES)], axis=0)
    return Ranking(dict(zip(runner.case.concepts, scores.tolist(), strict=True)))


def _probe(runner: Interventions, rng: np.random.Generator) -> Values:
    """Replace some words, and credit them with the fall in the answer's probability, until the best suffice."""
    words = runner.case.concepts
    share = max(1, round(_REPLACED * len(words)))
    logits = np.zeros(len(words))
    for _ in range(_STEPS // _STEPS_BETWEEN_TESTS):
        replaced = np.array([rng.permutation(len(words)) < share for _ in range(_STEPS_BETWEEN_TESTS)])
        prompts = [runner.without(list(compress(words, row)), int(rng.choice(runner.draws))) for row in replaced]
        falls = np.exp(runner.clean.wrong) - np.exp(runner.score(map(Run, prompts)).wrong)
        changes = (falls[:, None] * np.where(replaced, 1, -1)).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)
        logits += logit((changes + 1) / 2).sum(0)
        weakest = [words[index] for index in np.argsort(-logits, kind="stable")[share:]]
        if runner.score_without([weakest], runner.draws[:1]).margin.item() < 0:
            break
    return np.asarray(softmax(logits))
