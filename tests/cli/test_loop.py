"""From questions to a detector and its tables: `answer`, `label`, `fit` and `evaluate` together."""

import json
import re
import shutil
import sys

import numpy as np
import pytest
import tiny

from citetrace import Checker
from citetrace.check.scorers.replay import ReplayScorer


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def no_second_reading(monkeypatch):
    def read_nothing(_, answers):
        assert not answers
        return []

    return lambda: monkeypatch.setattr(ReplayScorer, "_measure", read_nothing)


@pytest.mark.slow
def test_the_whole_loop_reads_each_report_once(
    citetrace, labelled_file, model_folder, nli_folder, tmp_path, no_second_reading
):
    questions = [record | {"answer": None, "team": "é"} for record in read(labelled_file)[:30]]
    file, reports = write(tmp_path / "questions.jsonl", [*questions, {"sources": ["x"]}]), tmp_path / "reports.jsonl"
    no_second_reading()
    status, _, err = citetrace(
        "answer", file, "--model", model_folder, "--constrained", "--max-tokens", 8, "-o", reports
    )
    *written, failed = read(reports)
    assert (status, failed) == (2, {"id": "line 31", "error": "line 31: missing field 'question'"})
    assert "30 answers" in err
    assert all(r["team"] == "é" and "labels" not in r and r["prompt"].startswith("<s><|turn|>user") for r in written)

    judged = tmp_path / "judged.jsonl"
    assert citetrace("label", reports, "--judge", "nli", "--model", nli_folder, "-o", judged)[0] == 0
    records = read(judged)
    for number, record in enumerate(records[:-1]):  # a random judge need not give both classes
        for label in record["labels"]:
            label["support"] = "none" if number % 2 else "full"
    write(judged, records)

    status, out, _ = citetrace("evaluate", judged, "--classifier", "logistic", "--format", "json")
    evaluation = json.loads(out)
    assert (status, evaluation["model"]) == (0, str(model_folder))
    assert "nli" not in [row["method"] for row in evaluation["rows"]]
    assert "it is the judge's own method" in evaluation["notes"][0]

    detector, again = tmp_path / "mine.json", tmp_path / "again.jsonl"
    assert citetrace("fit", judged, "--method", "factum", "-o", detector)[0] == 0
    citetrace("answer", file, "--detector", detector, "--constrained", "--max-tokens", 8, "-o", again)
    assert [r.get("answer") for r in read(again)] == [r.get("answer") for r in read(reports)]
    assert read(again)[0]["check"]["citations"][0]["risk"] is not None


@pytest.mark.parametrize(
    ("options", "signals"),
    [
        (["--classifier", "lightgbm"], {"cas", "bas", "pfs", "pas"}),
        (["--method", "ecs_pks"], {"ecs", "pks"}),
        (["--method", "source_aware", "--reading", "reread"], {"gain"}),
    ],
)
def test_check_and_answer_use_the_papers_detectors(citetrace, labelled_file, model_folder, tmp_path, options, signals):
    detector, reports = tmp_path / "paper.json", tmp_path / "reports.jsonl"
    assert citetrace("fit", labelled_file, "--model", model_folder, *options, "-o", detector)[0] == 0
    file = write(tmp_path / "one.jsonl", read(labelled_file)[:1])
    citetrace(
        "answer",
        file,
        "--model",
        model_folder,
        "--detector",
        detector,
        "--constrained",
        "--max-tokens",
        8,
        "-o",
        reports,
    )
    (report,) = read(reports)
    (result,) = Checker(detector).check_many([report])
    assert len({r.citations[0].risk for r in Checker(detector).check_many(read(labelled_file))}) > 2
    assert signals <= result.citations[0].signals.keys()
    assert result.citations[0].risk == pytest.approx(report["check"]["citations"][0]["risk"], abs=2e-4)
    assert result.marked == report["check"]["marked"]


def test_a_folder_is_answered_from(citetrace, model_folder, tmp_path):
    folder = tmp_path / "notes"
    (folder / "sub" / ".git").mkdir(parents=True)
    (folder / "b.md").write_text("# Café\r\nOld.", encoding="utf-16")
    (folder / "sub" / "a.TXT").write_text("A tree.", encoding="utf-8-sig")
    (folder / "sub" / ".git" / "c.txt").write_text("Hidden.")
    (folder / "photo.png").write_bytes(b"\x89")
    ask = ["answer", folder, "--question", "Why\x1b[2J?", "--model", model_folder, "--constrained", "--max-tokens", 5]
    status, out, err = citetrace(*ask, "--format", "jsonl")
    assert json.loads(out)["sources"] == [
        {"id": "1", "title": "Café", "text": "# Café\nOld.", "file": "b.md"},
        {"id": "2", "title": "sub/a.TXT", "text": "A tree.", "file": "sub/a.TXT"},
    ]
    assert (status, "skipped what is not text" in err) == (0, True)
    _, out, _ = citetrace(*ask)
    assert ("[Source: " in out, "\x1b" in out) == (True, False)
    assert "this is an input" in citetrace(*ask, "-o", folder / "b.md", "--overwrite")[2]
    assert "with --question" in citetrace("answer", folder)[2]
    (folder / "b.md").write_bytes(b"caf\x81 noir")
    assert "b.md: not valid text" in citetrace(*ask)[2]


def test_a_replay_detector_is_refused_for_another_writer(citetrace, labelled_file, detector_file, tmp_path):
    replaying = json.loads(detector_file.read_text()) | {"reading": {"way": "replay"}}
    detector = write(tmp_path / "replay.json", [replaying])
    status, _, err = citetrace("answer", labelled_file, "--model", tiny.save(tmp_path, seed=1), "--detector", detector)
    assert (status, "--reading replay" in err) == (2, True)


