"""Fit a classifier, its calibration and its threshold, with every choice made inside the training data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold

from citetrace.check.detector import Calibration, Logistic
from citetrace.study.dataset import Dataset

FALSE_ALARMS = 0.1
OUTER_FOLDS = 10
_INNER_FOLDS = 5
_SOURCE_AWARE = ("gain", "overlap", "source_attention", "source_focus", "id_attention")
_SIGNAL_SETS = (
    _SOURCE_AWARE[:2],
    _SOURCE_AWARE[:3],
    _SOURCE_AWARE,
    (*_SOURCE_AWARE, "cas", "bas", "pfs", "pas"),
)
_INVERSE_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True)
class Trained:
    classifier: Logistic
    calibration: Calibration
    threshold: float

    def risks(self, data: Dataset) -> NDArray[np.float64]:
        return self.calibration.probability(self.classifier.score(data.signals))


@dataclass(frozen=True)
class Predictions:
    risks: NDArray[np.float64]
    flagged: NDArray[np.bool_]


def folds(data: Dataset, most: int) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Training and test rows; no question is on both sides."""
    scarcest = min(len(set(data.groups[data.unsupported == label])) for label in (False, True))
    splitter = StratifiedGroupKFold(min(most, scarcest), shuffle=True, random_state=0)
    yield from splitter.split(data.groups, data.unsupported, data.groups)


def train(data: Dataset) -> Trained:
    """Choose signals and penalty by held-out log loss; calibrate and set the threshold on the same scores."""
    signal_sets = [tuple(name for name in names if name in data.signals) for names in _SIGNAL_SETS]
    held_out = np.zeros((len(signal_sets), len(_INVERSE_PENALTIES), len(data)))
    for training, test in folds(data, _INNER_FOLDS):
        seen, unseen = data.take(training), data.take(test)
        for row, names in enumerate(signal_sets):
            for column, classifier in enumerate(_logistic_path(seen, names, _INVERSE_PENALTIES)):
                held_out[row, column, test] = classifier.score(unseen.signals)
    uncalibrated = Calibration(slope=1, intercept=0)
    losses = np.apply_along_axis(lambda s: log_loss(data.unsupported, uncalibrated.probability(s)), -1, held_out)
    best_set, best_penalty = np.unravel_index(losses.argmin(), losses.shape)
    scores = held_out[best_set, best_penalty]

    platt = LogisticRegression().fit(scores[:, None], data.unsupported)
    calibration = Calibration(slope=platt.coef_.item(), intercept=platt.intercept_.item())
    threshold = np.quantile(calibration.probability(scores[~data.unsupported]), 1 - FALSE_ALARMS)
    (classifier,) = _logistic_path(data, signal_sets[best_set], [_INVERSE_PENALTIES[best_penalty]])
    return Trained(classifier, calibration, round(float(threshold), 4))


def out_of_fold(data: Dataset) -> Predictions:
    """Each citation scored by a whole run of `train` that never saw its question."""
    risks, flagged = np.zeros(len(data)), np.zeros(len(data), dtype=bool)
    for training, test in folds(data, OUTER_FOLDS):
        trained = train(data.take(training))
        risks[test] = trained.risks(data.take(test))
        flagged[test] = risks[test] >= trained.threshold
    return Predictions(risks, flagged)


def _logistic_path(data: Dataset, names: Sequence[str], inverse_penalties: Sequence[float]) -> Iterator[Logistic]:
    blocks = [data.signals[name].reshape(len(data), -1) for name in names]
    widths = np.array([block.shape[1] for block in blocks])
    raw = np.hstack(blocks)
    mean, spread = raw.mean(axis=0), raw.std(axis=0)
    # Wide signals are shrunk, so that hundreds of heads do not drown a few summaries; constant ones are dropped.
    scale = np.repeat(widths**-0.25, widths) / np.where(spread > 1e-6, spread, np.inf)
    scaled = ((raw - mean) * scale).astype(np.float32)
    model = LogisticRegression(max_iter=1000, warm_start=True)
    for inverse_penalty in inverse_penalties:
        model.set_params(C=inverse_penalty).fit(scaled, data.unsupported)
        weights = (model.coef_[0] * scale).astype(np.float32)
        parts = np.split(weights, np.cumsum(widths)[:-1])
        yield Logistic(
            weights={name: part.tolist() for name, part in zip(names, parts, strict=True)},
            intercept=model.intercept_.item() - weights @ mean,
        )
