"""What users stored with the release opens whole."""

import csv
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from released.public import DETECTORS, assert_holds, assert_same_results, command, read_json, read_lines, succeed

from citetrace import Failure, Result, Trace


@pytest.mark.parametrize("name", DETECTORS)
def test_a_detector_gives_the_same_hash_risks_verdicts_and_signals(name):
    succeed("check", "answers.jsonl", "--detector", f"detectors/{name}.json", "-o", "now.jsonl")
    assert_same_results(read_lines("now.jsonl"), read_lines(f"results/{name}.jsonl"))


@pytest.mark.parametrize("name", DETECTORS)
def test_results_open_whole(name):
    for stored in read_lines(f"results/{name}.jsonl"):
        assert_holds(json.loads(Result.model_validate_json(json.dumps(stored)).to_json()), stored)


def test_a_failure_opens_whole():
    (stored,) = (line for line in read_lines("journal/whole.jsonl") if "error" in line)
    assert_holds(json.loads(Failure.model_validate(stored).to_json()), stored)


def resume(output):
    run = command("check", "journal/answers.jsonl", "--detector", "detectors/reread.json", "-o", output, "--resume")
    assert run.status == 2  # for the one bad record
    assert "cannot resume" not in run.err


def test_an_interrupted_run_is_finished():
    output = Path("journal/stopped.jsonl")
    kept, _, torn = output.read_bytes().rpartition(b"\n")
    assert torn
    resume(output)
    assert output.read_bytes().startswith(kept)
    assert_same_results(read_lines(output), read_lines("journal/whole.jsonl"))


def test_an_interrupted_run_to_csv_is_finished():
    def rows(path):
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return [
                {"risk": float(row["risk"] or -1), "id": row["id"], "verdict": row["verdict"]}
                for row in csv.DictReader(file)
                if row["verdict"]
            ]

    resume("journal/stopped.csv")
    assert_holds(rows("journal/stopped.csv"), rows("journal/whole.csv"), 1e-3)


def test_a_filled_sheet_gives_the_same_labels():
    succeed("label", "labels/answers.jsonl", "--sheet", "labels/sheet.csv", "-o", "now.jsonl")
    assert_holds(read_lines("now.jsonl"), read_lines("labels/labelled.jsonl"))


def test_labelled_records_agree_with_their_sheet():
    report = succeed("label", "labels/labelled.jsonl", "--compare", "labels/sheet.csv", "--format", "json")
    assert_holds(json.loads(report)["agreements"], read_json("labels/report.json")["agreements"], 1e-3)


def test_labelled_records_recalibrate_a_detector():
    succeed("fit", "labels/labelled.jsonl", "--recalibrate", "detectors/fast.json", "-o", "now.json")
    now, stored = read_json("now.json"), read_json("detectors/fast.json")
    for count in ("questions", "citations", "unsupported"):
        assert now["fitted_on"][count] == stored["fitted_on"][count]


def test_a_trace_loads_whole():
    assert_holds(json.loads(Trace.load("trace.json").to_json()), read_json("trace.json"))
    assert_holds(json.loads(succeed("draw", "trace.json", "--format", "json")), read_json("trace.json"))


def test_a_trace_draws():
    trace = Trace.load("trace.json")
    for page in (trace.to_html(trace), succeed("draw", "trace.json", "--format", "html")):
        assert "<svg" in page
        assert "forest" in page
    for picture in (trace.curve_svg(), trace.network_svg(), succeed("draw", "trace.json", "--format", "svg")):
        assert ElementTree.fromstring(picture).tag.endswith("svg")
    assert "forest" in succeed("draw", "trace.json")
    arrays = trace.arrays()
    with np.load("trace.npz") as stored:
        for name in set(stored) - {"header"}:
            np.testing.assert_array_equal(arrays[name], stored[name])
