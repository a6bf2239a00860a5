"""Explainers that follow the gradient back to the input embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from citetrace.errors import require
from citetrace.model.transformer import embed, next_logits
from citetrace.trace.compare.explainers.subject import Ranking, Subject
from citetrace.trace.interventions import Interventions

_SAMPLES = 16
# The backward pass keeps every activation.
_TOKENS_AT_ONCE = 384


def gradient_times_input(subject: Subject) -> Ranking:
    """For each token, the length of gradient ⊙ embedding.

    Not their dot product: that is the effect of scaling the embedding, which the first norm all but removes.
    """
    lab = subject.lab
    embeddings = embed(lab.model, [lab.case.ids]).requires_grad_()
    with torch.enable_grad():
        (gradient,) = torch.autograd.grad(_lead(lab, embeddings).sum(), embeddings)
    return Ranking(subject.summed((gradient * embeddings.detach())[0].norm(dim=-1).cpu().double().numpy()))


def gradient_shap(subject: Subject) -> Ranking:
    """Lundberg and Lee 2017. The baselines are the prompt with every word resampled."""
    lab = subject.lab
    method = require("captum.attr", "GradientSHAP", extra="compare").GradientShap(partial(_lead, lab))
    embeddings = embed(lab.model, [lab.case.ids])
    baselines = embed(lab.model, [lab.without(subject.words, draw) for draw in lab.draws])
    at_once = max(1, _TOKENS_AT_ONCE // len(lab.case.ids))
    rounds = [min(at_once, _SAMPLES - done) for done in range(0, _SAMPLES, at_once)]
    with seeded(lab.seed):
        parts = [method.attribute(embeddings, baselines, n_samples=count).detach() * count for count in rounds]
    return Ranking(subject.summed((torch.cat(parts).sum((0, 2)) / _SAMPLES).cpu().double().numpy()))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Captum draws from the global generators, which are left as they were."""
    state = np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)


def _lead(lab: Interventions, embeddings: Tensor) -> Tensor:
    return -lab.case.contest.margin(next_logits(lab.model, embeddings))
