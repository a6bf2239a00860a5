"""Explain by a sparse autoencoder's features."""

import numpy as np

from citetrace.model.runs import Patch, Run
from citetrace.study.explainers.subject import Ranking, Subject

_ABLATED = 10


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