@pytest.fixture
def evaluate(citetrace, labelled_file, model_folder, nli_folder):
    return lambda *options: citetrace(
        "evaluate", labelled_file, "--model", model_folder, "--nli-model", nli_folder, *options
    )


@pytest.mark.slow
def test_evaluate_gives_every_row_and_draws_again(evaluate, citetrace, tmp_path):
    saved = tmp_path / "evaluation.json"
    assert evaluate("--classifier", "logistic", "--classifier", "ridge", "-o", saved)[0] == 0
    evaluation = json.loads(saved.read_text())
    rows = {(row["method"], row["classifier"]): row for row in evaluation["rows"]}
    baselines = ["perplexity", "ln_entropy", "energy", "p_true", "p_true_source", "word_overlap", "nli"]
    assert list(rows) == [
        *((method, None) for method in baselines),
        *((method, "logistic") for method in ("ecs_pks", "cas_pfs", "factum", "source_aware")),
        ("citetrace", "ridge"),
    ]
    assert (evaluation["citations"], evaluation["folds"], rows["word_overlap", None]["auc"]) == (40, 10, 1)
    assert all(row["intervals"]["auc"][0] <= row["auc"] <= row["intervals"]["auc"][1] for row in rows.values())
    assert [case["supported"] for case in evaluation["cases"]] == [True, False]
    _, out, _ = citetrace("draw", saved)
    assert all(text in out for text in ("Logistic regression", "FACTUM", "Plain mean", "by sentence: 1: 35%"))
    assert max(map(len, out.splitlines())) <= 80


def test_the_report_in_a_browser(citetrace, labelled_file, model_folder, tmp_path, open_page):
    hostile = "</script><img src=x>"
    file = write(tmp_path / "a.jsonl", [record | {"id": hostile} for record in read(labelled_file)])
    _, out, _ = citetrace(
        "evaluate", file, "--model", model_folder, "--classifier", "logistic", "--skip", "nli", "--format", "html"
    )
    page = open_page(out)
    assert page.locator("#case").inner_text().count(hostile) == 2
    assert page.locator("#maps figure").first.locator("rect").count() == 3 * 4
    curves = page.locator("[data-row='0']:not([hidden])")
    assert curves.count() == 0
    page.get_by_label("Perplexity").check()
    assert curves.count() == 2


def test_saved_detectors_are_scored_without_refitting(citetrace, labelled_file, detector_file):
    _, out, _ = citetrace("evaluate", labelled_file, "--detector", detector_file, "--format", "json")
    evaluation = json.loads(out)
    flagged = [not result.passed for result in Checker(detector_file).check_many(read(labelled_file))]
    saved = evaluation["rows"][1]
    assert (saved["method"], saved["classifier"]) == ("tiny", "saved")
    assert saved["precision"] == pytest.approx(sum(flagged[::3]) / sum(flagged), abs=1e-4)
    assert evaluation["notes"] == ["tiny was fitted on this data, so its figures are too high."]
    for chosen in ("text", "html"):
        assert (
            "Saved detectors"
            in citetrace("evaluate", labelled_file, "--detector", detector_file, "--format", chosen)[1]
        )


@pytest.mark.parametrize("command", [["evaluate"], ["fit", "-o", "out.json", "--classifier", "ebm"]])
def test_what_cannot_work_is_an_error_before_any_model_loads(citetrace, labelled_file, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    records = read(labelled_file)
    cases = {
        "0 questions have an unsupported citation": records[1::3],
        "2 questions have an unsupported citation": [r | {"group": n % 2} for n, r in enumerate(records)],
        "no record has `labels`": [record | {"labels": None} for record in records],
        "pip install 'citetrace[classifiers]'": records,
    }
    monkeypatch.setitem(sys.modules, "interpret.glassbox", None)
    for message, content in cases.items():
        status, _, err = citetrace(*command, write(tmp_path / "in.jsonl", content), "--model", "./absent")
        assert (status, message in err) == (2, True), err


def test_labels_that_cannot_be_read_are_counted_by_their_reason(citetrace, labelled_file, tmp_path):
    status, _, err = citetrace("evaluate", labelled_file, "--model", tiny.save(tmp_path, max_position_embeddings=32))
    assert (status, "(40 too_long); --reading reread" in err) == (2, True)


def test_every_command_reads_markers_of_ones_own_as_it_reads_brackets(citetrace, labelled_file, model_folder, tmp_path):
    def work(file, *marker):
        folder = tmp_path / file.stem
        folder.mkdir()
        detector, reading = folder / "mine.json", ["--model", model_folder, *marker]
        fitted = citetrace("fit", file, "--planted", "--method", "fast", "-o", detector, "--format", "json", *reading)
        evaluated = citetrace("evaluate", file, "--detector", detector, "--format", "json", *marker)
        compared = citetrace("label", file, "--compare", shutil.copy(file, folder), "--format", "json", *marker)
        citetrace("signals", file, "-o", folder / "signals.npz", *reading)
        with np.load(folder / "signals.npz") as signals:
            cited = signals["source"].tolist()
        kappa = json.loads(compared[1])["agreements"][0]["kappa"]
        return json.loads(fitted[1])["out_of_fold"], json.loads(evaluated[1])["rows"], kappa, cited

    own = tmp_path / "own.jsonl"
    own.write_text(re.sub(r" \[(\d)\]\.", r" @\1@.", labelled_file.read_text()))
    assert citetrace("label", own, "-o", tmp_path / "none.csv")[0] == 2
    assert work(own, "--marker", r"@(\d)@") == work(labelled_file)
