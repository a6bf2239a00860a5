"""Explainers that only change the prompt's words and watch the answer."""

import random
from itertools import compress

import numpy as np
import torch
from scipy.special import logit, softmax
from torch import Tensor

from citetrace.errors import require
from citetrace.model.runs import Run
from citetrace.trace.compare.explainers.gradients import seeded
from citetrace.trace.compare.explainers.subject import Ranking, Subject
from citetrace.trace.interventions import Values

_MASKS = 128
_PROBES = 2
_STEPS = 50
_STEPS_BETWEEN_TESTS = 10
_REPLACED = 0.3
_LARGEST_CHANGE = 0.999


def random_words(subject: Subject) -> Ranking:
    chance = random.Random(f"cited {subject.lab.seed} {subject.lab.case.prompt}")
    return Ranking({word: chance.random() for word in subject.words})


def leave_one_out(subject: Subject) -> Ranking:
    lab = subject.lab
    margins = lab.score_without([[word] for word in subject.words]).margin.mean(-1)
    return Ranking(dict(zip(subject.words, (margins - lab.margin).tolist(), strict=True)))


def lime(subject: Subject) -> Ranking:
    """Ribeiro et al. 2016: a weighted linear fit of the answer's lead to which words were kept."""
    lab, words = subject.lab, subject.words

    def lead(masks: Tensor) -> Tensor:
        prompts = (
            lab.without(list(compress(words, mask == 0)), lab.draws[row % len(lab.draws)])
            for row, mask in enumerate(masks)
        )
        return torch.as_tensor(-lab.score(map(Run, prompts)).margin).float()

    method = require("captum.attr", "LIME", extra="compare").Lime(lead)
    with seeded(lab.seed):
        weights = method.attribute(torch.ones(1, len(words)), n_samples=_MASKS, perturbations_per_eval=_MASKS)
    return Ranking(dict(zip(words, weights[0].tolist(), strict=True)))


def reagent(subject: Subject) -> Ranking:
    """Zhao and Shan 2024, with neutral words where they use a masked language model's."""
    chance = np.random.default_rng(abs(subject.lab.seed))
    scores = np.mean([_probe(subject, chance) for _ in range(_PROBES)], axis=0)
    return Ranking(dict(zip(subject.words, scores.tolist(), strict=True)))


def _probe(subject: Subject, chance: np.random.Generator) -> Values:
    """Replace some words, and credit them with the fall in the answer's probability, until the best suffice."""
    lab, words = subject.lab, subject.words
    share = max(1, round(_REPLACED * len(words)))
    logits = np.zeros(len(words))
    for _ in range(_STEPS // _STEPS_BETWEEN_TESTS):
        replaced = np.array([chance.permutation(len(words)) < share for _ in range(_STEPS_BETWEEN_TESTS)])
        prompts = [lab.without(list(compress(words, row)), int(chance.choice(lab.draws))) for row in replaced]
        falls = np.exp(lab.clean.wrong) - np.exp(lab.score(map(Run, prompts)).wrong)
        changes = (falls[:, None] * np.where(replaced, 1, -1)).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)
        logits += logit((changes + 1) / 2).sum(0)
        weakest = [words[index] for index in np.argsort(-logits, kind="stable")[share:]]
        if lab.score_without([weakest], lab.draws[:1]).margin.item() < 0:
            break
    return np.asarray(softmax(logits))
