"""The paper's pipeline, its saved classifiers, and the cross-validation around them."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import linregress

from citetrace.check.classifiers import Feature
from citetrace.check.detector import load_detector
from citetrace.check.evaluation import tables
from citetrace.check.evaluation.crossval import Scored, cross_validate, score_baselines
from citetrace.check.training import paper as trainer
from citetrace.check.training.dataset import Dataset
from citetrace.check.training.paper import PaperTrainer
from citetrace.check.training.selection import select_feature
from citetrace.stats import plain_auc

SHAPES = {"cas": (8, 6), "bas": (8, 6), "pfs": (8,), "pas": (8,)}
ONLY_FACTUM = ["cas_pfs"]


def noise(seed, groups=40, size=6):
    """Signals and labels both follow the group, and nothing links the two."""
    random = np.random.default_rng(seed)
    members = np.repeat(np.arange(groups), size)
    signals = {
        name: random.normal(size=(groups, *shape))[members] + 0.1 * random.normal(size=(len(members), *shape))
        for name, shape in SHAPES.items()
    }
    unsupported = (random.permutation(groups) < 0.4 * groups)[members]
    return Dataset(
        signals,
        unsupported,
        members * 0 - 1,
        np.full(len(members), "labelled"),
        members,
        members * 0,
        np.ones(len(members)),
    )


def informative():
    """For false citations, five heads of CAS are lower and one layer of PFS is higher."""
    data = noise(0, groups=400, size=1)
    data.signals["cas"][data.unsupported, 2, :5] -= 1
    data.signals["pfs"][data.unsupported, 5] += 1
    return replace(data, groups=data.groups // 4)


@pytest.mark.parametrize("percent", [10, 50, 100])
def test_the_steps_equal_a_plain_computation(percent):
    data = informative()
    values, labels = data.signals["cas"], data.unsupported
    strength = {at: abs(np.corrcoef(values[:, at[0], at[1]], labels)[0, 1]) for at in product(range(8), range(6))}
    kept = sorted(strength, key=strength.get, reverse=True)[: int(np.ceil(48 * percent / 100))]
    layers = sorted({layer for layer, _ in kept})
    expected = []
    for over_heads in (np.mean, np.std):
        curve = np.array([[over_heads([row[at] for at in kept if at[0] == n]) for n in layers] for row in values])
        wave = np.exp(-2j * np.pi * np.arange(len(layers)) / len(layers))
        several = len(layers) > 1
        slope = [linregress(layers, row).slope if several else 0 for row in curve]
        expected += [curve.mean(1), curve.std(1), slope, several * abs(curve @ wave) / len(layers)]

    components = sorted(6 * layer + head for layer, head in kept)
    summaries = product(["mean", "std"], ["mean", "std", "slope", "fft"])
    candidates = [Feature(signal="cas", components=components, over_heads=h, over_layers=d) for h, d in summaries]
    np.testing.assert_allclose([feature.of(data.signals) for feature in candidates], expected, atol=1e-9)
    best = np.argmax([abs(np.corrcoef(column, labels)[0, 1]) if np.std(column) else 0 for column in expected])
    assert select_feature("cas", values, labels, percent) == candidates[best]


def test_of_a_list_of_summaries_the_strongest_is_chosen():
    data = informative()
    assert select_feature("gain", -data.signals["pfs"], data.unsupported, 50) == Feature(signal="gain", components=[5])


def test_the_planted_features_are_found_and_k_is_tuned():
    data = informative()
    data.signals["pfs"] = data.signals["pas"]
    tuned = PaperTrainer(data).train("cas_pfs", "logistic")
    assert tuned.percent == 10
    assert tuned.trained.citations.classifier.features[0] == Feature(signal="cas", components=[12, 13, 14, 15, 16])


@pytest.mark.parametrize("classifier", ["logistic", "lightgbm", "ebm"])
def test_a_reloaded_detector_gives_the_librarys_own_probabilities(classifier, tmp_path):
    data = informative()
    seen, unseen = data.take(np.arange(300)), data.take(np.arange(200, 400))
    tuned = PaperTrainer(seen, unseen).train("factum", classifier)
    detector = load_detector("factum").model_copy(update=vars(tuned.trained))
    (tmp_path / "saved.json").write_text(detector.to_json())
    reloaded = load_detector(tmp_path / "saved.json")
    library = tuned.unseen_probabilities
    assert reloaded.citations.classifier.kind == classifier
    np.testing.assert_allclose(expit(reloaded.citations.classifier.score(unseen.signals)), library, atol=1e-12)
    np.testing.assert_array_equal(reloaded.risks(unseen.signals), tuned.trained.risks(unseen.signals))
    assert plain_auc(unseen.unsupported[100:], library[100:]) > 0.8
    # Trained on balanced classes, it gives each class the same weight.
    on_seen = expit(reloaded.citations.classifier.score(seen.signals))
    assert on_seen[seen.unsupported].mean() + on_seen[~seen.unsupported].mean() == pytest.approx(1, abs=0.03)


def assert_noise_scores_at_chance(prepare=lambda data: data):
    aucs = []
    for seed in range(4):
        data = prepare(noise(seed))
        (row,) = cross_validate(data, ["logistic"], data.folds(4), skip=ONLY_FACTUM)
        aucs.append(plain_auc(data.unsupported, row.scores))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.1)


@pytest.mark.slow
def test_noise_scores_at_chance():
    assert_noise_scores_at_chance()


@pytest.mark.slow
def test_that_check_fails_if_the_split_ignores_groups():
    with pytest.raises(AssertionError):
        assert_noise_scores_at_chance(lambda data: replace(data, groups=np.arange(len(data))))


@pytest.mark.slow
def test_that_check_fails_if_selection_moves_outside_the_folds(monkeypatch):
    def select_on_everything(data):
        def leaky(score, _values, _labels, percent):
            return select_feature(score, data.signals[score], data.unsupported, percent)

        monkeypatch.setattr(trainer, "select_feature", leaky)
        return data

    with pytest.raises(AssertionError):
        assert_noise_scores_at_chance(select_on_everything)


def test_a_test_folds_labels_change_nothing_about_its_own_scores():
    data = informative()
    data.signals["gain"] = data.signals["pas"]
    folds = data.folds(10)[:1]
    test = folds[0][1]
    flipped = replace(data, citation=data.unsupported ^ np.isin(np.arange(len(data)), test))
    results = [
        cross_validate(version, ["logistic", "ridge"], folds)
        + score_baselines(version, {"energy": data.signals["pfs"][:, -1]}, folds)
        for version in (data, flipped)
    ]
    for one, other in zip(*results, strict=True):
        np.testing.assert_array_equal((one.scores, one.flagged), (other.scores, other.flagged))
        assert one.flagged[test].any()


def test_paired_tests_tell_a_real_gain_from_none_and_are_corrected():
    data, random = informative(), np.random.default_rng(1)
    weak = data.unsupported + 3 * random.normal(size=len(data))
    scores = {
        "ecs_pks": weak,
        "cas_pfs": weak + 0.01 * random.normal(size=len(data)),
        "factum": weak + 4 * data.unsupported,
    }
    _, tests = tables.performance(data, [Scored(name, "logistic", s, s > 0.5) for name, s in scores.items()])
    on_auc = {(test.method, test.against): test.q < 0.05 for test in tests if test.metric == "auc"}
    assert on_auc == {("cas_pfs", "ecs_pks"): False, ("factum", "ecs_pks"): True, ("factum", "cas_pfs"): True}
    assert all(test.q >= test.p for test in tests)
    assert any(test.q > test.p for test in tests)


def test_signatures_give_the_direction_for_correct_citations():
    data = informative()
    scored = cross_validate(data, ["logistic"], folds := data.folds(4), skip=ONLY_FACTUM)
    cells = {(cell.score, cell.classifier): cell for cell in tables.signatures(data, scored, folds)}
    cas, pfs = cells["cas", "logistic"], cells["pfs", "logistic"]
    assert (cas.direction, pfs.direction, pfs.feature) == ("higher", "lower", "mean over layers")
    assert max(cas.p, pfs.p) < 0.001 < 0.01 < cells["bas", "logistic"].p
