import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reviewer import decide_by_words, write_results
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from citetrace import Checker, CitetraceError
from citetrace.check.classifiers import Linear
from citetrace.check.evaluate import evaluate
from citetrace.check.fit import fit
from citetrace.check.heads import Calibration, FlaggingHead, Heads
from citetrace.check.training.adaptation import adapt
from citetrace.check.training.calibration import weighted_quantiles
from citetrace.check.training.dataset import UNKNOWN, Dataset
from citetrace.check.training.heads import recalibrate
from citetrace.check.training.updating import _most_probable
from citetrace.stats import plain_auc

# It expects good scores from N(0, 1).
OLD = Heads(
    citations=FlaggingHead(
        classifier=Linear(log_odds=[], intercept=0, weights={"verifier": [1, 0]}),
        calibration=Calibration(slope=1, intercept=-2),
        good_risks=np.quantile(expit(np.random.default_rng(0).normal(size=9999) - 2), np.linspace(0, 1, 101)).tolist(),
        good_cases=9999,
        lowest_bad_risk=0,
    )
)


def world(size, seed, *, shift=0.0, apart=1.5, hint=0.0, faulty=0.3):
    random = np.random.default_rng(seed)
    bad = random.random(size) < faulty
    scores, state = random.normal(size=size) + shift + apart * bad, random.normal(size=(size, 8)) * (hint > 0)
    signals = {"verifier": np.stack([scores, scores], axis=1), "probe_state": state + hint * bad[:, None]}
    groups = np.arange(size) // 2
    return Dataset(signals, bad * 1, np.full(size, UNKNOWN), np.full(size, "labelled"), groups, groups, np.ones(size))


def tried(heads, test):
    risks = heads.risks(test.signals)
    return plain_auc(test.unsupported, risks), (risks >= heads.thresholds().citation)[~test.unsupported].mean()


@pytest.mark.parametrize("shift", [0.9, -0.9])
def test_a_hundred_labels_bring_false_alarms_to_the_budget(shift):
    test = world(4000, 99, shift=shift)
    after = [tried(adapt(OLD, world(100, seed, shift=shift))[0], test) for seed in range(3)]
    assert abs(tried(OLD, test)[1] - 0.1) > 0.08
    assert np.mean(after, axis=0) == pytest.approx([tried(OLD, test)[0], 0.1], abs=0.04)


def test_labels_move_the_ranking_and_the_held_out_figures_foretell_it():
    test, (new, lesson, _) = world(4000, 99, apart=0.5, hint=1), adapt(OLD, world(80, 0, apart=0.5, hint=1))
    assert (lesson.chosen, tried(new, test)[0] > tried(OLD, test)[0] + 0.1) == ("ranking", True)
    assert lesson.trials["ranking"].auc.low < tried(new, test)[0] < lesson.trials["ranking"].auc.high


def test_many_signals_of_noise_do_not_look_good_on_held_out_labels():
    data = world(60, 0, apart=0)
    noisy = replace(data, signals=data.signals | {"probe_state": np.random.default_rng(1).normal(size=(60, 320))})
    trials = adapt(OLD, noisy)[1].trials
    assert trials["ranking"].auc.value == pytest.approx(trials["none"].auc.value, abs=0.03)


def test_the_old_head_stays_if_nothing_is_better_or_the_labels_are_too_few():
    for data, tried_any in ((world(100, 0, shift=-2, apart=9), True), (world(8, 0), False)):
        new, lesson, _ = adapt(OLD, data)
        assert (new, lesson.chosen, bool(lesson.trials)) == (OLD, "none", tried_any)


def test_false_alarms_alone_are_enough_to_raise_the_threshold():
    new, lesson, _ = adapt(OLD, world(30, 0, shift=2, faulty=0))
    assert (lesson.chosen, lesson.trials["none"].auc) == ("threshold", None)
    assert tried(new, world(4000, 9, shift=2))[1] < 0.2


@pytest.mark.parametrize("refit", [lambda data: adapt(OLD, data)[0], lambda data: recalibrate(OLD, data)])
def test_the_weights_of_the_draws_undo_a_sample_that_is_rich_in_flags(refit):
    data, test = world(1500, 0, shift=0.9), world(4000, 9, shift=0.9)
    flagged = OLD.risks(data.signals) >= OLD.thresholds().citation
    sample = replace(data, weights=np.where(flagged, 1.0, 8.0)).take(flagged | (np.arange(1500) % 8 == 0))
    assert tried(refit(sample), test)[1] == pytest.approx(0.1, abs=0.03)
    assert tried(refit(replace(sample, weights=np.ones(len(sample)))), test)[1] < 0.06


