"""citetrace's own classifier: ridge regressions on every head, with each choice made inside the training data."""

from collections.abc import Sequence
from itertools import product
from statistics import fmean

import numpy as np
from sklearn.linear_model import Ridge

from citetrace.check.classifiers import Linear, as_columns
from citetrace.study.calibration import Trained, calibrate
from citetrace.study.dataset import Dataset
from citetrace.study.metrics import plain_auc

_INNER_FOLDS = 5
# Held-out AUC is too noisy to tell the best few settings apart, so their classifiers are averaged.
_SETTINGS_AVERAGED = 8
_SHARES = ("source_attention", "source_focus", "end_attention", "id_attention", "bas")
_SUMMARIES = ("gain", "overlap")
_SOURCE_AWARE = (*_SUMMARIES, "source_attention", "source_focus", "end_attention", "id_attention")
_SIGNAL_SETS = (_SUMMARIES, _SOURCE_AWARE, (*_SOURCE_AWARE, "pas"), (*_SOURCE_AWARE, "pas", "pfs", "cas", "bas"))
# The target is 1 for no support and 0 for partial. Full support may lie further out, which uses more of each label.
_FULL_SUPPORT_TARGETS = (0.0, -0.3)
_PENALTIES = (10.0, 30.0, 100.0, 300.0)
_RIDGES = tuple(product(_FULL_SUPPORT_TARGETS, _PENALTIES))


def train(data: Dataset) -> Trained:
    """Choose signals, target and penalty by held-out AUC; calibrate and set the threshold on the same scores."""
    signal_sets = [tuple(name for name in names if name in data.signals) for names in _SIGNAL_SETS]
    held_out = np.zeros((len(signal_sets), len(_RIDGES), len(data)))
    for training, test in data.folds(_INNER_FOLDS):
        seen, unseen = data.take(training), data.take(test)
        for row, names in enumerate(signal_sets):
            held_out[row][:, test] = [classifier.score(unseen.signals) for classifier in _fit_ridges(seen, names)]
    merits = np.apply_along_axis(lambda scores: plain_auc(data.unsupported, scores), -1, held_out)
    best = [divmod(int(index), len(_RIDGES)) for index in np.argsort(-merits, axis=None)[:_SETTINGS_AVERAGED]]
    scores = np.mean([held_out[setting] for setting in best], axis=0)
    refitted = {row: _fit_ridges(data, signal_sets[row]) for row in {row for row, _ in best}}
    return calibrate(_average([refitted[row][column] for row, column in best]), scores, data.unsupported)


def _fit_ridges(data: Dataset, names: Sequence[str]) -> list[Linear]:
    """One classifier for each of _RIDGES, solved together as the outputs of one regression."""
    shares = [name for name in names if name in _SHARES]
    blocks = [as_columns(data.signals[name], log_odds=name in shares) for name in names]
    widths = np.array([block.shape[1] for block in blocks])
    raw = np.hstack(blocks)
    mean, spread = raw.mean(axis=0), raw.std(axis=0)
    # Wide signals are shrunk, so that hundreds of heads do not drown a few summaries; constant ones are dropped.
    scale = np.repeat(widths**-0.4, widths) / np.where(spread > 1e-6, spread, np.inf)
    targets = np.stack([data.unsupported + full * data.fully_supported for full, _ in _RIDGES], axis=1)
    ridge = Ridge(alpha=[penalty for _, penalty in _RIDGES]).fit(((raw - mean) * scale).astype(np.float32), targets)
    return [
        Linear(
            log_odds=shares,
            intercept=intercept - weights @ mean,
            weights={n: part.tolist() for n, part in zip(names, np.split(weights, widths.cumsum()[:-1]), strict=True)},
        )
        for weights, intercept in zip(ridge.coef_ * scale, ridge.intercept_, strict=True)
    ]


def _average(classifiers: Sequence[Linear]) -> Linear:
    names = list(dict.fromkeys(name for classifier in classifiers for name in classifier.weights))
    totals = {name: np.sum([c.weights[name] for c in classifiers if name in c.weights], axis=0) for name in names}
    return Linear(
        log_odds=[name for name in names if name in _SHARES],
        intercept=fmean(classifier.intercept for classifier in classifiers),
        weights={name: [float(f"{w:.7g}") for w in total / len(classifiers)] for name, total in totals.items()},
    )
