"""The feature pipeline, as scikit-learn steps. One pipeline turns one score into one feature.

Between steps, a component that was pruned is NaN.
"""

import math
from itertools import product
from typing import Self, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline

from citetrace.check.classifiers import OVER_LAYERS, Feature, HeadSummary, Values, over_heads
from citetrace.check.scorers.features import AXES

Labels = NDArray[np.bool_]


def correlation(values: Values, labels: Labels) -> Values:
    """Pearson's r of each component of [citations, ...] with the labels; 0 for a constant one."""
    columns = values.reshape(len(values), -1)
    columns, centred = columns - columns.mean(axis=0), labels - labels.mean()
    spread = np.sqrt(np.einsum("ij,ij->j", columns, columns) * (centred @ centred))
    return np.asarray(centred @ columns / np.where(spread > 1e-9, spread, np.inf)).reshape(values.shape[1:])


def _strength(values: Values, labels: Labels) -> Values:
    return np.asarray(np.abs(correlation(values, labels)))


class Prune(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the top `percent` of components, heads or layers, by the size of their correlation with the label."""

    def __init__(self, percent: int = 100) -> None:
        self.percent = percent

    def fit(self, values: Values, labels: Labels) -> Self:
        size = values[0].size
        count = math.ceil(size * self.percent / 100)
        ranked = np.argsort(-_strength(values, labels), axis=None, kind="stable") if count < size else np.arange(size)
        self.kept_ = np.zeros(values.shape[1:], dtype=bool)
        self.kept_.flat[ranked[:count]] = True
        return self

    def transform(self, values: Values) -> Values:
        return values if self.kept_.all() else values * np.where(self.kept_, 1.0, np.nan)


class OverHeads(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """[citations, layers, heads] to [citations, summaries, layers]. A score without heads has one summary."""

    def fit(self, values: Values, _: Labels | None = None) -> Self:
        self.summaries_: tuple[HeadSummary, ...] = get_args(HeadSummary) if values.ndim == 3 else ("mean",)
        return self

    def transform(self, values: Values) -> Values:
        if values.ndim == 2:
            return values[:, None]
        kept = ~np.isnan(values[0])
        summaries = over_heads(values, kept)
        curves = np.full((len(values), len(self.summaries_), len(kept)), np.nan)
        for index, name in enumerate(self.summaries_):
            curves[:, index, kept.any(axis=1)] = summaries[name]
        return curves


class OverLayers(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """[citations, head summaries, layers] to [citations, candidates]."""

    def fit(self, curves: Values, _: Labels | None = None) -> Self:
        self.summaries_ = tuple(OVER_LAYERS)
        return self

    def transform(self, curves: Values) -> Values:
        layers = np.flatnonzero(~np.isnan(curves[0, 0]))
        kept = curves[..., layers].swapaxes(0, 1)
        return np.stack([OVER_LAYERS[name](curve, layers) for curve in kept for name in self.summaries_], axis=1)


def pipeline_for(score: str, percent: int) -> Pipeline:
    """A score that is already a list of summaries only has its best one selected."""
    select = ("select", SelectKBest(_strength, k=1))
    if "layer" not in AXES[score]:
        return Pipeline([select])
    return Pipeline([("prune", Prune(percent)), ("heads", OverHeads()), ("layers", OverLayers()), select])


def as_feature(score: str, fitted: Pipeline) -> Feature:
    (best,) = fitted["select"].get_support(indices=True)
    if "prune" not in fitted.named_steps:
        return Feature(signal=score, components=[int(best)])
    heads, layers = list(product(fitted["heads"].summaries_, fitted["layers"].summaries_))[best]
    components = np.flatnonzero(fitted["prune"].kept_).tolist()
    return Feature(signal=score, components=components, over_heads=heads, over_layers=layers)
