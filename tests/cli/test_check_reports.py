import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

SOURCES = ["The house table window garden book water.", "The river money forest trunk tree bank."]
ANSWERS = [f"{SOURCES[0][:-1]} [1].", f"{SOURCES[0][:-1]} \x08<b>[7].", "I don't know.", "", None]


@pytest.fixture
def check(citetrace, verifier_file, tmp_path):
    records = ({"id": "same", "team": "a", "question": "What?", "sources": SOURCES, "answer": one} for one in ANSWERS)
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, records)))

    def run(name, *options):
        citetrace("check", tmp_path / "log.jsonl", "--detector", verifier_file, "-o", tmp_path / name, *options)
        return tmp_path / name

    return run


def test_check_writes_a_junit_test_for_each_answer(check):
    suite = ElementTree.parse(check("results.xml")).find("testsuite")
    assert [[one.tag for one in case] for case in suite] == [[], ["failure"], ["skipped"], ["failure"], ["error"]]
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "2", "1", "1"]
    assert len({case.get("name") for case in suite}) == 5
    assert "There is no source [7]" in suite[1][0].get("message")


def test_check_and_report_make_one_page_and_parquet_gives_the_same_report(check, citetrace):
    results = check("results.jsonl", "--keep-text", "--keep", "team")
    page = citetrace("report", results, "--format", "html")[1]
    assert page.replace("results.jsonl", "log.jsonl") == check("page.html").read_text("utf-8")
    table = check("results.parquet", "--keep-text", "--keep", "team")
    first, second = (citetrace("report", one, "--by", "team", "--format", "json")[1] for one in (results, table))
    assert second.replace("results.parquet", "results.jsonl") == first != ""


def test_the_workflows_commands_fail_a_branch_that_drops_its_citations(citetrace, verifier_file, tmp_path, monkeypatch):
    workflow = (Path(__file__).parent.parent.parent / "examples/github_actions.yml").read_text()
    monkeypatch.chdir(tmp_path)
    for name, answer in (("main.jsonl", ANSWERS[0]), ("branch.jsonl", SOURCES[0])):
        Path(name).write_text("\n".join(json.dumps({"id": n, "sources": SOURCES, "answer": answer}) for n in range(3)))
    commands = map(shlex.split, re.findall(r"^ +citetrace ([^|>\n]*)", workflow, re.MULTILINE))
    outcomes = [citetrace(*command, "--detector", verifier_file) for command in commands]
    assert [status for status, _, _ in outcomes] == [0, 0, 0, 0, 1]
    assert "no new answer cites a source" in outcomes[-1][1]
