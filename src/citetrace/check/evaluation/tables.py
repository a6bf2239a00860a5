"""FACTUM's Table 2, with its paired tests, and Table 3."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mode

import numpy as np
from scipy.stats import false_discovery_control, mannwhitneyu
from sklearn.metrics import precision_recall_curve, roc_curve

from citetrace import stats
from citetrace.check.classifiers import Feature
from citetrace.check.evaluation.crossval import Fold, Scored
from citetrace.check.evaluation.report import METRICS, MethodResult, PairedTest, Signature
from citetrace.check.scorers.features import AXES
from citetrace.check.training.dataset import Dataset
from citetrace.check.training.paper import METHODS
from citetrace.io.charts import Points
from citetrace.stats import Bootstrap, Flags, Values

# The paper's two claims, and ours against the paper's best and against the plainest baseline.
_RIVALS = {
    "cas_pfs": ("ecs_pks",),
    "factum": ("ecs_pks", "cas_pfs"),
    "source_aware": ("ecs_pks", "factum"),
    "citetrace": ("factum", "word_overlap"),
}
_CURVE_POINTS = 120
_CALIBRATION_BINS = 10
_LEAST_IN_A_BIN = 30


def performance(data: Dataset, scored: Sequence[Scored]) -> tuple[list[MethodResult], list[PairedTest]]:
    """Figures are of all folds' test citations together. Every row sees the same bootstrap samples."""
    weights = Bootstrap(data.groups).weights
    samples = [_sample(data, one, weights) for one in scored]
    rows = [_row(one, measured, data.unsupported) for one, measured in zip(scored, samples, strict=True)]
    tests = [
        (scored[ours], scored[theirs], metric, difference, _two_sided_p(differences[1:]))
        for ours, theirs in _pairs(scored)
        for metric in METRICS
        if (difference := Bootstrap.estimate(differences := samples[ours][metric] - samples[theirs][metric]))
    ]
    corrected = false_discovery_control([test[-1] for test in tests], method="bh") if tests else []
    return rows, [
        PairedTest(
            method=one.method,
            classifier=one.classifier,
            against=other.method,
            against_classifier=other.classifier,
            metric=metric,
            difference=difference,
            p=round(p, 4),
            q=round(q, 4),
        )
        for (one, other, metric, difference, p), q in zip(tests, corrected, strict=True)
    ]


def _sample(data: Dataset, scored: Scored, weights: Values) -> dict[str, Values]:
    bad = data.unsupported
    samples = {
        "auc": stats.auc(weights, bad, scored.scores),
        "pcc": stats.pearson(weights, bad, scored.scores),
        "precision": stats.rate(weights, bad, among=scored.flagged),
        "recall": stats.rate(weights, scored.flagged, among=bad),
        "f1": stats.f1(weights, bad, scored.flagged),
    }
    if len(set(data.generators)) > 1:
        samples["auc_within_generators"] = stats.auc(weights, bad, scored.scores, data.generators)
    return samples


def _row(scored: Scored, samples: dict[str, Values], bad: Flags) -> MethodResult:
    estimates = {name: Bootstrap.estimate(values) for name, values in samples.items()}
    false_alarms, caught, _ = roc_curve(bad, scored.scores)
    precision, recall, _ = precision_recall_curve(bad, scored.scores)
    figures = {name: estimate.value if estimate else None for name, estimate in estimates.items()}
    return MethodResult(
        method=scored.method,
        classifier=scored.classifier,
        **figures,
        intervals={name: (estimate.low, estimate.high) for name, estimate in estimates.items() if estimate},
        kept_percent=mode(scored.percents) if scored.percents else None,
        roc=_points(false_alarms, caught),
        precision_recall=_points(recall[-2::-1], precision[-2::-1]),
        calibration=None if scored.risks is None else _reliability(bad, scored.risks),
    )


def _points(xs: Values, ys: Values) -> Points:
    kept = np.unique(np.linspace(0, len(xs) - 1, _CURVE_POINTS).round().astype(int))
    return list(zip(xs[kept].round(3).tolist(), ys[kept].round(3).tolist(), strict=True))


def _reliability(bad: Flags, risks: Values) -> Points:
    bins = np.array_split(np.argsort(risks), np.clip(len(risks) // _LEAST_IN_A_BIN, 2, _CALIBRATION_BINS))
    return [(round(risks[rows].mean(), 3), round(bad[rows].mean(), 3)) for rows in bins]


def _pairs(scored: Sequence[Scored]) -> Iterator[tuple[int, int]]:
    """A rival is taken under the same classifier, or else its first row. Saved detectors face word overlap."""
    for ours, one in enumerate(scored):
        for rival in _RIVALS.get(one.method, ()) if one.classifier != "saved" else ("word_overlap",):
            rows = [index for index, other in enumerate(scored) if other.method == rival and index != ours]
            if rows:
                yield ours, next((index for index in rows if scored[index].classifier == one.classifier), rows[0])


def _two_sided_p(differences: Values) -> float:
    defined = differences[~np.isnan(differences)]
    return min(1.0, 2 * (1 + min((defined <= 0).sum(), (defined >= 0).sum())) / (1 + len(defined)))


def signatures(data: Dataset, scored: Sequence[Scored], folds: Sequence[Fold]) -> list[Signature]:
    found = []
    for index, score in enumerate(METHODS["factum"]):
        if score not in data.signals:
            continue
        plain_mean = data.signals[score].reshape(len(data), -1).mean(axis=1)
        found.append(_signature(score, None, "mean of all components", None, plain_mean, data.unsupported))
        for one in scored:
            if one.method == "factum" and one.features:
                chosen = [of_fold[index] for of_fold in one.features]
                name, count = Counter(map(_describe, chosen)).most_common(1)[0]
                usual = next(feature for feature in chosen if _describe(feature) == name)
                pruned = [usual.model_copy(update={"components": feature.components}) for feature in chosen]
                values = _percentiles(data, pruned, folds)
                found.append(_signature(score, one.classifier, name, count, values, data.unsupported))
    return found


def _percentiles(data: Dataset, features: Sequence[Feature], folds: Sequence[Fold]) -> Values:
    """Each citation once, by the feature of the fold that did not train on it, on a scale that all folds share."""
    percentiles = np.zeros(len(data))
    for feature, (training, test) in zip(features, folds, strict=True):
        values = feature.of(data.signals)
        percentiles[test] = np.searchsorted(np.sort(values[training]), values[test]) / len(training)
    return percentiles


def _describe(feature: Feature) -> str:
    over_heads = f" of {feature.over_heads} over heads" if "head" in AXES[feature.signal] else ""
    return f"{feature.over_layers} over layers{over_heads}"


def _signature(
    score: str, classifier: str | None, feature: str, folds: int | None, values: Values, bad: Flags
) -> Signature:
    """As in the paper, the test is one-sided in the direction that the data show."""
    share = stats.plain_auc(~bad, values)
    test = mannwhitneyu(values[~bad], values[bad], alternative="greater" if share >= 0.5 else "less")
    return Signature(
        score=score,
        classifier=classifier,
        feature=feature,
        folds=folds,
        direction="higher" if share >= 0.5 else "lower",
        auc=round(share, 4),
        p=float(f"{np.nan_to_num(test.pvalue, nan=1):.3g}"),
    )
