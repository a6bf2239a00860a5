"""A review's weights in an evaluation."""

from types import SimpleNamespace

import numpy as np
import pytest

from citetrace.check.evaluation.crossval import Scored
from citetrace.check.evaluation.tables import performance


def row_of(unsupported, risks, weights):
    data = SimpleNamespace(unsupported=unsupported, weights=weights, groups=range(len(risks)), generators=[0])
    return performance(data, [Scored("mine", "saved", risks, risks > 0.5, risks)])[0][0]


def test_a_weight_counts_as_that_many_copies():
    rng = np.random.default_rng(0)
    risks, copies = rng.random(40), rng.integers(1, 6, 40)
    unsupported = rng.random(40) < risks
    weighted, plain = row_of(unsupported, risks, copies.astype(float)), row_of(unsupported, risks, np.ones(40))
    copied = row_of(unsupported.repeat(copies), risks.repeat(copies), np.ones(copies.sum()))
    for name in ("auc", "pcc", "precision", "recall", "f1", "roc", "precision_recall"):
        assert getattr(weighted, name) == getattr(copied, name) != getattr(plain, name)
    lower = np.argsort(risks)[:20].repeat(copies[np.argsort(risks)[:20]])
    assert weighted.calibration[0] == pytest.approx((risks[lower].mean(), unsupported[lower].mean()), abs=1e-3)
