"""Move a head a little, from a few labels: a logistic regression whose prior is the head itself."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from citetrace.check.classifiers import Linear, as_columns
from citetrace.check.heads import Calibration
from citetrace.check.training.dataset import Dataset
from citetrace.stats import Values

# How far the log-odds may be expected to move, as standard deviations. How common faults are may differ widely.
_INTERCEPT, _SLOPE, _QUESTION = 2.0, 0.3, 1.0
# The same for each family of signals together. The entailment model's own states are too many for so few labels.
_FAMILIES = {("probe_state",): 0.3, ("verifier", "entailment", "gain", "overlap", "company", "numbers"): 0.3}
_FLATTEST = 0.1  # of the old slope, so that no labels can reverse the ranking
_LEAST_DEVIATION = 0.05


def recalibrated(old: Calibration, scores: Values, data: Dataset) -> Calibration:
    """Fit the slope and intercept of the risks, near the old ones."""
    log_odds = old.slope * scores + old.intercept
    centre = np.average(log_odds, weights=data.weights)
    columns = np.stack([np.full(len(data), _INTERCEPT), _SLOPE * (log_odds - centre)], axis=1)
    shift, tilt = _most_probable(columns, log_odds, data, [(None, None), ((_FLATTEST - 1) / _SLOPE, None)]) * (
        _INTERCEPT,
        _SLOPE,
    )
    return Calibration(slope=old.slope * (1 + tilt), intercept=old.intercept + shift + tilt * (old.intercept - centre))


def reranked(old: Linear, calibration: Calibration, data: Dataset) -> Linear:
    """Add to a classifier's weights what explains the errors of its calibrated risks."""
    blocks, scales = dict[str, Values](), list[float]()
    for family, spread in _FAMILIES.items():
        own = {n: as_columns(data.signals[n], log_odds=n in old.log_odds) for n in family if n in data.signals}
        width = sum(block.shape[1] for block in own.values())
        scales += [spread / np.sqrt(width)] * width if own else []
        blocks |= own
    raw = np.hstack(list(blocks.values()))
    mean, deviation = np.average(raw, axis=0, weights=data.weights), raw.std(axis=0)
    # A column that hardly varies among a few cases may do so in others, so its weight must not grow without bound.
    scale = np.array(scales) / np.maximum(deviation, _LEAST_DEVIATION)
    log_odds = calibration.slope * old.score(data.signals) + calibration.intercept
    # An answer's faults come together. An intercept for each question keeps its topic from being learned as a fault.
    questions = _QUESTION * (data.groups[:, None] == np.unique(data.groups))
    fitted = _most_probable(np.hstack([(raw - mean) * scale, questions]), log_odds, data)
    added = fitted[: len(scale)] * scale / calibration.slope
    parts = np.split(added, np.cumsum([block.shape[1] for block in blocks.values()])[:-1])
    weights = {
        name: (part + old.weights.get(name, 0)).round(6).tolist() for name, part in zip(blocks, parts, strict=True)
    }
    return Linear(log_odds=old.log_odds, intercept=old.intercept - added @ mean, weights=old.weights | weights)


def _most_probable(columns: Values, offset: Values, data: Dataset, bounds: object = None) -> Values:
    """Minimise sum_i w_i logloss(y_i, offset_i + x_i · b) + |b|² / 2, with b within `bounds`."""
    labels, weights = data.unsupported, data.weights / data.weights.mean()

    def loss(coefficients: Values) -> tuple[float, Values]:
        log_odds = offset + columns @ coefficients
        value = weights @ (np.logaddexp(0, log_odds) - labels * log_odds) + coefficients @ coefficients / 2
        return value, (weights * (expit(log_odds) - labels)) @ columns + coefficients

    return np.asarray(minimize(loss, np.zeros(columns.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds).x)
