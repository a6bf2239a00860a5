"""FACTUM's feature selection, which reduces each score to one number per citation."""

import math
from itertools import product

import numpy as np

from citetrace.check.classifiers import OVER_LAYERS, Feature, Values, over_heads
from citetrace.check.scorers.features import AXES
from citetrace.stats import Flags


def correlation(values: Values, labels: Flags) -> Values:
    """Compute Pearson's r of each component of [citations, ...] with the labels; 0 for a constant one."""
    columns = values.reshape(len(values), -1)
    columns, centred = columns - columns.mean(axis=0), labels - labels.mean()
    spread = np.sqrt(np.einsum("ij,ij->j", columns, columns) * (centred @ centred))
    return np.asarray(centred @ columns / np.where(spread > 1e-9, spread, np.inf)).reshape(values.shape[1:])


def select_feature(score: str, values: Values, labels: Flags, percent: int) -> Feature:
    """Keep the top `percent` of a score's heads or layers by |r|, and choose their summary with the highest |r|.

    values: [citations, layers, heads] or [citations, layers]; or [citations, summaries], of which one is chosen.
    """
    if "layer" not in AXES[score]:
        return Feature(signal=score, components=[_strongest(values, labels)])
    ranked = np.argsort(-np.abs(correlation(values, labels)), axis=None, kind="stable")
    components = np.sort(ranked[: math.ceil(len(ranked) * percent / 100)]).tolist()
    layers, curves = over_heads(values, components)
    summaries = [pair for pair in product(curves, OVER_LAYERS) if values.ndim == 3 or pair[0] == "mean"]
    candidates = np.stack([OVER_LAYERS[second](curves[first], layers) for first, second in summaries], axis=1)
    first, second = summaries[_strongest(candidates, labels)]
    return Feature(signal=score, components=components, over_heads=first, over_layers=second)


def _strongest(columns: Values, labels: Flags) -> int:
    """Find the column with the highest |r|; of equals, the last."""
    return int(np.argsort(np.nan_to_num(np.abs(correlation(columns, labels)), nan=-1), kind="stable")[-1])
