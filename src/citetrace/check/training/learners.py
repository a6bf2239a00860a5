"""The paper's three classifiers: each fitted by its own library on balanced classes, then copied out as data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from citetrace.check.classifiers import Additive, Feature, Logistic, Split, Steps, Trees, Values
from citetrace.errors import require
from citetrace.stats import Flags


@dataclass(frozen=True)
class _Learner:
    fit: Callable[[Values, Flags], Any]  # gives the library's model, which has `predict_proba`
    export: Callable[[Any, list[Feature]], Logistic | Trees | Additive]


def require_library(classifier: str) -> Any:
    """Import the module that fits this classifier, or say which extra installs it."""
    module = {"lightgbm": "lightgbm", "ebm": "interpret.glassbox"}.get(classifier, "sklearn")
    return require(module, f"the {classifier} classifier", extra="classifiers")


def _fit_logistic(columns: Values, labels: Flags) -> Any:
    model = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
    return make_pipeline(StandardScaler(), model).fit(columns, labels)


def _export_logistic(pipeline: Any, features: list[Feature]) -> Logistic:
    scaler, model = pipeline
    weights = model.coef_[0] / scaler.scale_
    return Logistic(features=features, weights=weights.tolist(), intercept=model.intercept_[0] - weights @ scaler.mean_)


def _fit_lightgbm(columns: Values, labels: Flags) -> Any:
    # Shallow trees, because there are only a few features and often only a few hundred citations.
    model = require_library("lightgbm").LGBMClassifier(
        min_child_samples=min(20, 1 + len(labels) // 10),
        learning_rate=0.05,
        max_depth=3,
        num_leaves=8,
        class_weight="balanced",
        n_jobs=1,
        random_state=0,
        verbose=-1,
    )
    return model.fit(columns, labels)


def _export_lightgbm(model: Any, features: list[Feature]) -> Trees:
    def node(dumped: dict[str, Any]) -> Split | float:
        if "leaf_value" in dumped:
            return float(dumped["leaf_value"])
        left, right = node(dumped["left_child"]), node(dumped["right_child"])
        return Split(feature=dumped["split_feature"], threshold=dumped["threshold"], at_most=left, above=right)

    return Trees(features=features, trees=[node(t["tree_structure"]) for t in model.booster_.dump_model()["tree_info"]])


def _fit_ebm(columns: Values, labels: Flags) -> Any:
    # The library's defaults take seconds a fit, and tuning k inside ten folds needs hundreds of fits.
    model = require_library("ebm").ExplainableBoostingClassifier(
        feature_types=["continuous"] * columns.shape[1],
        interactions=0,
        max_bins=32,
        outer_bags=1,
        validation_size=0,
        learning_rate=0.04,
        smoothing_rounds=40,
        max_rounds=80,
        n_jobs=1,
        random_state=0,
    )
    return model.fit(columns, labels, sample_weight=compute_sample_weight("balanced", labels))


def _export_ebm(model: Any, features: list[Feature]) -> Additive:
    # A term's first and last scores are for missing and unseen values, which a signal never has.
    shapes = [
        Steps(cuts=bins[0].tolist(), scores=scores[1:-1].tolist())
        for bins, scores in zip(model.bins_, model.term_scores_, strict=True)
    ]
    return Additive(features=features, shapes=shapes, intercept=model.intercept_.item())


LEARNERS = {
    "logistic": _Learner(_fit_logistic, _export_logistic),
    "lightgbm": _Learner(_fit_lightgbm, _export_lightgbm),
    "ebm": _Learner(_fit_ebm, _export_ebm),
}
