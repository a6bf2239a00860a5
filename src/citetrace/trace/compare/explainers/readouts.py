"""Explainers that read the model's insides on the prompt as it stands."""

import numpy as np
import torch
from scipy.special import logsumexp

from citetrace.model.runs import Patch, Run, Watch
from citetrace.trace.compare.explainers.subject import Ranking, Subject
from citetrace.trace.interventions import Values
from citetrace.trace.stages.drift import Patchscope

_ABLATED = 10


def attention(subject: Subject) -> Ranking:
    """The answer's row, over all heads and layers. The first token is the sink, and does not count."""
    lab = subject.lab
    over_heads = Watch([lab.case.last], lambda rows, _: rows.mean(0, keepdim=True))
    (output,) = lab.prompt.run([Run(lab.case.ids, watches=[over_heads])])
    rows = output.watched[0][:, 0, 0].cpu().double().numpy()  # [layers, keys]
    rows[:, 0] = 0
    scores = subject.summed(rows.mean(0))
    return Ranking(scores, layer=int(rows[:, max(scores, key=scores.__getitem__).positions].sum(1).argmax()))


def token_evolution(subject: Subject) -> Ranking:
    """The words over which the logit lens swings most to the answer, and the layer where the last state does."""
    own = [position for word in subject.words for position in word.positions]
    positions = sorted({*own, *(max(0, position - 1) for position in own), subject.lab.case.last})
    leads = lens_leads(subject, positions)
    swings = np.zeros(len(subject.lab.case.ids))
    swings[positions[1:]] = np.diff(leads.mean(0))
    return Ranking(subject.summed(swings), layer=_steepest(leads[:, -1]))


def lens_leads(subject: Subject, positions: list[int]) -> Values:
    """[layers, positions]: the answer's lead, with each layer normalised on its own."""
    lab = subject.lab
    (output,) = lab.prompt.run([Run(lab.case.ids, states_at=positions)])
    margins = [lab.case.contest.margin(lab.model.lens(states)) for states in output.states.after]
    return -torch.stack(margins).cpu().double().numpy()


def patchscopes(subject: Subject) -> Ranking:
    """Stage 2 alone: the words whose states decode to the answer more than to its rival."""
    lab, contest = subject.lab, subject.lab.case.contest
    ends = [word.mentions[-1].tokens[-1] for word in subject.words]
    (output,) = lab.prompt.run([Run(lab.case.ids, states_at=ends)])
    scope = Patchscope(lab.model)
    both = scope.log_probabilities(scope.read(output.states.after), contest.wrong.tokens + contest.right.tokens)
    answer, rival = (logsumexp(side, axis=-1) for side in np.split(both, [len(contest.wrong.tokens)], axis=-1))
    leads = answer - rival  # [layers, words]
    scores = dict(zip(subject.words, leads.mean(0).tolist(), strict=True))
    return Ranking(scores, layer=_steepest(leads[:, leads.mean(0).argmax()]))


def _steepest(by_layer: Values) -> int:
    return int(np.diff(by_layer, prepend=by_layer[0]).argmax())


def autoencoder_features(subject: Subject) -> Ranking:
    """A word scores what its features add to the answer's lead: by gradient, and by ablation for the ten largest."""
    lab, coder = subject.lab, subject.autoencoder()
    # The first token's state is the attention sink's, on which no autoencoder is trained.
    positions = [position for word in subject.words for position in word.positions if position]
    run = lab.prompt.shorten(Run(lab.case.ids, states_at=positions))
    found, gradients = lab.model.gradients(run, lab.case.contest.margin)
    states, gradient = found.after[coder.layer].cpu(), gradients["residual"][coder.layer].cpu()
    strengths, features = coder.encode(states)
    parts = strengths[..., None] * coder.decoder[features]  # [positions, active, hidden]
    effects = -(parts * gradient[:, None]).sum(-1).double().numpy()

    rows, columns = np.unravel_index(np.argsort(-effects, axis=None, kind="stable")[:_ABLATED], effects.shape)
    patches = [Patch(coder.layer, positions[r], states[r] - parts[r, c]) for r, c in zip(rows, columns, strict=True)]
    effects[rows, columns] = lab.score(Run(lab.case.ids, patches=[patch]) for patch in patches).margin - lab.margin
    by_token = np.zeros(len(lab.case.ids))
    by_token[positions] = effects.sum(1)
    unexplained = coder.residue(states).square().sum() / (states - coder.centre).square().sum()
    return Ranking(subject.summed(by_token), unexplained_variance=float(unexplained))
