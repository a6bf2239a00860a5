"""Distributional Semantics Strength, the paper's equation 1, from the two pathways' strengths."""

from dataclasses import dataclass

import numpy as np

from citetrace.stats import Values
from citetrace.trace.interventions import tau


@dataclass(frozen=True)
class Strength:
    """The pull toward the wrong answer (H), its noise, and DSS. All are [layers]."""

    harm: Values
    harm_tau: Values
    dss: Values  # NaN where the pathways are too weak to compare


def strength(contextual: Values, associative: Values) -> Strength:
    """Compute DSS = G / (G + H), with G = max(contextual, 0) and H = max(-associative, 0) + max(-contextual, 0).

    Both arguments: [layers, draws]. The signs are those of the means, so that noise cannot add up to a pathway.
    """
    helps, misleads = contextual.mean(-1, keepdims=True) > 0, associative.mean(-1, keepdims=True) < 0
    good = contextual * helps
    harm = -associative * misleads - contextual * ~helps
    total = good + harm
    dss = good.mean(-1) / np.where(total.mean(-1) < tau(total), np.nan, total.mean(-1))
    return Strength(harm.mean(-1), tau(harm), dss)
