import numpy as np
import pytest
import tiny
from sklearn.metrics import roc_auc_score

from citetrace.check.reader import Reader
from citetrace.check.readings import Answer
from citetrace.check.settings import Replay, Reread
from citetrace.model.loading import load
from citetrace.records import Record
from citetrace.study import training
from citetrace.study.cache import read_cached
from citetrace.study.dataset import Dataset
from citetrace.study.metrics import auc, bootstrap, calibration_error


def dataset(gain, unsupported, groups):
    return Dataset({"gain": gain}, unsupported, ~unsupported, groups, np.zeros(len(groups), dtype=int))


def test_noise_that_identifies_the_question_scores_at_chance_unless_questions_leak():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 4)
    gain = random.normal(size=(120, 150))[groups] + 0.05 * random.normal(size=(480, 150))
    unsupported = (random.random(120) < 0.4)[groups]
    honest = training.out_of_fold(dataset(gain, unsupported, groups))
    leaky = training.out_of_fold(dataset(gain, unsupported, np.arange(480)))
    assert 0.35 < auc(unsupported, honest.risks) < 0.62
    assert auc(unsupported, leaky.risks) > 0.9


def test_risks_are_calibrated_and_the_threshold_keeps_its_budget_on_new_data():
    random = np.random.default_rng(0)
    gain = random.normal(loc=50, scale=[10, 0.1, 0], size=(12_000, 3))
    truth = 1 / (1 + np.exp(2 - 0.15 * (gain[:, 0] - 50)))
    data = dataset(gain, random.random(12_000) < truth, np.arange(12_000) // 20)
    trained, new = training.train(data.take(np.arange(4000))), data.take(np.arange(4000, 12_000))
    risks = trained.risks(new)
    assert np.abs(risks - truth[4000:]).mean() < 0.02
    assert calibration_error(new.unsupported, risks) < 0.02 < calibration_error(new.unsupported, risks**0.7)
    assert (risks[~new.unsupported] >= trained.threshold).mean() == pytest.approx(0.1, abs=0.02)


def test_auc_equals_scikit_learns_and_within_strata_ignores_their_base_rates():
    random = np.random.default_rng(0)
    strata = random.integers(2, size=2000)
    positive = random.random(2000) < 0.1 + 0.6 * strata
    assert auc(positive, strata) == pytest.approx(roc_auc_score(positive, strata))
    assert auc(positive, strata, strata) == 0.5


def test_intervals_resample_whole_groups():
    values = np.repeat(np.random.default_rng(0).normal(size=25), 16)
    by_group = bootstrap(np.arange(400) // 16, lambda rows: values[rows].mean())
    by_row = bootstrap(np.arange(400), lambda rows: values[rows].mean())
    assert (by_group.high - by_group.low) / (by_row.high - by_row.low) == pytest.approx(4, rel=0.2)


def test_the_cache_is_used_only_while_nothing_has_changed(tmp_path):
    def fresh_reads(seed=0, settings=None, text="The drug is cheap."):
        reader = Reader(load(tiny.model(seed=seed), tokenizer=tiny.tokenizer()), settings or Reread())
        answer = Answer.of(Record(sources=[text], answer="It is cheap [1][2]."))
        read, seen = reader.read, []
        reader.read = lambda answers: seen.extend(answers) or read(answers)
        (served,), (expected,) = read_cached(reader, [answer], tmp_path), read([answer])
        np.testing.assert_equal([vars(reading) for reading in served], [vars(reading) for reading in expected])
        return len(seen)

    assert [fresh_reads(), fresh_reads()] == [1, 0]
    (stored,) = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:200])
    assert [fresh_reads(), fresh_reads(seed=1), fresh_reads(settings=Replay()), fresh_reads(text="Dear.")] == [1] * 4
