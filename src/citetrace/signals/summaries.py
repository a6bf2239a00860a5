"""FACTUM's section 4.5: from a score at every head and layer down to one number."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]
HeadSummary = Literal["mean", "std"]
LayerSummary = Literal["mean", "std", "slope", "fft"]


def over_heads(values: Values, kept: NDArray[np.bool_]) -> dict[HeadSummary, Values]:
    """values: [citations, layers, heads]; kept: [layers, heads]. Returns [citations, layers with a kept head]."""
    components = np.flatnonzero(kept)
    in_layer = components[:, None] // kept.shape[1] == np.flatnonzero(kept.any(axis=1))
    averaging = in_layer / in_layer.sum(axis=0)
    chosen = values.reshape(len(values), -1).take(components, axis=1)
    mean = chosen @ averaging
    chosen -= mean.take(in_layer.argmax(axis=1), axis=1)
    return {"mean": mean, "std": np.sqrt(np.square(chosen, out=chosen) @ averaging)}


def _slope(curve: Values, layers: Values) -> Values:
    """Of the least-squares line through the kept layers, at their true depths."""
    centred = layers - layers.mean()
    return np.asarray(curve @ centred / ((centred**2).sum() or 1))


def _fft(curve: Values, _: Values) -> Values:
    """The amplitude of the slowest wave; the constant term would only repeat the mean."""
    return np.asarray(np.abs(np.fft.rfft(curve, axis=1)[:, 1:2]).sum(axis=1) / curve.shape[1])


# From a curve, [citations, kept layers], and those layers' numbers, to [citations].
OVER_LAYERS: dict[LayerSummary, Callable[[Values, Values], Values]] = {
    "mean": lambda curve, _: curve.mean(axis=1),
    "std": lambda curve, _: curve.std(axis=1),
    "slope": _slope,
    "fft": _fft,
}
