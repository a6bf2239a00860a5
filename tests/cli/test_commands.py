import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tiny

CLAIM = "The house table window garden book water"
SOURCES = [f"{CLAIM}.", "The river money forest trunk tree bank."]
GOOD = json.dumps({"id": "good", "sources": SOURCES, "answer": f"{CLAIM} [1]."})
FLAGGED = json.dumps({"id": "flagged", "sources": SOURCES, "answer": f"{CLAIM} [2]."})
UNCHECKED = json.dumps({"sources": [""], "answer": "A claim [1]."})


@pytest.fixture
def answers(tmp_path):
    def write(*lines):
        (tmp_path / "answers.jsonl").write_text("\n".join(lines))
        return tmp_path / "answers.jsonl"

    return write


@pytest.fixture
def check(citetrace, detector_file):
    return lambda *arguments: citetrace("check", "--detector", detector_file, *arguments)


@pytest.mark.slow
def test_help_and_a_missing_file_need_no_torch():
    for arguments in (
        ["--help"],
        ["check", "--help"],
        *([command, "missing.jsonl"] for command in ("answer", "label", "check", "evaluate", "signals", "draw")),
        ["fit", "missing.jsonl", "-o", "never.json"],
    ):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "citetrace", *arguments], capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in imported
        assert not imported & {"torch", "transformers", "sklearn"}, arguments


def test_the_terminal_view_shows_the_doubt_and_its_evidence(check, answers):
    status, out, err = check(answers(GOOD, FLAGGED))
    assert (status, err) == (0, "")
    assert f"{CLAIM} [1]." in out
    assert "[2]* wrong source, risk 0." in out
    assert f"[1] says {SOURCES[0]}" in " ".join(out.split())
    assert out.endswith("2 answers, 2 citations: 1 ok, 1 wrong source. 2 claims: 1 ok, 1 wrong source.\n")


def test_the_summary_gives_the_worst_answers_first_and_rates(check, answers):
    worse = json.dumps({"id": "worse", "sources": SOURCES, "answer": f"{CLAIM} [2]. {CLAIM} [3]."})
    _, out, err = check(answers(GOOD, FLAGGED, worse), "--format", "jsonl", "--summary")
    rows = [" ".join(line.split()) for line in err.splitlines()]
    assert (len(out.splitlines()), rows[1][:12], rows[2][:14]) == (3, "worse 2 of 2", "flagged 1 of 1")
    assert {"1 1 0 (0%) 0 (0%)", "2 2 2 (100%) 0 (0%)", "under 50 words 4 3 (75%) 0 (0%)"} <= set(rows)


def test_standard_input_with_a_marker_of_ones_own(check, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"Answer;Context\n{CLAIM} <<0>>.;{CLAIM}".encode())))
    status, out, _ = check("-", "--marker", r"<<(\d)>>", "--first-id", 0, "--format", "jsonl", "--fail-on-flag")
    assert (status, json.loads(out)["citations"][0]["source"]) == (0, "0")


def test_users_text_cannot_style_or_steer_the_terminal(check, answers):
    hostile = "[bold]\x1b[2J:smile:\u202e"
    _, out, _ = check(answers(json.dumps({"id": hostile, "sources": [hostile], "answer": f"{hostile} [1][5]"})))
    assert out.count(r"[bold]\x1b[2J:smile:\u202e") >= 3
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("lines", "expected"), [([GOOD], 0), ([GOOD, FLAGGED], 1), ([UNCHECKED], 1), ([FLAGGED, "{x"], 2)]
)
def test_fail_on_flag(check, answers, lines, expected):
    assert check(answers(*lines), "--fail-on-flag")[0] == expected


