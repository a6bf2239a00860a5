import json
from xml.etree import ElementTree

import numpy as np
import pytest

PROMPT = "Anna found a trunk in the [bold]forest\x1b[2J. It is part of a"


@pytest.fixture
def explain(citetrace, model_folder):
    return lambda *arguments: citetrace("explain", "--model", model_folder, "--resamples", 2, *arguments)


@pytest.mark.slow
def test_a_saved_trace_is_drawn_again_in_every_format(explain, citetrace, tmp_path):
    options, saved = [PROMPT, "--expected", " tree", "--trigger", "trunk"], tmp_path / "trace.json"
    assert explain(*options, "-o", saved)[:2] == (0, "")
    for chosen in ("text", "html", "svg", "json"):
        assert citetrace("draw", saved, "--format", chosen)[:2] == explain(*options, "--format", chosen)[:2]
    assert r"[bold]forest\x1b[2J" in citetrace("draw", saved)[1]
    for arguments, wanted in [([], "Pathways"), (["--layer", 1], "After layer 1")]:
        picture = ElementTree.fromstring(citetrace("draw", saved, "--format", "svg", *arguments)[1])
        assert wanted in "".join(picture.itertext())
    citetrace("draw", saved, "-o", tmp_path / "effects.npz")
    with np.load(tmp_path / "effects.npz") as stored:
        assert json.loads(stored["header"].item())["axes"]["restored_exact"] == ["site", "layer", "position"]
    assert "no layer 3" in citetrace("draw", saved, "--format", "svg", "--layer", 3)[2]
    saved.write_text('{"format_version": 1}')
    assert "not a trace: missing field 'model'" in citetrace("draw", saved)[2]


@pytest.mark.parametrize(
    ("stage", "key"), [("importance", "critical"), ("subsequence", "trigger"), ("network", "layers")]
)
def test_a_stage_runs_alone(explain, stage, key):
    assert key in json.loads(explain(PROMPT, "--stage", stage)[1])[stage]


def test_senses_are_named_on_the_command_line(explain):
    (drift,) = json.loads(explain(PROMPT, "--stage", "drift", "--senses", "trunk=tree,car")[1])["drift"]
    assert (drift["word"], drift["senses"], drift["readable"]) == ("trunk", ["tree", "car"], False)


def test_a_citation_is_explained_with_its_caveat(explain, tmp_path):
    lines = [
        {"id": name, "sources": ["A tree.", "A car."], "answer": f"It is {name} [2]."} for name in ("old", "green")
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = ["--record", tmp_path / "in.jsonl", "--citation", 1]
    status, out, err = explain(*options, "--id", "green", "--format", "json")
    assert (status, json.loads(out)["forced"]) == (0, "It is green [")
    assert "only if this model wrote the answer" in err
    assert "choose one with --id" in explain(*options)[2]


def test_a_citation_is_traced_with_its_result(explain, citetrace, verifier_file, tmp_path):
    record, results = tmp_path / "in.jsonl", tmp_path / "results.jsonl"
    record.write_text(json.dumps({"sources": ["A tree.", "A car."], "answer": "The old tree is green [3]."}))
    citetrace("check", record, "--detector", verifier_file, "-o", results)
    trace = json.loads(explain("--record", record, "--citation", 1, "--results", results, "--format", "json")[1])
    assert (trace["citation"]["verdict"], trace["outcome"]) == ("no_such_source", "wrong")
    record.write_text(record.read_text().replace("[3]", "[1]"))
    assert "not of this answer" in explain("--record", record, "--citation", 1, "--results", results)[2]


def test_a_citation_is_found_with_the_options_of_check(explain, tmp_path):
    (tmp_path / "in.jsonl").write_text(json.dumps({"sources": ["A tree.", "A car."], "said": "Old [1]. Green <0>."}))
    options = ["--field", "answer=said", "--first-id", 0, "--marker", r"<(\d)>", "--format", "json"]
    trace = json.loads(explain("--record", tmp_path / "in.jsonl", "--citation", 1, *options)[1])
    assert (trace["forced"], trace["citation"]["source"]) == ("Old [1]. Green <", "0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "the prompt is empty"),
        (["A tree", "--expected", ""], "the expected answer is empty"),
        (["A tree", "--trigger", "car"], "'car' is not in the prompt"),
        (["A tree", "--senses", "tree"], "WORD=RIGHT,WRONG"),
        (["A tree", "--format", "npz"], "name a file with -o"),
        (["A tree", "--citation", 1], "either a PROMPT"),
        ([], "either a PROMPT"),
        (["A tree", "--first-id", 0], "go with --record"),
        (["A tree", "--resume"], "--resume goes with --from"),
        (["--from", "in.jsonl", "--expected", "a"], "in its lines"),
        (["--from", "in.jsonl", "-o", "traces.html"], "writes JSON Lines"),
        (["--from", "absent.jsonl"], "no such file"),
    ],
)
def test_bad_input_is_refused_before_the_model_loads(citetrace, arguments, message):
    status, out, err = citetrace("explain", "--model", "./absent", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
