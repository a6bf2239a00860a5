"""Fitted classifiers as plain data. They score with NumPy alone, whichever library fitted them.

Each takes signals by name, [citations, ...], and returns one score per citation that grows with the risk.
"""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, NonNegativeInt, model_validator
from scipy.special import logit

from citetrace.io.records import Frozen

Values = NDArray[Any]
HeadSummary = Literal["mean", "std"]
LayerSummary = Literal["mean", "std", "slope", "fft"]
Signals = Mapping[str, NDArray[Any]]
Scores = NDArray[np.float64]

_SMALLEST_SHARE = 1e-4


def over_heads(values: Values, components: list[int]) -> tuple[Values, dict[HeadSummary, Values]]:
    """Summarise the kept heads of [citations, layers, heads]: give their layers, and curves, [citations, layers]."""
    kept = np.unique(components)
    layers, layer_of = np.unique(kept // math.prod(values.shape[2:]), return_inverse=True)
    in_layer = layer_of[:, None] == np.arange(len(layers))
    averaging = in_layer / in_layer.sum(axis=0)
    chosen = values.reshape(len(values), -1).take(kept, axis=1).astype(np.float64, copy=False)
    mean = chosen @ averaging
    chosen -= mean.take(layer_of, axis=1)
    return layers, {"mean": mean, "std": np.sqrt(np.square(chosen, out=chosen) @ averaging)}


def _slope(curve: Values, layers: Values) -> Values:
    """Fit a least-squares line through the kept layers, at their true depths, and give its slope."""
    centred = layers - layers.mean()
    return np.asarray(curve @ centred / ((centred**2).sum() or 1))


def _fft(curve: Values, _: Values) -> Values:
    """Give the amplitude of the lowest frequency; the constant term would only repeat the mean."""
    return np.asarray(np.abs(np.fft.rfft(curve, axis=1)[:, 1:2]).sum(axis=1) / curve.shape[1])


# From a curve, [citations, kept layers], and those layers' numbers, to [citations].
OVER_LAYERS: dict[LayerSummary, Callable[[Values, Values], Values]] = {
    "mean": lambda curve, _: curve.mean(axis=1),
    "std": lambda curve, _: curve.std(axis=1),
    "slope": _slope,
    "fft": _fft,
}


def as_columns(values: NDArray[Any], *, log_odds: bool) -> NDArray[np.float64]:
    """Flatten a signal, [citations, ...], to [citations, columns], converting shares to log-odds if asked."""
    columns = values.reshape(len(values), -1).astype(np.float64)
    return logit(columns.clip(_SMALLEST_SHARE, 1 - _SMALLEST_SHARE)) if log_odds else columns


class Linear(Frozen):
    """Weights on the signals, with the training set's scaling folded in."""

    kind: Literal["linear"] = "linear"
    log_odds: list[str]  # signals that are shares, and enter as their log-odds
    intercept: FiniteFloat
    weights: dict[str, list[FiniteFloat]] = Field(min_length=1)

    @property
    def signals(self) -> list[str]:
        """The names of the signals that it reads."""
        return list(self.weights)

    def score(self, signals: Signals) -> Scores:
        """Compute signals · weights + intercept, [citations]."""
        parts = [as_columns(signals[name], log_odds=name in self.log_odds) @ w for name, w in self.weights.items()]
        return np.asarray(np.sum(parts, axis=0) + self.intercept)


class Feature(Frozen):
    """One number made from one signal."""

    signal: str
    components: list[NonNegativeInt] = Field(min_length=1)  # those kept, counted through the flattened signal
    over_heads: HeadSummary = "mean"
    over_layers: LayerSummary = "mean"

    def of(self, signals: Signals) -> Scores:
        """Compute over_layers(over_heads(the kept components)), [citations]."""
        layers, curves = over_heads(signals[self.signal], self.components)
        return OVER_LAYERS[self.over_layers](curves[self.over_heads], layers)


class _OnFeatures(Frozen):
    """The paper's kind of classifier. Its score is the fitting library's log-odds."""

    features: list[Feature] = Field(min_length=1)

    @property
    def signals(self) -> list[str]:
        """The names of the signals that it reads."""
        return [feature.signal for feature in self.features]

    def _columns(self, signals: Signals) -> NDArray[np.float64]:
        return np.stack([feature.of(signals) for feature in self.features], axis=1)


class Logistic(_OnFeatures):
    """Logistic regression, with the scaling folded into the weights."""

    kind: Literal["logistic"] = "logistic"
    intercept: FiniteFloat
    weights: list[FiniteFloat]

    def score(self, signals: Signals) -> Scores:
        """Compute features · weights + intercept, [citations]."""
        return self._columns(signals) @ self.weights + self.intercept


class Split(Frozen):
    """A node of a decision tree; a number is a leaf."""

    feature: NonNegativeInt
    threshold: FiniteFloat
    at_most: "Split | FiniteFloat"
    above: "Split | FiniteFloat"


def _descend(node: Split | float, columns: NDArray[np.float64]) -> Scores:
    if not isinstance(node, Split):
        return np.full(len(columns), node)
    at_most = columns[:, node.feature] <= node.threshold
    return np.where(at_most, _descend(node.at_most, columns), _descend(node.above, columns))


class Trees(_OnFeatures):
    """Gradient-boosted trees, from LightGBM."""

    kind: Literal["lightgbm"] = "lightgbm"
    trees: list[Split | FiniteFloat] = Field(min_length=1)

    def score(self, signals: Signals) -> Scores:
        """Sum the leaves that each citation reaches, [citations]."""
        columns = self._columns(signals)
        return np.asarray(np.sum([_descend(tree, columns) for tree in self.trees], axis=0))


class Steps(Frozen):
    """A step function of one feature; a value equal to a cut takes the step above it."""

    cuts: list[FiniteFloat]
    scores: list[FiniteFloat]

    @model_validator(mode="after")
    def _one_score_per_step(self) -> Self:
        if len(self.scores) != len(self.cuts) + 1:
            raise ValueError("there must be one score more than there are cuts")
        return self


class Additive(_OnFeatures):
    """An explainable boosting machine: one step function per feature."""

    kind: Literal["ebm"] = "ebm"
    intercept: FiniteFloat
    shapes: list[Steps]

    def score(self, signals: Signals) -> Scores:
        """Compute Σ shape(feature) + intercept, [citations]."""
        parts = [
            np.take(shape.scores, np.searchsorted(shape.cuts, column, side="right"))
            for shape, column in zip(self.shapes, self._columns(signals).T, strict=True)
        ]
        return np.asarray(np.sum(parts, axis=0) + self.intercept)


Classifier = Annotated[Linear | Logistic | Trees | Additive, Field(discriminator="kind")]
