"""`citetrace compare` and `explain --method`, on a tiny model."""

import csv
import json
import subprocess
import sys

import pytest
import tiny

from citetrace.trace.compare.explainers import EXPLAINERS, perturbations
from citetrace.trace.compare.suites import halogen

HOSTILE = "<script>alert(1)</script>[bold]\x1b[2J"
ITEMS = [
    {
        "id": HOSTILE,
        "task": HOSTILE,
        "prompt": f"Anna found a {HOSTILE} trunk. It is a",
        "expected": " tree",
        "raw": True,
    },
    {
        "id": "b",
        "prompt": "The house by the river has a garden and a",
        "expected": " book",
        "foil": " car",
        "raw": True,
    },
    {"id": "short", "prompt": "The house", "expected": "old"},
    {"id": "d", "prompt": "Maria sold the drug in every town"},
]


@pytest.fixture
def suite(tmp_path):
    (path := tmp_path / "prompts.jsonl").write_text("".join(json.dumps(item) + "\n" for item in ITEMS))
    return path


@pytest.fixture
def compare(citetrace, model_folder):
    def run(*arguments):
        status, out, err = citetrace(
            "compare", "--model", model_folder, "--resamples", 2, "--format", "json", *arguments
        )
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.mark.slow
def test_every_method_is_scored_and_a_failed_item_is_named(compare, citetrace, suite, tmp_path):
    report = compare(suite, "--checks")
    assert {row["method"]: row["faithfulness"]["n"] for row in report["methods"]} == dict.fromkeys(EXPLAINERS, 3)
    assert [(one["id"], "content words" in one["error"]) for one in report["skipped"]] == [("short", True)]
    assert report["items"][0]["stability"]["edges_randomised"] < report["items"][0]["stability"]["edges_resampled"]
    assert [item["behaviour"]["verdict"] for item in report["items"]][::2] == ["wrong", "unverified"]
    (saved := tmp_path / "saved.json").write_text(json.dumps(report))
    text = citetrace("draw", saved)[1]
    assert ("short failed on" in text, r"[bold]\x1b[2J" in text, "\x1b" in text) == (True, True, False)


@pytest.mark.slow
@pytest.mark.browser
def test_the_page_keeps_text_as_text(citetrace, model_folder, suite, open_page):
    options = ["--model", model_folder, "--methods", "dst,random", "--resamples", 2, "--format", "html"]
    page = open_page(citetrace("compare", suite, *options)[1])
    page.click("#items summary")
    assert "<script>alert(1)</script>" in page.inner_text("#items details p")
    assert page.locator("script").count() == 0
    assert page.locator("#landmarks .chart").count() == 1


@pytest.mark.slow
def test_a_stopped_run_carries_on_and_gives_what_it_had(compare, citetrace, model_folder, monkeypatch):
    calls, lime = [], perturbations.lime

    def stopping(runner):
        calls.append(runner.case.request.prompt)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return lime(runner)

    monkeypatch.setattr(perturbations, "lime", stopping)
    options = ["shortcuts", "--methods", "lime,random", "--limit", 4]
    assert citetrace("compare", "--model", model_folder, "--resamples", 2, *options)[0] != 0
    report = compare(*options)
    assert (len(calls), len(set(calls)), len(report["items"])) == (5, 4, 4)
    assert compare(*options) == report
    assert len(calls) == 5


@pytest.mark.slow
def test_the_cheap_study_spans_models_and_agrees_with_a_trace(compare, citetrace, model_folder, tmp_path):
    other = tiny.save(tmp_path / "other", "olmo2")
    report = compare("racing-thoughts", "--model", other, "--methods", "none", "--limit", 12, "--form", "yes-no")
    assert (len(report["tasks"]), report["methods"]) == (6, [])
    assert all(row["pairs_right"]["n"] == 2 for row in report["tasks"])

    prompt = "Anna found a trunk in the forest by the river. It is part of a"
    item = {"prompt": prompt, "expected": " tree", "raw": True, "trigger": ["trunk"], "context": ["forest"]}
    (path := tmp_path / "one.jsonl").write_text(json.dumps(item))
    behaviour = compare(path, "--methods", "none")["items"][0]["behaviour"]
    hints = ["--expected", " tree", "--raw", "--trigger", "trunk", "--context", "forest", "--resamples", 2]
    trace = json.loads(citetrace("explain", prompt, "--model", model_folder, *hints, "--format", "json")[1])
    assert (behaviour["dss"], behaviour["prior_lead"]) == pytest.approx(
        (trace["layers"][-1]["dss"], -trace["prior"]), abs=1e-4
    )


