"""Every method's out-of-fold scores. Whatever is chosen, is chosen on the training folds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics import roc_curve

from citetrace.check.classifiers import Feature
from citetrace.study import ridge
from citetrace.study.dataset import Dataset, Rows
from citetrace.study.metrics import Flags, Values
from citetrace.study.paper.trainer import METHODS, PaperTrainer

Fold = tuple[Rows, Rows]


@dataclass(frozen=True)
class Scored:
    """One method's view of every citation. Scores grow with doubt."""

    method: str
    classifier: str | None
    scores: Values
    flagged: Flags
    risks: Values | None = None  # calibrated
    # For the paper's pipeline: what each fold chose.
    percents: list[int] = field(default_factory=list)
    features: list[list[Feature]] = field(default_factory=list)


def score_baselines(data: Dataset, baselines: Mapping[str, Values], folds: Sequence[Fold]) -> list[Scored]:
    """A baseline's direction is fixed; its threshold has the best balanced accuracy on the training folds."""
    rows = []
    for method, scores in baselines.items():
        flagged = np.zeros(len(data), dtype=bool)
        for training, test in folds:
            false_alarms, recall, thresholds = roc_curve(data.unsupported[training], scores[training])
            flagged[test] = scores[test] >= thresholds[np.argmax(recall - false_alarms)]
        rows.append(Scored(method, None, scores, flagged))
    return rows


def cross_validate(
    data: Dataset,
    classifiers: Sequence[str],
    folds: Sequence[Fold],
    *,
    skip: Sequence[str] = (),
    progress: Callable[[Sequence[Fold]], Iterable[Fold]] = iter,
) -> list[Scored]:
    """A classifier flags what is likelier unsupported than not, were the classes balanced."""
    methods = [name for name, scores in METHODS.items() if name not in skip and set(scores) <= data.signals.keys()]
    wanted = [(method, classifier) for classifier in classifiers if classifier != "ridge" for method in methods]
    wanted += [("citetrace", "ridge")] * ("ridge" in classifiers and "citetrace" not in skip)
    size = len(data)
    rows = [Scored(*names, np.zeros(size), np.zeros(size, dtype=bool), np.zeros(size)) for names in wanted]
    for training, test in progress(folds):
        seen, unseen = data.take(training), data.take(test)
        paper = PaperTrainer(seen, unseen)
        for row, (method, classifier) in zip(rows, wanted, strict=True):
            assert row.risks is not None
            if classifier == "ridge":
                row.risks[test] = row.scores[test] = ridge.train(seen).risks(unseen)
                row.flagged[test] = row.scores[test] >= seen.unsupported.mean()
            else:
                tuned = paper.train(method, classifier)
                row.scores[test] = tuned.fit.unseen_probabilities()
                row.flagged[test] = row.scores[test] >= 0.5
                row.risks[test] = tuned.trained.risks(unseen)
                row.percents.append(tuned.fit.percent)
                row.features.append([one.feature for one in tuned.fit.selected])
    return rows
