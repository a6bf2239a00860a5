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


def platt(
    scores: Values, unsupported: Flags, prevalence: float | None = None, weights: Values | None = None
) -> Calibration:
    """Fit Platt scaling. Planted faults are as common as we make them, so for those give a `prevalence` to expect."""
    spread = scores.std() or 1.0
    fitted = LogisticRegression().fit(scores[:, None] / spread, unsupported, weights)
    shift = 0.0 if prevalence is None else logit(prevalence) - logit(np.average(unsupported, weights=weights))
    return Calibration(slope=fitted.coef_.item() / spread, intercept=fitted.intercept_.item() + shift)


def quantile_levels(good_cases: int) -> Values:
    """Give the evenly spaced levels at which a head keeps the risks of good cases."""
    return np.linspace(0, 1, min(_QUANTILES, max(2, good_cases)))


def weighted_quantiles(values: Values, weights: Values, levels: Values) -> Values:
    """Interpolate between the middles of the values' weights. With equal weights this is `np.quantile`."""
    order = np.argsort(values)
    middles = weights[order].cumsum() - weights[order] / 2
    return np.asarray(np.interp(middles[0] + levels * (middles[-1] - middles[0]), middles, values[order]))


def _towards(
    prior: Calibration, fitted: Calibration, scores: Values, unsupported: Flags, weights: Values
) -> Calibration:
    """Shrink the slope to the prior's: a few labels tell how common faults are, but hardly how steep the curve is."""
    trust = (scarce := min(unsupported.sum(), (~unsupported).sum())) / (scarce + _PRIOR_CASES)
    slope = trust * max(fitted.slope, 0) + (1 - trust) * prior.slope
    reach = np.abs(slope * scores).max() + 20
    intercept = brentq(lambda shift: weights @ (expit(slope * scores + shift) - unsupported), -reach, reach)
    return Calibration(slope=slope, intercept=intercept)


def calibrate(
    classifier: Classifier,
    held_out: Values,
    unsupported: Flags,
    weights: Values,
    contradiction: Values | None = None,
    prevalence: float | None = None,
    prior: Calibration | None = None,
    capped_by: Match | None = None,
    ceilings: Values | float = 1.0,
) -> FlaggingHead:
    """Make a head from held-out scores. The probability of a `contradiction` is a part of each risk."""
    calibration = platt(held_out, unsupported, prevalence, weights)
    if prior:
        calibration = _towards(prior, calibration, held_out, unsupported, weights)
    risks = np.minimum(calibration.probability(held_out), ceilings)
    risks = risks if contradiction is None else either(risks, contradiction)
    good = risks[~unsupported]
    quantiles = weighted_quantiles(good, weights[~unsupported], quantile_levels(len(good)))
    return FlaggingHead(
        classifier=classifier,
        calibration=calibration,
        good_risks=quantiles.round(4).tolist(),
        good_cases=len(good),
        capped_by=capped_by,
        lowest_bad_risk=round(float(risks[unsupported].min()), 4),
    )