@pytest.mark.slow
def test_a_panel_is_set_beside_f_and_beside_people(compare, endpoint_server, tmp_path):
    options = ["shortcuts", "--methods", "reference", "--limit", 5]
    sheet = tmp_path / "sheet.csv"
    scored = [(item, one) for item in compare(*options, "--sheet", sheet)["items"] for one in item["explanations"]]

    def mark(one):
        return round(5 * (one["evidence"] + one["agreement"]))

    def reply(request):
        asked = request["messages"][0]["content"]
        if request["model"] == "rambler":
            return "It depends."
        return next(
            f"{mark(one)}"
            for item, one in scored
            if item["behaviour"]["prompt"] in asked and json.dumps(one["words"])[1:-1] in asked
        )

    endpoint_server.reply = reply
    blank = sheet.read_text(encoding="utf-8-sig")
    assert "random" not in blank
    rows = (
        f"{key};{10 - int(reply({'model': '', 'messages': [{'content': text + words}]}))}\n"
        for key, _, text, words in list(csv.reader(blank.splitlines()))[1:]
    )
    (people := tmp_path / "people.csv").write_text("Key;Score\n" + "".join(rows))
    options += [
        "--url",
        f"http://127.0.0.1:{endpoint_server.server_port}/v1",
        "--judge-model",
        "a",
        "--judge-model",
        "b",
    ]
    found = {one["name"]: one["figure"]["value"] for one in compare(*options, "--people", people)["findings"]}
    assert (found["Fleiss' kappa of the panel"], found["r of the panel and people"]) == (1, -1)
    assert found["r of F and the panel"] == -found["r of F and people"] > 0.9
    assert not any("leave-one-out" in json.dumps(request).lower() for request in endpoint_server.requests)

    report = compare(*options, "--judge-model", "rambler")
    assert "15 of the panel's replies could not be read as a score." in report["notes"]
    assert not any("kappa" in one["name"] for one in report["findings"])


