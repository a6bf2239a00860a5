"""From labelled citations to a detector."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from citetrace.check.detector import DataFile, Detector, FittedOn, ModelIdentity
from citetrace.check.reader import Reader
from citetrace.errors import CitetraceError
from citetrace.results import Estimate
from citetrace.study import metrics, ridge
from citetrace.study.calibration import Trained
from citetrace.study.dataset import OUTER_FOLDS, Dataset
from citetrace.study.metrics import Flags, Resamples, Values
from citetrace.study.paper.learners import require_library
from citetrace.study.paper.trainer import METHODS, PaperTrainer

Train = Callable[[Dataset], Trained]


def trainer(method: str, classifier: str) -> Train:
    if method == "citetrace":
        return ridge.train
    require_library(classifier)

    def train(data: Dataset) -> Trained:
        if missing := [score for score in METHODS[method] if score not in data.signals]:
            raise CitetraceError(f"{method} needs {missing[0].upper()}, which this model does not have")
        return PaperTrainer(data).train(method, classifier).trained

    return train


def out_of_fold(data: Dataset, train: Train) -> tuple[Values, Flags]:
    """Each citation's risk, and whether it is flagged, from a whole run of `train` that never saw its question."""
    risks, flagged = np.zeros(len(data)), np.zeros(len(data), dtype=bool)
    for training, test in data.folds(OUTER_FOLDS):
        trained = train(data.take(training))
        risks[test] = trained.risks(data.take(test))
        flagged[test] = risks[test] >= trained.threshold
    return risks, flagged


def describe_file(path: Path) -> DataFile:
    return DataFile(name=path.name, sha256=hashlib.sha256(path.read_bytes()).hexdigest())


def fit_detector(
    data: Dataset, reader: Reader, train: Train, *, name: str, paths: Sequence[Path], credit: str | None
) -> Detector:
    trained = train(data)
    model = reader.model
    return Detector(
        name=name,
        model=ModelIdentity(
            name=model.location,
            revision=model.revision,
            precision=model.precision,
            fingerprint=model.fingerprint,
        ),
        reading=reader.settings,
        fitted_on=FittedOn(
            files=[describe_file(path) for path in paths],
            credit=credit,
            questions=len(set(data.groups)),
            citations=len(data),
            unsupported=int(data.unsupported.sum()),
            out_of_fold=_measure(data, *out_of_fold(data, train)),
        ),
        threshold=trained.threshold,
        calibration=trained.calibration,
        classifier=trained.classifier,
    )


def _measure(data: Dataset, risks: Values, flagged: Flags) -> dict[str, Estimate]:
    weights, bad, missing_words = Resamples(data.groups).weights, data.unsupported, -data.signals["overlap"][:, 0]
    values = {
        "auc": metrics.auc(weights, bad, risks),
        "auc_word_overlap": metrics.auc(weights, bad, missing_words),
        "precision": metrics.rate(weights, bad, among=flagged),
        "recall": metrics.rate(weights, flagged, among=bad),
        "false_alarms": metrics.rate(weights, flagged, among=~bad),
        "calibration_error": metrics.calibration_error(weights, bad, risks),
    }
    if len(set(data.generators)) > 1:
        values["auc_within_generators"] = metrics.auc(weights, bad, risks, data.generators)
        values["auc_word_overlap_within_generators"] = metrics.auc(weights, bad, missing_words, data.generators)
    return {name: estimate for name, samples in values.items() if (estimate := Resamples.estimate(samples))}
