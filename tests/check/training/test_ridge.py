import numpy as np
import pytest

from citetrace.check.training import ridge
from citetrace.check.training.dataset import Dataset
from citetrace.check.training.heads import cross_validate
from citetrace.stats import calibration_error, plain_auc


def dataset(gain, unsupported, groups):
    return Dataset(
        {"gain": gain},
        unsupported,
        np.full(len(gain), -1),
        np.full(len(gain), "labelled"),
        groups,
        groups * 0,
        np.ones(len(gain)),
    )


def out_of_fold(data, train):
    risks, flagged = cross_validate(data, train, lambda folds, *_: folds)
    return risks[0], flagged[0]


def test_noise_that_identifies_the_question_scores_at_chance_unless_questions_leak():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 4)
    gain = random.normal(size=(120, 150))[groups] + 0.05 * random.normal(size=(480, 150))
    unsupported = (random.random(120) < 0.4)[groups]
    honest, _ = out_of_fold(dataset(gain, unsupported, groups), ridge.train)
    leaky, _ = out_of_fold(dataset(gain, unsupported, np.arange(480)), ridge.train)
    assert 0.35 < plain_auc(unsupported, honest) < 0.62
    assert plain_auc(unsupported, leaky) > 0.9


def test_risks_are_calibrated_and_the_threshold_keeps_its_budget_on_new_data():
    random = np.random.default_rng(0)
    gain = random.normal(loc=50, scale=[10, 0.1, 0], size=(12_000, 3))
    truth = 1 / (1 + np.exp(2 - 0.15 * (gain[:, 0] - 50)))
    data = dataset(gain, random.random(12_000) < truth, np.arange(12_000) // 20)
    trained, new = ridge.train(data.take(np.arange(4000))), data.take(np.arange(4000, 12_000))
    risks = trained.risks(new.signals)
    assert np.abs(risks - truth[4000:]).mean() < 0.02
    once = np.ones((1, len(new)))
    assert calibration_error(once, new.unsupported, risks) < 0.02 < calibration_error(once, new.unsupported, risks**0.7)
    assert (risks[~new.unsupported] >= trained.thresholds().citation).mean() == pytest.approx(0.1, abs=0.02)