def test_the_maths_agree_with_the_libraries():
    data = replace(world(50, 0, hint=1), weights=np.tile([0.5, 1.5], 25))
    columns, levels = data.signals["probe_state"], np.linspace(0, 1, 7)
    plain = LogisticRegression(fit_intercept=False, tol=1e-8).fit(columns, data.unsupported, data.weights)
    assert _most_probable(columns, np.zeros(50), data) == pytest.approx(plain.coef_[0], abs=1e-3)
    assert weighted_quantiles(columns[:, 0], np.full(50, 3.0), levels) == pytest.approx(
        np.quantile(columns[:, 0], levels)
    )


@pytest.fixture(scope="module")
def records(labelled_file):
    return [json.loads(line) for line in labelled_file.read_text().splitlines()]


def test_from_results_through_a_review_to_a_better_detector(citetrace, records, verifier_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("citetrace.server.review.serve_review", decide_by_words)
    jumpy = json.loads(verifier_file.read_text()) | {"name": "jumpy"}
    for head in ("citations", "claims"):
        jumpy[head] |= {"good_risks": [0, 0], "lowest_bad_risk": 0}
    (tmp_path / "jumpy.json").write_text(json.dumps(jumpy))
    (tmp_path / "tiny.safetensors").symlink_to(verifier_file.with_suffix(".safetensors"))
    write_results(tmp_path / "run.jsonl", Checker("jumpy.json", keep_text=True).check_many(records))

    status, out, _ = citetrace("review", "run.jsonl")
    assert (status, "26 supported, 14 not supported" in out) == (0, True)
    command = out.partition("To learn from them: citetrace ")[2].split()
    assert command == ["fit", "run.review.jsonl", "--from", "jumpy.json", "-o", "reviewed.json"]
    status, out, err = citetrace(*command)
    assert (status, err, "40 citations, 14 faulty" in out, out.count("Taken: the new")) == (0, "", True, 2)
    assert max(map(len, out.splitlines())) <= 80
    before, after = evaluate("run.review.jsonl", detectors=["jumpy.json", "reviewed.json"]).rows[1:]
    assert (before.precision < 0.5, after.precision > 0.75, after.recall) == (True, True, 1)

    with (tmp_path / "run.review.jsonl").open("a") as grown:
        grown.write('{"format_version":1,"review":"undo","pool":"other","position":0}\n')
    status, _, err = citetrace("fit", "run.review.jsonl", "--from", "reviewed.json", "-o", "again.json")
    assert (status, "'reviewed' has learned from this file already" in err) == (2, True)


def test_fit_takes_records_or_a_frame_and_keeps_a_detector_that_it_cannot_improve(records, verifier_file, tmp_path):
    fitted = fit([*records, {"id": "41", "error": "no answer"}], start=verifier_file)
    assert (fitted.report.adaptation.citations.good, fitted.report.adaptation.changed) == (26, False)
    assert fit(pd.DataFrame(records), start=verifier_file).report == fitted.report
    old, kept = (Checker(path).check(records[0]) for path in (verifier_file, fitted.save(tmp_path / "kept.json")))
    assert (kept.detector.name, kept.citations, kept.claims) == ("kept", old.citations, old.claims)


@pytest.mark.parametrize(("name", "tried"), [("reread", 3), ("lightgbm", 2)])
def test_fit_starts_from_a_released_detector_on_a_language_model(records, name, tried, tmp_path):
    released = Path(__file__).parents[2] / "released" / "fixtures"
    model = str(released / "model")
    fitted = fit(records[:18], start=released / "detectors" / f"{name}.json", model=model)
    lesson = fitted.report.adaptation.citations
    assert (lesson.good, lesson.faulty, len(lesson.trials)) == (12, 6, tried)
    assert Checker(fitted.save(tmp_path / "new.json"), model=model).check(records[0]).citations[0].risk > 0


def test_what_cannot_be_fitted_is_refused_before_a_model_loads(records, monkeypatch):
    monkeypatch.setattr("citetrace.check.training.labelled.Study", None)
    for message, given, options in (
        ("good citations or claims: 6, in 6 questions; at least 10", records[:9], {"start": "default"}),
        ("good citations or claims: 26, in 1 question;", [one | {"group": 1} for one in records], {"start": "fast"}),
        ("--from goes without", records, {"start": "default", "planted": True}),
        ("record 2: missing field 'answer'", [records[0], {"sources": ["A."]}], {}),
        ("not a dict", records[0], {}),
        ("unknown method 'best'", records, {"method": "best"}),
        ("unknown field 'reply'", records, {"fields": {"reply": "answer"}}),
    ):
        with pytest.raises(CitetraceError, match=message):
            fit(given, **options)
