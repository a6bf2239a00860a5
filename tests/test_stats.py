import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import cohen_kappa_score, f1_score, precision_score, roc_auc_score

from citetrace import stats
from citetrace.stats import Bootstrap


def test_each_measure_equals_the_librarys_on_the_resampled_rows():
    random = np.random.default_rng(0)
    positive = random.random(300) < 0.3
    scores = (positive + random.normal(size=300)).round(1)  # with ties
    flagged = scores > 0.5
    weights = Bootstrap(np.arange(300) // 6).weights[:4]
    pairs = [
        (stats.auc(weights, positive, scores), roc_auc_score, scores),
        (stats.pearson(weights, positive, scores), lambda *both: pearsonr(*both).statistic, scores),
        (stats.f1(weights, positive, flagged), f1_score, flagged),
        (stats.kappa(weights, positive, flagged), cohen_kappa_score, flagged),
        (stats.rate(weights, positive, among=flagged), precision_score, flagged),
    ]
    samples = [np.repeat(np.arange(300), sample.astype(int)) for sample in weights]
    for ours, theirs, values in pairs:
        assert ours == pytest.approx([theirs(positive[rows], values[rows]) for rows in samples])


def test_auc_within_strata_ignores_their_base_rates():
    random = np.random.default_rng(0)
    strata = random.integers(2, size=2000)
    positive = random.random(2000) < 0.1 + 0.6 * strata
    assert stats.plain_auc(positive, strata) > 0.75
    assert stats.auc(np.ones((1, 2000)), positive, strata, strata) == 0.5


def test_intervals_resample_whole_groups():
    values = np.repeat(np.random.default_rng(0).normal(size=25), 16)
    by_group, by_row = (
        Bootstrap.estimate(stats.rate(Bootstrap(groups).weights, values))
        for groups in (np.arange(400) // 16, np.arange(400))
    )
    assert (by_group.high - by_group.low) / (by_row.high - by_row.low) == pytest.approx(4, rel=0.2)


def test_what_is_undefined_has_no_estimate():
    same = np.zeros(5, dtype=bool)
    assert Bootstrap.estimate(stats.kappa(Bootstrap(range(5)).weights, same, same)) is None
    assert Bootstrap.estimate(stats.rate(Bootstrap([]).weights, same[:0])) is None
