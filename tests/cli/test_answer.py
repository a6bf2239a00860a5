"""`answer` with a fix, and with its citations re-chosen."""

import json

import pytest
import tiny
import torch
from made_fix import made_fix

from citetrace import Checker, Fix
from citetrace.model.edits import Edit

QUESTION = {"question": "What?", "sources": ["The house table window garden.", "The river money forest trunk."]}


@pytest.fixture
def question(tmp_path):
    (tmp_path / "question.jsonl").write_text(json.dumps(QUESTION))
    return tmp_path / "question.jsonl"


@pytest.fixture
def fix_file(model_folder, tmp_path):
    made_fix(model_folder, Edit(directions={1: torch.linspace(-3, 3, 32)})).save(tmp_path / "fix.json")
    return tmp_path / "fix.json"


def test_a_steered_report_is_what_the_stock_model_writes_under_the_fix(citetrace, question, fix_file, tmp_path):
    status, out, _ = citetrace("answer", question, "--steer", fix_file, "--max-tokens", 8, "--format", "jsonl")
    report, fix, stock, tokenizer = json.loads(out), Fix.load(fix_file), tiny.model(), tiny.tokenizer()
    prompt = tokenizer(report["prompt"], add_special_tokens=False, return_tensors="pt").input_ids

    def generate():
        ids = stock.generate(prompt, max_new_tokens=8, do_sample=False, eos_token_id=[0, 1, 2], pad_token_id=2)
        return tokenizer.decode(ids[0, prompt.shape[1] :], skip_special_tokens=True).rstrip()

    with fix.applied(stock):
        steered = generate()
    assert (status, report["answer"], report["fix"]) == (0, steered, fix.report.sha256)
    assert steered != generate()


def test_a_fix_reaches_neither_the_detector_nor_the_cache(citetrace, question, fix_file, detector_file, tmp_path):
    options = ["--constrained", "--max-tokens", 8, "--format", "jsonl", "--cache", tmp_path / "kept"]
    report = json.loads(citetrace("answer", question, "--steer", fix_file, "--detector", detector_file, *options)[1])
    risks = [one.risk for one in Checker(detector_file).check(report).citations]
    assert [one["risk"] for one in report["check"]["citations"]] == pytest.approx(risks, abs=2e-4) != []
    assert [path for path in (tmp_path / "kept").rglob("*") if path.is_file()] == []


def test_a_fix_for_another_model_writes_nothing(citetrace, question, fix_file, tmp_path):
    other = tiny.save(tmp_path / "other", seed=1)
    status, _, err = citetrace("answer", question, "--steer", fix_file, "--model", other, "-o", tmp_path / "out.jsonl")
    assert (status, "has other weights" in err, (tmp_path / "out.jsonl").exists()) == (2, True, False)


def test_a_replay_detector_can_neither_rechoose_nor_read_a_steered_writer(citetrace, question, fix_file):
    for option in (["--rechoose"], ["--steer", fix_file]):
        status, _, err = citetrace("answer", question, "--detector", "factum", *option)
        assert (status, option[0] in err) == (2, True)


def test_what_was_rechosen_is_listed_only_if_it_was_sought(citetrace, question, model_folder, detector_file):
    ask = ["answer", question, "--model", model_folder, "--detector", detector_file, "--format", "jsonl"]
    plain, sought = (json.loads(citetrace(*ask, "--max-tokens", 2, *more)[1]) for more in ([], ["--rechoose"]))
    assert ("rechosen" in plain, sought["rechosen"]) == (False, [])
