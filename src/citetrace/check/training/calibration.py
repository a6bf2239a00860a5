"""From a classifier's held-out scores to risks, and to the thresholds that keep a budget of false alarms."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from citetrace.check.classifiers import Classifier
from citetrace.check.heads import Calibration, FlaggingHead, Match, either
from citetrace.stats import Flags, Values

_QUANTILES = 201
_PRIOR_CASES = 30


def platt(scores: Values, unsupported: Flags, prevalence: float | None = None) -> Calibration:
    """Fit Platt scaling. Planted faults are as common as we make them, so for those give a `prevalence` to expect."""
    spread = scores.std() or 1.0
    fitted = LogisticRegression().fit(scores[:, None] / spread, unsupported)
    shift = 0.0 if prevalence is None else logit(prevalence) - logit(unsupported.mean())
    return Calibration(slope=fitted.coef_.item() / spread, intercept=fitted.intercept_.item() + shift)


def _towards(prior: Calibration, fitted: Calibration, scores: Values, unsupported: Flags) -> Calibration:
    """Shrink the slope to the prior's: a few labels tell how common faults are, but hardly how steep the curve is."""
    trust = (scarce := min(unsupported.sum(), (~unsupported).sum())) / (scarce + _PRIOR_CASES)
    slope = trust * max(fitted.slope, 0) + (1 - trust) * prior.slope
    reach = np.abs(slope * scores).max() + 20
    intercept = brentq(lambda shift: expit(slope * scores + shift).mean() - unsupported.mean(), -reach, reach)
    return Calibration(slope=slope, intercept=intercept)


def calibrate(
    classifier: Classifier,
    held_out: Values,
    unsupported: Flags,
    contradiction: Values | None = None,
    prevalence: float | None = None,
    prior: Calibration | None = None,
    capped_by: Match | None = None,
    ceilings: Values | float = 1.0,
) -> FlaggingHead:
    """Make a head from held-out scores. The probability of a `contradiction` is a part of each risk."""
    calibration = platt(held_out, unsupported, prevalence)
    if prior:
        calibration = _towards(prior, calibration, held_out, unsupported)
    risks = np.minimum(calibration.probability(held_out), ceilings)
    risks = risks if contradiction is None else either(risks, contradiction)
    good = risks[~unsupported]
    quantiles = np.quantile(good, np.linspace(0, 1, min(_QUANTILES, max(2, len(good)))))
    return FlaggingHead(
        classifier=classifier,
        calibration=calibration,
        good_risks=quantiles.round(4).tolist(),
        good_cases=len(good),
        capped_by=capped_by,
        lowest_bad_risk=round(float(risks[unsupported].min()), 4),
    )
