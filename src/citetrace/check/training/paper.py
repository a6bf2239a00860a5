"""Train the paper's classifiers on one training set, tuning k inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from citetrace.check.classifiers import Feature, Values
from citetrace.check.detector import Heads
from citetrace.check.training.calibration import calibrate
from citetrace.check.training.dataset import Dataset
from citetrace.check.training.learners import LEARNERS
from citetrace.check.training.selection import as_feature, pipeline_for
from citetrace.stats import plain_auc

METHODS = {
    "ecs_pks": ("ecs", "pks"),
    "cas_pfs": ("cas", "pfs"),
    "factum": ("cas", "bas", "pfs", "pas"),
    "source_aware": ("source_attention", "source_focus", "end_attention", "id_attention", "gain"),
}
PERCENTS = (100, 50, 25, 10)
_INNER_FOLDS = 3


@dataclass(frozen=True)
class Selected:
    feature: Feature
    seen: Values  # its value for each training citation
    unseen: Values


class FeatureBank:
    """Pipelines fitted on `seen`, each once, whichever methods and classifiers use them."""

    def __init__(self, seen: Dataset, unseen: Dataset | None = None) -> None:
        self.labels = seen.unsupported
        self._seen, self._unseen = seen, unseen
        self._selected: dict[tuple[str, int], Selected] = {}

    def select(self, score: str, percent: int) -> Selected:
        if (score, percent) not in self._selected:
            pipeline: Pipeline = pipeline_for(score, percent)
            seen = pipeline.fit_transform(self._seen.signals[score], self.labels)[:, 0]
            feature = as_feature(score, pipeline)
            unseen = feature.of(self._unseen.signals) if self._unseen else seen[:0]
            self._selected[score, percent] = Selected(feature, seen, unseen)
        return self._selected[score, percent]

    def fit(self, scores: Sequence[str], classifier: str, percent: int) -> "Candidate":
        selected = [self.select(score, percent) for score in scores]
        model = LEARNERS[classifier].fit(np.stack([one.seen for one in selected], axis=1), self.labels)
        return Candidate(classifier, percent, selected, model)


@dataclass(frozen=True)
class Candidate:
    classifier: str
    percent: int
    selected: list[Selected]
    model: Any  # the library's own

    def unseen_probabilities(self) -> Values:
        """For balanced classes."""
        return np.asarray(self.model.predict_proba(np.stack([one.unseen for one in self.selected], axis=1))[:, 1])


@dataclass(frozen=True)
class Tuned:
    fit: Candidate
    trained: Heads


class PaperTrainer:
    """`unseen` is only ever transformed: nothing is chosen on it."""

    def __init__(self, seen: Dataset, unseen: Dataset | None = None) -> None:
        self._whole = FeatureBank(seen, unseen)
        self._inner = [
            (FeatureBank(seen.take(training), seen.take(test)), test) for training, test in seen.folds(_INNER_FOLDS)
        ]

    # Thousands of small fits: checking their inputs would take as long as the fitting.
    @config_context(assume_finite=True, skip_parameter_validation=True)  # type: ignore[untyped-decorator]
    def train(self, method: str, classifier: str) -> Tuned:
        """k is the one with the best held-out AUC; the calibration and threshold come from the same scores."""
        scores, labels = METHODS[method], self._whole.labels
        held_out = np.zeros((len(PERCENTS), len(labels)))
        for bank, test in self._inner:
            held_out[:, test] = [bank.fit(scores, classifier, percent).unseen_probabilities() for percent in PERCENTS]
        best = int(np.argmax([plain_auc(labels, probabilities) for probabilities in held_out]))
        fit = self._whole.fit(scores, classifier, PERCENTS[best])
        exported = LEARNERS[classifier].export(fit.model, [one.feature for one in fit.selected])
        probabilities = held_out[best].clip(1e-9, 1 - 1e-9)
        return Tuned(fit, Heads(citations=calibrate(exported, np.log(probabilities / (1 - probabilities)), labels)))
