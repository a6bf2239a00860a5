"""FACTUM's Table 2, with its paired tests, and Table 3."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from statistics import mode
from typing import Any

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
    """Compute Table 2 over all folds' test citations together, with the same bootstrap samples for every row."""
    weights = Bootstrap(data.groups).weights * data.weights
    samples = [_sample(data, one, weights) for one in scored]
    rows = [_row(one, measured, data) for one, measured in zip(scored, samples, strict=True)]
    tests = []
    for (ours, theirs), metric in product(_pairs(scored), METRICS):
        one, rival, differences = scored[ours], scored[theirs], samples[ours][metric] - samples[theirs][metric]
        if difference := Bootstrap.estimate(differences):
            test: dict[str, Any] = {"method": one.method, "classifier": one.classifier, "metric": metric}
            test |= {"against": rival.method, "against_classifier": rival.classifier, "difference": difference}
            tests.append((test, _two_sided_p(differences[1:])))
    qs = false_discovery_control([p for _, p in tests], method="bh") if tests else []
    return rows, [PairedTest(**test, p=round(p, 4), q=round(q, 4)) for (test, p), q in zip(tests, qs, strict=True)]


def _sample(data: Dataset, scored: Scored, weights: Values) -> dict[str, Values]:
    unsupported = data.unsupported
    samples = {
        "auc": stats.auc(weights, unsupported, scored.scores),
        "pcc": stats.pearson(weights, unsupported, scored.scores),
        "precision": stats.rate(weights, unsupported, among=scored.flagged),
        "recall": stats.rate(weights, scored.flagged, among=unsupported),
        "f1": stats.f1(weights, unsupported, scored.flagged),
    }
    if len(set(data.generators)) > 1:
        samples["auc_within_generators"] = stats.auc(weights, unsupported, scored.scores, data.generators)
    return samples


def _row(scored: Scored, samples: dict[str, Values], data: Dataset) -> MethodResult:
    estimates = {name: Bootstrap.estimate(values) for name, values in samples.items()}
    false_alarms, caught, _ = roc_curve(data.unsupported, scored.scores, sample_weight=data.weights)
    precision, recall, _ = precision_recall_curve(data.unsupported, scored.scores, sample_weight=data.weights)
    figures = {name: estimate.value if estimate else None for name, estimate in estimates.items()}
    return MethodResult(
        method=scored.method,
        classifier=scored.classifier,
        **figures,
        intervals={name: (estimate.low, estimate.high) for name, estimate in estimates.items() if estimate},
        kept_percent=mode(scored.percents) if scored.percents else None,
        roc=_points(false_alarms, caught),
        precision_recall=_points(recall[-2::-1], precision[-2::-1]),
        calibration=None if scored.risks is None else _reliability(data, scored.risks),
    )


def _points(xs: Values, ys: Values) -> Points:
    kept = np.unique(np.linspace(0, len(xs) - 1, _CURVE_POINTS).round().astype(int))
    return list(zip(xs[kept].round(3).tolist(), ys[kept].round(3).tolist(), strict=True))


def _reliability(data: Dataset, risks: Values) -> Points:
    bins = np.array_split(np.argsort(risks), np.clip(len(risks) // _LEAST_IN_A_BIN, 2, _CALIBRATION_BINS))
    both = np.array([risks, data.unsupported])
    means = (np.average(both[:, rows], axis=1, weights=data.weights[rows]) for rows in bins)
    return [(round(risk, 3), round(share, 3)) for risk, share in means]


def _pairs(scored: Sequence[Scored]) -> Iterator[tuple[int, int]]:
    """Pair each row with its rivals, under the same classifier if possible. Saved detectors face word overlap."""
    for ours, one in enumerate(scored):
        for rival in _RIVALS.get(one.method, ()) if one.classifier != "saved" else ("word_overlap",):
            rows = [index for index, other in enumerate(scored) if other.method == rival and index != ours]
            if rows:
                yield ours, next((index for index in rows if scored[index].classifier == one.classifier), rows[0])


def _two_sided_p(differences: Values) -> float:
    defined = differences[~np.isnan(differences)]
    return min(1.0, 2 * (1 + min((defined <= 0).sum(), (defined >= 0).sum())) / (1 + len(defined)))


def signatures(data: Dataset, scored: Sequence[Scored], folds: Sequence[Fold]) -> list[Signature]:
    """Compute Table 3: whether each score's mean, and its usual feature, is higher or lower for correct citations."""
    found = []
    for index, score in enumerate(METHODS["factum"]):
        if score not in data.signals:
            continue
        plain_mean = data.signals[score].reshape(len(data), -1).mean(axis=1)
        cell = partial(_signature, unsupported=data.unsupported, score=score)
        found.append(cell(plain_mean, classifier=None, feature="mean of all components", folds=None))
        for one in scored:
            if one.method == "factum" and one.features:
                chosen = [of_fold[index] for of_fold in one.features]
                name, count = Counter(map(_describe, chosen)).most_common(1)[0]
                usual = next(feature for feature in chosen if _describe(feature) == name)
                pruned = [usual.model_copy(update={"components": feature.components}) for feature in chosen]
                values = _percentiles(data, pruned, folds)
                found.append(cell(values, classifier=one.classifier, feature=name, folds=count))
    return found


def _percentiles(data: Dataset, features: Sequence[Feature], folds: Sequence[Fold]) -> Values:
    """Give each test citation's feature as a percentile of its training fold, so that all folds share a scale."""
    percentiles = np.zeros(len(data))
    for feature, (training, test) in zip(features, folds, strict=True):
        values = feature.of(data.signals)
        percentiles[test] = np.searchsorted(np.sort(values[training]), values[test]) / len(training)
    return percentiles


def _describe(feature: Feature) -> str:
    over_heads = f" of {feature.over_heads} over heads" if "head" in AXES[feature.signal] else ""
    return f"{feature.over_layers} over layers{over_heads}"


def _signature(values: Values, unsupported: Flags, **cell: Any) -> Signature:
    """Run a Mann-Whitney test, one-sided in the direction that the data show, as the paper does."""
    auc = stats.plain_auc(~unsupported, values)
    test = mannwhitneyu(values[~unsupported], values[unsupported], alternative="greater" if auc >= 0.5 else "less")
    p = float(f"{np.nan_to_num(test.pvalue, nan=1):.3g}")
    return Signature(**cell, direction="higher" if auc >= 0.5 else "lower", auc=round(auc, 4), p=p)
