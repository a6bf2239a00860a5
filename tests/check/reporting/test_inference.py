import itertools

import numpy as np
import pytest

from citetrace.check.reporting.inference import Noise, Share, change, differences, estimate, standardised


def clustered(chance, answers, mean):
    """Answers of 1 to 9 claims, which are mostly all good or all bad."""
    whole = chance.integers(1, 10, answers)
    return Share(chance.binomial(whole, chance.beta(mean, 1 - mean, answers)).astype(float), whole.astype(float))


def test_a_share_of_answers_has_agresti_and_coulls_interval():
    found = estimate(Share(np.repeat([1.0, 0], [3, 13]), np.ones(16)))
    margin = 1.96 * (0.25 * 0.75 / 20) ** 0.5
    assert (found.value, found.low, found.high) == pytest.approx((3 / 16, 0.25 - margin, 0.25 + margin), abs=1e-4)


def test_no_variation_is_no_certainty_and_no_data_is_no_figure():
    perfect, nothing = Share(np.ones(5), np.ones(5)), Share(np.zeros(5), np.zeros(5))
    assert estimate(perfect).low < 0.6
    assert change(perfect, perfect).low < -0.4
    assert (estimate(nothing), change(perfect, nothing)) == (None, None)


@pytest.mark.parametrize(("answers", "mean"), [(15, 0.7), (150, 0.7), (150, 0.95)])
def test_intervals_cover_the_truth_though_an_answers_claims_go_together(answers, mean):
    chance, covered = np.random.default_rng(0), []
    for _ in range(400):
        old, new = clustered(chance, answers, mean), clustered(chance, answers, mean - 0.1)
        one, both = estimate(old), change(old, new)
        covered.append([one.low <= mean <= one.high, both.low <= -0.1 <= both.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.035)


def test_swapping_a_pair_changes_only_the_sign_of_its_difference():
    chance = np.random.default_rng(1)
    old, new = clustered(chance, 20, 0.7), clustered(chance, 20, 0.5)
    swapped = chance.random(20) < 0.5
    first, second = (Share(*np.where(swapped, a, b)) for a, b in ((new, old), (old, new)))
    assert differences(first, second) == pytest.approx(np.where(swapped, -1, 1) * differences(old, new))
    assert np.sign(differences(old, new).sum()) == np.sign(new.value() - old.value())


def test_p_values_are_those_of_trying_every_swap(monkeypatch):
    monkeypatch.setattr("citetrace.check.reporting.inference._ANSWERS_AT_ONCE", 2)
    groups = [standardised(one) for one in np.random.default_rng(2).normal(0.6, 1, (2, 5, 3)).round()]
    largest = [
        max(*(np.array(signs[:5]) @ groups[0]), *(np.array(signs[5:]) @ groups[1]))
        for signs in itertools.product([-1, 1], repeat=10)
    ]
    noise = Noise()
    for group in groups:
        noise.add(group)
    for statistic in np.concatenate([group.sum(axis=0) for group in groups]):
        assert noise.p_value(statistic) == pytest.approx(np.mean(largest >= statistic - 1e-9), abs=0.025)
