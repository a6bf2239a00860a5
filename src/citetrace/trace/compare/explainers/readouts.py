"""Explainers that read the model's internals on the unchanged prompt."""

import numpy as np
import torch
from scipy.special import logsumexp

from citetrace.model.runs import Patch, Run, Watch
from citetrace.stats import Values
from citetrace.trace.compare.explainers import Ranking
from citetrace.trace.compare.explainers.autoencoder import Autoencoder
from citetrace.trace.interventions import Interventions
from citetrace.trace.stages.drift import Patchscope

_ABLATED = 10


def attention(runner: Interventions) -> Ranking:
    """Score words by the last token's attention, averaged over heads and layers, leaving out the attention sink."""
    over_heads = Watch([runner.case.last], lambda rows, _: rows.mean(0, keepdim=True))
    (output,) = runner.prompt.run([Run(runner.case.ids, watches=[over_heads])])
    rows = output.watched[0][:, 0, 0].cpu().double().numpy()  # [layers, keys]
    rows[:, 0] = 0
    scores = runner.case.sum_by_word(rows.mean(0))
    return Ranking(scores, layer=int(rows[:, max(scores, key=scores.__getitem__).positions].sum(1).argmax()))


def token_evolution(runner: Interventions) -> Ranking:
    """Score words by the logit lens's swing to the answer; the layer is where the last state swings most."""
    own = [position for word in runner.case.concepts for position in word.positions]
    positions = sorted({*own, *(max(0, position - 1) for position in own), runner.case.last})
    leads = _lens_leads(runner, positions)
    swings = np.zeros(len(runner.case.ids))
    swings[positions[1:]] = np.diff(leads.mean(0))
    return Ranking(runner.case.sum_by_word(swings), layer=_steepest(leads[:, -1]))


def _lens_leads(runner: Interventions, positions: list[int]) -> Values:
    """Read the answer's lead through the logit lens, normalising each layer on its own: [layers, positions]."""
    margins = [
        runner.case.answers.margin(runner.model.lens(states)) for states in runner.prompt.states(positions).after
    ]
    return -torch.stack(margins).cpu().double().numpy()


def patchscopes(runner: Interventions) -> Ranking:
    """Score words by how much more their states decode to the answer than to its rival (stage 2 alone)."""
    answers = runner.case.answers
    ends = [word.mentions[-1].tokens[-1] for word in runner.case.concepts]
    states = runner.prompt.states(ends).after
    scope = Patchscope(runner.model)
    both = scope.log_probabilities(scope.read(states), answers.wrong.tokens + answers.right.tokens)
    answer, rival = (logsumexp(side, axis=-1) for side in np.split(both, [len(answers.wrong.tokens)], axis=-1))
    leads = answer - rival  # [layers, words]
    scores = dict(zip(runner.case.concepts, leads.mean(0).tolist(), strict=True))
    return Ranking(scores, layer=_steepest(leads[:, leads.mean(0).argmax()]))


def _steepest(by_layer: Values) -> int:
    return int(np.diff(by_layer, prepend=by_layer[0]).argmax())


def autoencoder_features(runner: Interventions, coder: Autoencoder) -> Ranking:
    """Score words by their features' effect on the answer's lead: by gradient, the top ten by ablation."""
    # The first token's state is the attention sink's, on which no autoencoder is trained.
    positions = [position for word in runner.case.concepts for position in word.positions if position]
    found, gradients = runner.prompt.gradients(positions, runner.case.answers)
    states, gradient = found.after[coder.layer].cpu(), gradients["residual"][coder.layer].cpu()
    strengths, features = coder.encode(states)
    parts = strengths[..., None] * coder.decoder[features]  # [positions, active, hidden]
    effects = -(parts * gradient[:, None]).sum(-1).double().numpy()

    rows, columns = np.unravel_index(np.argsort(-effects, axis=None, kind="stable")[:_ABLATED], effects.shape)
    patches = [Patch(coder.layer, positions[r], states[r] - parts[r, c]) for r, c in zip(rows, columns, strict=True)]
    effects[rows, columns] = (
        runner.score(Run(runner.case.ids, patches=[patch]) for patch in patches).margin - runner.margin
    )
    by_token = np.zeros(len(runner.case.ids))
    by_token[positions] = effects.sum(1)
    unexplained = coder.residual(states).square().sum() / (states - coder.centre).square().sum()
    return Ranking(runner.case.sum_by_word(by_token), unexplained_variance=float(unexplained))
