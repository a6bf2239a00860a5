"""Score every method out of fold. Features, k and thresholds are chosen on the training folds."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import roc_curve
from threadpoolctl import threadpool_limits

from citetrace.check.classifiers import Feature
from citetrace.check.training import ridge
from citetrace.check.training.dataset import Dataset, Rows
from citetrace.check.training.paper import METHODS, PaperTrainer
from citetrace.stats import Flags, Values

Fold = tuple[Rows, Rows]

_MOST_THREADS = 4  # each holds its own copies of the signals


@dataclass(frozen=True)
class Scored:
    """One method's scores for every citation; higher means likelier unsupported."""

    method: str
    classifier: str | None
    scores: Values
    flagged: Flags
    risks: Values | None = None  # calibrated
    # For the paper's pipeline: what each fold chose.
    percents: list[int] = field(default_factory=list)
    features: list[list[Feature]] = field(default_factory=list)


def score_baselines(data: Dataset, baselines: Mapping[str, Values], folds: Sequence[Fold]) -> list[Scored]:
    """Flag by each baseline, at the threshold with the best balanced accuracy on the training folds."""
    rows = []
    for method, scores in baselines.items():
        flagged = np.zeros(len(data), dtype=bool)
        for training, test in folds:
            false_alarms, recall, thresholds = roc_curve(
                data.unsupported[training], scores[training], sample_weight=data.weights[training]
            )
            flagged[test] = scores[test] >= thresholds[np.argmax(recall - false_alarms)]
        rows.append(Scored(method, None, scores, flagged))
    return rows


def cross_validate(
    data: Dataset,
    classifiers: Sequence[str],
    folds: Sequence[Fold],
    *,
    skip: Sequence[str] = (),
    progress: Callable[[Iterable[list[Scored]]], Iterable[list[Scored]]] = iter,
) -> list[Scored]:
    """Fit and score each method with each classifier, flagging at p >= 0.5 as if the classes were balanced."""
    methods = [name for name, scores in METHODS.items() if name not in skip and set(scores) <= data.signals.keys()]

    def score_fold(fold: Fold) -> list[Scored]:
        train, test = map(data.take, fold)
        paper = PaperTrainer(train, test)
        rows = [_by_paper(paper, test, method, name) for name in classifiers if name != "ridge" for method in methods]
        if "ridge" in classifiers and "citetrace" not in skip:
            risks = ridge.train(train).risks(test.signals)
            base_rate = np.average(train.unsupported, weights=train.weights)
            rows.append(Scored("citetrace", "ridge", risks, risks >= base_rate, risks))
        return rows

    # The fits are too small to share out, so each core takes whole folds.
    with threadpool_limits(1), ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        by_fold = list(progress(pool.map(score_fold, folds)))
    return [_joined(parts, folds, len(data)) for parts in zip(*by_fold, strict=True)]


def _by_paper(paper: PaperTrainer, test: Dataset, method: str, classifier: str) -> Scored:
    tuned = paper.train(method, classifier)
    scores, risks = tuned.unseen_probabilities, tuned.trained.risks(test.signals)
    return Scored(method, classifier, scores, scores >= 0.5, risks, [tuned.percent], [tuned.features])


def _joined(parts: Sequence[Scored], folds: Sequence[Fold], size: int) -> Scored:
    scores, flagged, risks = np.zeros(size), np.zeros(size, dtype=bool), np.zeros(size)
    for part, (_, test) in zip(parts, folds, strict=True):
        scores[test], flagged[test], risks[test] = part.scores, part.flagged, part.risks
    percents = [percent for part in parts for percent in part.percents]
    features = [chosen for part in parts for chosen in part.features]
    return Scored(parts[0].method, parts[0].classifier, scores, flagged, risks, percents, features)
