"""How good a set of risks is, with intervals that respect questions."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from citetrace.results import Estimate
from citetrace.study.dataset import Dataset
from citetrace.study.training import Predictions

Rows = NDArray[np.intp]

_RESAMPLES = 1000
_CALIBRATION_BINS = 10


def auc(positive: NDArray[np.bool_], scores: NDArray[np.float64], strata: Rows | None = None) -> float:
    """The share of (positive, negative) pairs in the right order; with `strata`, of pairs within one."""
    strata = np.zeros(len(scores), dtype=np.intp) if strata is None else strata
    wins = pairs = 0.0
    for stratum in np.unique(strata):
        inside = positive[strata == stratum]
        count = inside.sum()
        wins += rankdata(scores[strata == stratum])[inside].sum() - count * (count + 1) / 2
        pairs += count * (~inside).sum()
    return wins / pairs if pairs else np.nan


def calibration_error(positive: NDArray[np.bool_], risks: NDArray[np.float64]) -> float:
    """The mean gap between risk and observed rate, over ten bins of equal size."""
    bins = np.array_split(np.argsort(risks), _CALIBRATION_BINS)
    return float(sum(abs(risks[rows].sum() - positive[rows].sum()) for rows in bins) / len(risks))


def bootstrap(groups: Rows, statistic: Callable[[Rows], float]) -> Estimate | None:
    """Resamples whole groups. None where the statistic is undefined."""
    value = statistic(np.arange(len(groups)))
    if np.isnan(value):
        return None
    members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(_RESAMPLES, len(members)))
    values = [statistic(np.concatenate([members[group] for group in draw])) for draw in draws]
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return Estimate(value=round(value, 4), low=round(low, 4), high=round(high, 4))


def measure(data: Dataset, predictions: Predictions) -> dict[str, Estimate]:
    bad, risks, flagged = data.unsupported, predictions.risks, predictions.flagged
    missing_words = -data.signals["overlap"][:, 0]
    statistics: dict[str, Callable[[Rows], float]] = {
        "auc": lambda rows: auc(bad[rows], risks[rows]),
        "auc_word_overlap": lambda rows: auc(bad[rows], missing_words[rows]),
        "precision": lambda rows: _rate(bad[rows][flagged[rows]]),
        "recall": lambda rows: _rate(flagged[rows][bad[rows]]),
        "false_alarms": lambda rows: _rate(flagged[rows][~bad[rows]]),
        "calibration_error": lambda rows: calibration_error(bad[rows], risks[rows]),
    }
    if len(set(data.generators)) > 1:
        within = data.generators
        statistics["auc_within_generators"] = lambda rows: auc(bad[rows], risks[rows], within[rows])
        statistics["auc_word_overlap_within_generators"] = lambda r: auc(bad[r], missing_words[r], within[r])
    estimates = {name: bootstrap(data.groups, statistic) for name, statistic in statistics.items()}
    return {name: estimate for name, estimate in estimates.items() if estimate}


def _rate(outcomes: NDArray[np.bool_]) -> float:
    return float(outcomes.mean()) if len(outcomes) else np.nan
