"""A detector with a verifier, fitted to a tiny random entailment model, through every way of using one."""

import json
import shutil

import numpy as np
import pytest
import tiny
import torch

from citetrace import Checker, CitetraceError
from citetrace.check.answers import Answer
from citetrace.check.detector import load_detector
from citetrace.check.scorers.probe import ProbeInput, load_probes
from citetrace.io.records import Record

CLAIM, OTHER = "The house table window garden book water", "The river money forest trunk tree bank"
SOURCES = [f"{CLAIM}.", f"{OTHER}.", "The car place person food."]


@pytest.fixture(scope="module")
def checker(verifier_file):
    return Checker(verifier_file, precision="float32")


def risks(result):
    return [one.risk for one in (*result.citations, *result.claims)]


def test_a_wrong_source_is_flagged_explained_and_repaired(checker):
    answer = f"{OTHER} [2]. {CLAIM} [3]."
    result = checker.check(sources=SOURCES, answer=answer)
    good, bad = result.claims
    assert result.repaired == f"{OTHER} [2]. {CLAIM} [1]."
    assert (good.verdict, good.kind, bad.verdict, bad.decided_by) == ("ok", None, "wrong_source", "detector")
    assert bad.kind in ("contradicted", "unsupported", "partly_supported")
    assert bad.unsupported
    assert all(span.of(answer) in CLAIM for span in bad.unsupported)


def test_signals_that_were_not_computed_are_null(checker):
    signals = checker.check(sources=SOURCES, answer=f"{CLAIM} [1].").citations[0].signals
    assert (signals["overlap"], signals["gain"], signals["cas"]) == (1, None, None)
    assert isinstance(signals["entailment"], float)


def test_neither_markup_nor_neighbours_change_a_risk(checker):
    record = {"sources": SOURCES, "answer": f"{CLAIM} [1]. {OTHER} [1][3]."}
    dressed = record | {
        "answer": record["answer"].replace("house", "**house** 🏠").replace("tree", "[tree](http://a.b/c)")
    }
    alone = checker.check(record)
    assert [risks(result) for result in checker.check_many([dressed, record])] == [risks(alone)] * 2


def test_a_claim_past_the_window_is_unchecked_and_a_source_past_it_is_not(checker):
    result = checker.check(
        sources=["The old town. " * 3000 + SOURCES[0]], answer=f"{CLAIM} [1]. The{' house' * 300} [1]."
    )
    assert [(one.verdict, one.reason) for one in result.claims][1] == ("unchecked", "too_long")
    assert result.citations[0].evidence.start == len("The old town. ") * 3000


def test_the_probe_is_the_mean_of_its_folds_and_a_citation_fails_by_either_part(verifier_file):
    (probe,) = load_probes(load_detector(verifier_file).read_probes()).values()
    chance = np.random.default_rng(0)
    states, summary = (chance.normal(size=shape).astype(np.float16) for shape in ((5, 7, 32), (5, 32)))
    one = ProbeInput(states, summary, np.float32([1, -1]), probe.scalar_mean[2:].numpy())
    folds = [probe.predict(one, fold) for fold in range(5)]
    assert probe.predict(one).faults[1] == pytest.approx(np.mean([fold.faults[1] for fold in folds]), abs=1e-5)
    by_token, scalars = probe.standardise(one)
    fault = probe.networks[2]([by_token], scalars[None])[0][0, 0].sigmoid().item()
    no_support = probe.no_support(torch.from_numpy(one.pooled()))[2].sigmoid().item()
    assert 1 / (1 + np.exp(-folds[2].faults[0])) == pytest.approx(1 - (1 - fault) * (1 - no_support), abs=1e-5)


def test_missing_or_other_probes_and_other_weights_are_refused(verifier_file, tmp_path):
    moved = shutil.copy(verifier_file, tmp_path)
    with pytest.raises(CitetraceError, match=r"tiny\.safetensors: it is missing"):
        Checker(moved)
    (tmp_path / "tiny.safetensors").write_bytes(b"other")
    with pytest.raises(CitetraceError, match="not the probes"):
        Checker(moved)
    shutil.copy(verifier_file.with_suffix(".safetensors"), tmp_path)
    data = json.loads(verifier_file.read_text())
    data["verifier"]["models"][0]["name"] = str(tiny.save_entailment_model(tmp_path / "other", seed=1))
    (tmp_path / "tiny.json").write_text(json.dumps(data))
    with pytest.raises(CitetraceError, match="with other weights"):
        Checker(moved)
    with pytest.raises(CitetraceError, match="no language model"):
        Checker(verifier_file, model="any")


def test_it_is_recalibrated_evaluated_and_used_as_a_judge(citetrace, verifier_file, labelled_file, tmp_path):
    again, judged = tmp_path / "again.json", tmp_path / "judged.jsonl"
    assert citetrace("fit", labelled_file, "--recalibrate", verifier_file, "-o", again)[0] == 0
    assert (tmp_path / "again.safetensors").read_bytes() == verifier_file.with_suffix(".safetensors").read_bytes()
    assert not Checker(again).check(sources=SOURCES, answer=f"{CLAIM} [2].").passed

    evaluation = json.loads(citetrace("evaluate", labelled_file, "--detector", again, "--format", "json")[1])
    assert evaluation["reading"] == "verifier"
    assert next(row for row in evaluation["rows"] if row["method"] == "again")["auc"] > 0.9

    options = ["--judge", "verifier", "--model", again, "--format", "json"]
    report = json.loads(citetrace("label", labelled_file, "-o", judged, *options)[1])
    assert (report["judge"], report["labelled"]) == ("verifier:again", 40)
    assert report["agreements"][0]["kappa"]["value"] > 0.7


@pytest.mark.parametrize("reading", ["reread", "replay"])
def test_a_language_models_signals_can_be_added(
    citetrace, verifier_file, labelled_file, model_folder, tmp_path, reading
):
    model, both = verifier_file.with_name("model"), tmp_path / "both.json"
    options = ["--verifier", model, "--retriever", model, "--reading", reading, "--model", model_folder]
    assert citetrace("fit", labelled_file, "-o", both, *options)[0] == 0
    result = Checker(both).check(sources=SOURCES[:2], answer=f"{CLAIM} [2].")
    assert None not in (result.citations[0].signals["entailment"], result.citations[0].signals["cas"])
    assert (result.citations[0].verdict == "ok", result.claims[0].verdict is None) == (False, reading == "replay")


def test_only_a_source_about_as_close_as_the_best_is_read_for_a_repair(checker):
    answer = Answer.of(Record(sources=[*SOURCES, f"{CLAIM} too."], answer=f"{CLAIM} [2]. {OTHER} [2]."))
    misplaced, in_place = map(checker._models.scorers[0].alternatives, answer.citations())
    assert [one.sources for one in misplaced] == [("1",), ("4",)]
    assert in_place  # the source that shares a claim's words may be the one that contradicts it


def test_a_source_is_indexed_once_for_all_answers():
    first, second = (Answer.of(Record(sources=[*before, "A. B."], answer="A.")) for before in ([], ["C."]))
    assert first.sources["1"].statements is second.sources["2"].statements