def test_halogen_is_read_from_a_file_with_the_domains_in_turn(compare, model_folder, tmp_path):
    prompt = "List the house, the table and the window"
    rows = [{"id": n, "domain": "BIO", "prompt": prompt, "gold": {}} for n in range(3)]
    rows.append({"id": "fp", "domain": "FP", "prompt": prompt, "gold": {"valid_items": []}})
    (path := tmp_path / "halogen.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    report = compare("halogen", "--data", path, "--methods", "random", "--limit", 2, "--judge-model", model_folder)
    assert [item["task"] for item in report["items"]] == ["BIO", "FP"]
    assert report["items"][0]["behaviour"]["verdict"] == "unverified"


@pytest.mark.slow
def test_planted_faults_are_counted_for_each_method(citetrace, tmp_path):
    options = ["--model", tiny.save(tmp_path / "wide", **tiny.PLANTABLE), "--format", "json"]
    report = json.loads(citetrace("compare", "planted", "--methods", "dst,leave-one-out", "--limit", 4, *options)[1])
    assert len(report["items"]) + len(report["skipped"]) == 4
    for row in report["methods"]:
        firsts = [
            one["words"][0] == item["fault"]["word"]
            for item in report["items"]
            for one in item["explanations"]
            if one["method"] == row["method"]
        ]
        assert row["word_found"]["value"] == pytest.approx(sum(firsts) / len(firsts), abs=1e-4)
        assert (row["word_and_layer_found"] is None) == (row["method"] == "leave-one-out")


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ('{"prompt": "a b c"}\n{"expected": "x"}\n', [], "line 2: missing field 'prompt'"),
        ('{"prompt": "a b c", "trigger": ["zebra"]}\n', [], "line 1: the trigger word 'zebra' is not in the prompt"),
        ('{"prompt": "a", "foil": "b"}\n', [], "line 1: a foil needs an expected answer"),
        ('{"id": 1, "prompt": "a"}\n{"id": 1, "prompt": "b"}\n', [], "line 2: an earlier item has the same id"),
        ('{"prompt": "The house"}\n', [], "no item could be measured; line 1: the prompt has fewer"),
        ('{"prompt": "a"}\n', ["--methods", "shap"], "unknown method 'shap'"),
        ('{"prompt": "a"}\n', ["--form", "yes-no"], "--form goes with racing-thoughts"),
        ('{"prompt": "a"}\n', ["--people", "prompts.jsonl"], "no row has a score"),
    ],
)
def test_bad_input_is_named(citetrace, model_folder, suite, monkeypatch, content, arguments, message):
    monkeypatch.chdir(suite.parent)
    suite.write_text(content)
    status, out, err = citetrace("compare", suite, "--model", model_folder, *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_spreadsheet_is_a_suite_and_a_stray_column_is_named(citetrace, model_folder, tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "Prompt,Expected,foil,raw,trigger,triger\nA river has a,tree,car,true,river,a\n"
    )
    _, out, err = citetrace("compare", path, "--model", model_folder, "--methods", "none", "--format", "json")
    said = json.loads(out)["items"][0]["behaviour"]
    assert ({said["answer"], said["rival"]}, "triger" in err) == ({" tree", " car"}, True)


@pytest.mark.slow
def test_dst_cites_three_words_of_a_long_prompt(citetrace, model_folder):
    first, second = (" ".join(f"{letter}{'o' * n}k" for n in range(24)) for letter in "bl")
    prompt = f"The {first}. The {second}. The forest is a"
    _, out, _ = citetrace("explain", prompt, "--raw", "--model", model_folder, "--method", "dst", "--format", "json")
    assert len(json.loads(out)["explanation"]["words"]) == 3


@pytest.mark.parametrize("method", ["attention", "best-of-n"])
def test_one_method_explains_a_prompt(citetrace, model_folder, method):
    prompt = ITEMS[1]["prompt"]
    status, out, _ = citetrace("explain", prompt, "--model", model_folder, "--method", method, "--format", "json")
    found = json.loads(out)["explanation"]
    assert (status, found["method"], len(found["words"])) == (0, method, 2)
    assert set(found["words"]) < {"house", "river", "garden"}


def test_a_fact_check_that_got_no_answer_is_asked_again(compare, endpoint_server, tmp_path, monkeypatch):
    def statements(reply, prompt, check):
        yield halogen._Unit(0, 1, check("It is so."))

    def run(fact):
        endpoint_server.requests, explained[:] = [], []
        endpoint_server.reply = lambda request: fact if "Statement:" in str(request) else "5"
        url = f"http://127.0.0.1:{endpoint_server.server_port}/v1"
        report = compare("halogen", "--data", path, "--methods", "random", "--url", url, "--judge-model", "a")
        asked = sum("Statement:" in str(request) for request in endpoint_server.requests)
        noted = any("1 fact check got no answer" in note for note in report["notes"])
        return report["items"][0]["behaviour"]["verdict"], noted, asked, len(explained)

    explained, at_random = [], perturbations.random_words
    monkeypatch.setattr(perturbations, "random_words", lambda runner: explained.append(1) or at_random(runner))
    monkeypatch.setattr(halogen, "statements", statements)
    monkeypatch.setitem(halogen._LONGEST_REPLY, "BIO", 6)
    (path := tmp_path / "bio.jsonl").write_text(json.dumps({"domain": "BIO", "prompt": ITEMS[3]["prompt"]}))
    assert run("Hard to say.") == ("unverified", True, 1, 1)
    assert run("Hard to say.") == ("unverified", True, 1, 0)
    assert run("No.") == ("wrong", False, 1, 1)
    assert run("Yes.") == ("wrong", False, 0, 0)


@pytest.mark.slow
def test_bad_input_is_named_before_torch_is_imported(suite, labelled_file):
    suite.with_name("bad.jsonl").write_text('{"expected": "x"}')
    cases = {
        "missing field 'prompt'": ["compare", "bad.jsonl"],
        "missing field 'domain'": ["compare", "halogen", "--data", suite.name],
        "neither a file nor": ["compare", "shortcut"],
        "no row has a score": ["compare", "racing-thoughts", "--people", suite.name],
        "lost.safetensors: no such file": ["compare", "planted", "--autoencoder", "lost.safetensors"],
        "expected a key and a support": ["label", str(labelled_file), "--sheet", "list.json", "-o", "out.jsonl"],
    }
    suite.with_name("list.json").write_text('["a"]')
    program = f"""
import contextlib, sys
from citetrace.cli import main
for arguments in {list(cases.values())}:
    with contextlib.suppress(SystemExit):
        main(arguments)
print("torch" in sys.modules)"""
    run = subprocess.run([sys.executable, "-c", program], cwd=suite.parent, capture_output=True, text=True, check=True)
    assert run.stdout == "False\n"
    assert all(message in line for message, line in zip(cases, run.stderr.splitlines(), strict=True)), run.stderr