def test_good_records_are_written_around_bad_ones(check, answers, tmp_path):
    file = answers(GOOD, "{oops", '{"id": "x", "sources": []}', FLAGGED)
    status, out, err = check(file, "-o", tmp_path / "out.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert (status, out) == (2, "")
    assert [line["id"] for line in lines] == ["good", None, "x", "flagged"]
    assert lines[2] == {"id": "x", "error": "line 3: missing field 'answer'"}
    assert f"{file}: line 2: broken JSON" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jsonl"], "missing.jsonl: no such file"),
        (["empty.jsonl"], "empty.jsonl: the file is empty"),
        (["answers.jsonl", "--marker", "("], "not a regular expression"),
        (["answers.jsonl", "--max", "words=3"], "--max takes NAME=VALUE"),
        (["answers.jsonl", "--resume"], "--resume needs -o"),
        (["answers.jsonl", "-o", "out.png"], "no format ends in .png"),
        (["."], "is a directory"),
        ([], "give either a FILE"),
        (["answers.jsonl", "--detector", "nope"], "no detector 'nope'"),
        (["answers.jsonl", "--model", "./no/such/folder"], "unknown model './no/such/folder'"),
        (["answers.jsonl", "--model", "."], "it has no config.json"),
        (["answers.jsonl", "--device", "cuda:99"], "device 'cuda:99' is not available"),
        (["answers.jsonl", "--device", "gpu"], "unknown device 'gpu'"),
        (["answers.jsonl", "-o", "answers.jsonl", "--overwrite"], "this is an input"),
        (["answers.jsonl", "-o", "empty.jsonl"], "add --overwrite"),
        (["answers.jsonl", "-o", "no/out.jsonl"], "there is no folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(check, answers, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.jsonl").write_text("\n")
    file = answers(GOOD)
    status, out, err = check(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert file.read_text() == GOOD


@pytest.mark.slow
def test_no_network_on_first_use(tmp_path):
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-m", "citetrace", "doctor"], capture_output=True, text=True, env=offline)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "not downloaded yet and the Hugging Face Hub cannot be reached" in done.stderr


def test_pickled_or_damaged_weights_are_refused(citetrace, tmp_path):
    weights = tiny.save(tmp_path) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:500])
    assert "cannot load model" in citetrace("doctor", "--model", tmp_path)[2]
    weights.rename(tmp_path / "pytorch_model.bin")
    assert "model.safetensors" in citetrace("doctor", "--model", tmp_path)[2]


def test_doctor_reports_limits(citetrace, tmp_path):
    status, out, _ = citetrace("doctor", "--model", tiny.save(tmp_path, "mistral"), "--format", "json")
    limited = [finding["check"] for finding in json.loads(out)["findings"] if finding["status"] == "limited"]
    assert (status, limited) == (0, ["sliding window", "detector"])


def test_a_replay_detector_is_fitted_and_used(citetrace, labelled_file, model_folder, answers, tmp_path):
    detector = tmp_path / "replay.json"
    options = ["--model", model_folder, "--reading", "replay", "--cache", tmp_path / "cache", "--format", "json"]
    status, out, _ = citetrace("fit", labelled_file, "-o", detector, *options)
    assert (status, json.loads(out)["citations"]) == (0, 40)
    assert json.loads(out)["out_of_fold"]["auc"]["value"] > 0.9
    _, out, _ = citetrace("check", answers(GOOD, FLAGGED), "--detector", detector, "--format", "jsonl")
    good, flagged = (json.loads(line)["citations"][0]["risk"] for line in out.splitlines())
    assert good < flagged


def test_too_few_labels_is_an_error_before_any_model_loads(citetrace, labelled_file, answers, tmp_path):
    few = answers(*labelled_file.read_text().splitlines()[:6])
    status, _, err = citetrace("fit", few, "-o", tmp_path / "out.json", "--model", "./absent")
    assert status == 2
    assert "too few labels: 2 questions" in err


def test_signals_writes_the_good_records(citetrace, model_folder, answers, tmp_path):
    status, _, err = citetrace("signals", answers(GOOD, "{"), "--model", model_folder, "-o", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as stored:
        assert (status, stored["record"].tolist()) == (2, ["good"])
    assert "line 2" in err


def test_signals_keeps_to_the_limits_that_it_is_given(citetrace, model_folder, answers, tmp_path):
    many = answers(json.dumps({"sources": ["A tree."] * 2001, "answer": "A tree [2001]."}))
    command = ["signals", many, "--model", model_folder, "-o", tmp_path / "out.npz"]
    assert "raise it with --max" in citetrace(*command)[2]
    assert citetrace(*command, "--max", "sources=2001")[0] == 0
