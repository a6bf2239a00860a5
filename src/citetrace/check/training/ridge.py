"""citetrace's own classifier: ridge regressions on every head, with each choice made inside the training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from sklearn.linear_model import Ridge

from citetrace.check.classifiers import Linear, as_columns
from citetrace.check.heads import Heads
from citetrace.check.training.calibration import calibrate
from citetrace.check.training.dataset import Dataset
from citetrace.stats import Flags, Values, plain_auc

SignalSets = Sequence[Sequence[str]]

_SUMMARIES = ("gain", "overlap", "company")
_AT_THE_END = (*_SUMMARIES, "state_shift", "end_attention", "id_attention")
FOR_CITATIONS = (_SUMMARIES, _AT_THE_END, (*_AT_THE_END, "novel_state", "pas", "pfs"))
_OF_WORDS = (*_SUMMARIES, "weakest", "conflict")
FOR_CLAIMS = (_OF_WORDS, (*_OF_WORDS, "novel_state", "state_shift"))
FOR_PLANTED = (("gain", "overlap", "state_shift", "end_attention", "id_attention"),)

_INNER_FOLDS = 4
# Held-out AUC is too noisy to tell the best few settings apart, so their classifiers are averaged.
_SETTINGS_AVERAGED = 3
_SHARES = ("end_attention", "id_attention")
_PENALTIES = (20.0, 50.0, 120.0)


@dataclass(frozen=True)
class Fitted:
    """A classifier, with the scores that calibrate it."""

    classifier: Linear
    held_out: Values  # each row's score from folds that did not see it


def train(data: Dataset) -> Heads:
    """Train a head for citations on labelled citations alone."""
    fitted = fit(data, FOR_CITATIONS, np.ones(len(data)), np.ones(len(data), dtype=bool))
    return Heads(citations=calibrate(fitted.classifier, fitted.held_out, data.unsupported, data.weights))


def fit(data: Dataset, signal_sets: SignalSets, weights: Values, judged: Flags) -> Fitted:
    """Choose signals and penalty by held-out AUC on the `judged` rows."""
    signal_sets = list(dict.fromkeys(tuple(name for name in names if name in data.signals) for names in signal_sets))
    data = data.keep({name for names in signal_sets for name in names})
    held_out = np.zeros((len(signal_sets), len(_PENALTIES), len(data)))
    for training, test in data.folds(_INNER_FOLDS):
        seen, unseen = data.take(training), data.take(test)
        for row, names in enumerate(signal_sets):
            ridges = _fit_ridges(seen, names, weights[training])
            held_out[row][:, test] = [classifier.score(unseen.signals) for classifier in ridges]
    merits = np.apply_along_axis(lambda scores: plain_auc(data.unsupported[judged], scores[judged]), -1, held_out)
    best = [divmod(int(index), len(_PENALTIES)) for index in np.argsort(-merits, axis=None)[:_SETTINGS_AVERAGED]]
    refitted = {row: _fit_ridges(data, signal_sets[row], weights) for row in {row for row, _ in best}}
    classifier = _average([refitted[row][column] for row, column in best])
    return Fitted(classifier, np.mean([held_out[setting] for setting in best], axis=0))


def _fit_ridges(data: Dataset, names: Sequence[str], row_weights: Values) -> list[Linear]:
    """Fit one classifier for each penalty, solved together as the outputs of one regression."""
    shares = [name for name in names if name in _SHARES]
    blocks = [as_columns(data.signals[name], log_odds=name in shares) for name in names]
    widths = np.array([block.shape[1] for block in blocks])
    raw = np.hstack(blocks)
    mean, spread = raw.mean(axis=0), raw.std(axis=0)
    # Wide signals are shrunk, so that hundreds of heads do not drown a few summaries; constant ones are dropped.
    scale = np.repeat(widths**-0.4, widths) / np.where(spread > 1e-6, spread, np.inf)
    targets = np.repeat(data.unsupported[:, None], len(_PENALTIES), axis=1).astype(np.float32)
    ridge = Ridge(alpha=list(_PENALTIES)).fit(((raw - mean) * scale).astype(np.float32), targets, row_weights)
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
        weights={name: [float(f"{w:.6g}") for w in total / len(classifiers)] for name, total in totals.items()},
    )
