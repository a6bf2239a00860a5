"""Train the paper's classifiers on one training set, tuning k inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from citetrace.check.classifiers import Feature, Values
from citetrace.check.heads import Heads
from citetrace.check.training.calibration import calibrate
from citetrace.check.training.dataset import Dataset
from citetrace.check.training.learners import LEARNERS
from citetrace.check.training.selection import select_feature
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
class _Selected:
    feature: Feature
    seen: Values  # its value for each training citation
    unseen: Values


class FeatureBank:
    """Features selected on `seen`, each once, whichever methods and classifiers use them."""

    def __init__(self, seen: Dataset, unseen: Dataset | None = None) -> None:
        self.labels = seen.unsupported
        self._seen, self._unseen = seen, unseen
        self._selected: dict[tuple[str, int], _Selected] = {}

    def select(self, score: str, percent: int) -> _Selected:
        """Select a score's feature, keeping `percent` of its components."""
        if (score, percent) not in self._selected:
            feature = select_feature(score, self._seen.signals[score], self.labels, percent)
            seen = feature.of(self._seen.signals)
            unseen = feature.of(self._unseen.signals) if self._unseen else seen[:0]
            self._selected[score, percent] = _Selected(feature, seen, unseen)
        return self._selected[score, percent]

    def fit(self, scores: Sequence[str], classifier: str, percent: int) -> tuple[Any, Values]:
        """Fit a classifier on these scores' features. Return the library's model and its probabilities on `unseen`."""
        selected = [self.select(score, percent) for score in scores]
        model = LEARNERS[classifier].fit(np.stack([one.seen for one in selected], axis=1), self.labels)
        unseen = np.stack([one.unseen for one in selected], axis=1)
        return model, model.predict_proba(unseen)[:, 1] if len(unseen) else np.zeros(0)


@dataclass(frozen=True)
class Tuned:
    """A calibrated classifier at the best k."""

    trained: Heads
    percent: int  # k
    features: list[Feature]
    unseen_probabilities: Values  # the library's own, for balanced classes


class PaperTrainer:
    """Trains on `seen`, with inner folds to tune k. `unseen` is only scored: nothing is chosen on it."""

    def __init__(self, seen: Dataset, unseen: Dataset | None = None) -> None:
        self._whole, self._weights = FeatureBank(seen, unseen), seen.weights
        self._inner = [
            (FeatureBank(seen.take(training), seen.take(test)), test) for training, test in seen.folds(_INNER_FOLDS)
        ]

    # Thousands of small fits: checking their inputs would take as long as the fitting.
    @config_context(assume_finite=True, skip_parameter_validation=True)  # type: ignore[untyped-decorator]
    def train(self, method: str, classifier: str) -> Tuned:
        """Fit a classifier at the k with the best held-out AUC, and calibrate it on the same held-out scores."""
        scores, labels = METHODS[method], self._whole.labels
        held_out = np.zeros((len(PERCENTS), len(labels)))
        for bank, test in self._inner:
            held_out[:, test] = [bank.fit(scores, classifier, percent)[1] for percent in PERCENTS]
        best = int(np.argmax([plain_auc(labels, probabilities) for probabilities in held_out]))
        model, unseen = self._whole.fit(scores, classifier, PERCENTS[best])
        features = [self._whole.select(score, PERCENTS[best]).feature for score in scores]
        probabilities = held_out[best].clip(1e-9, 1 - 1e-9)
        log_odds = np.log(probabilities / (1 - probabilities))
        heads = Heads(
            citations=calibrate(LEARNERS[classifier].export(model, features), log_odds, labels, self._weights)
        )
        return Tuned(heads, PERCENTS[best], features, unseen)
