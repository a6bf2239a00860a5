"""Explainers that follow the gradient back to the input embeddings."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from citetrace.errors import require
from citetrace.model.transformer import embed, next_logits
from citetrace.trace.compare.explainers import Ranking
from citetrace.trace.interventions import Interventions

_SAMPLES = 16
# The backward pass keeps every activation.
_TOKENS_AT_ONCE = 384


def gradient_times_input(runner: Interventions) -> Ranking:
    """Score each token by the norm of gradient ⊙ embedding.

    Not their dot product: that is the effect of scaling the embedding, which the first norm all but removes.
    """
    embeddings = embed(runner.model, [runner.case.ids]).requires_grad_()
    with torch.enable_grad():
        (gradient,) = torch.autograd.grad(_lead(runner, embeddings).sum(), embeddings)
    return Ranking(runner.case.sum_by_word((gradient * embeddings.detach())[0].norm(dim=-1).cpu().double().numpy()))


def gradient_shap(runner: Interventions) -> Ranking:
    """Run GradientSHAP (Lundberg and Lee 2017), with every word resampled in the baselines."""
    method = require("captum.attr", "GradientSHAP", extra="compare").GradientShap(partial(_lead, runner))
    embeddings = embed(runner.model, [runner.case.ids])
    baselines = embed(runner.model, [runner.without(runner.case.concepts, draw) for draw in runner.draws])
    at_once = max(1, _TOKENS_AT_ONCE // len(runner.case.ids))
    rounds = [min(at_once, _SAMPLES - done) for done in range(0, _SAMPLES, at_once)]
    with seeded(runner.seed):
        parts = [method.attribute(embeddings, baselines, n_samples=count).detach() * count for count in rounds]
    return Ranking(runner.case.sum_by_word((torch.cat(parts).sum((0, 2)) / _SAMPLES).cpu().double().numpy()))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, which Captum draws from, and restore them afterwards."""
    state = np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            np.random.set_state(state)


def _lead(runner: Interventions, embeddings: Tensor) -> Tensor:
    return -runner.case.answers.margin(next_logits(runner.model, embeddings))
