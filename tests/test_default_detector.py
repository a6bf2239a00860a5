"""The shipped default detector, on text that it was not fitted on."""

import json

import pytest
import workplace
from sklearn.metrics import roc_auc_score

from citetrace import Checker

pytestmark = pytest.mark.real_model

# Of the workplace test set: English, German from English, and Japanese.
SAMPLE = ("t-a-1", "t-a-8", "t-e-3")


@pytest.fixture(scope="module")
def checker():
    return Checker(device="cpu")


def test_the_example_has_one_wrong_source_and_one_missing(citetrace, checker, monkeypatch):
    monkeypatch.setattr("citetrace.Checker", lambda **_: checker, raising=False)  # loading it twice takes long
    status, out, _ = citetrace("check", "--example", "--format", "jsonl", "--fail-on-flag")
    verdicts = [[citation["verdict"] for citation in json.loads(line)["citations"]] for line in out.splitlines()]
    assert (status, verdicts) == (1, [["ok", "wrong_source", "ok"], ["ok", "ok", "no_such_source"]])


def test_the_manuals_example_prints_what_it_says(checker, run_example):
    run_example("checking.md", Checker=lambda: checker)


def test_accuracy_holds_on_a_fixed_sample(checker):
    rows = []
    for record in (record for record in workplace.records("test") if record["group"] in SAMPLE):
        result = checker.check(record)
        assert result.warnings == []
        for fault in record["faults"]:
            claims = [claim for claim in result.claims if claim.start < fault["end"] and fault["start"] < claim.end]
            rows.append((fault["faulty"], any(c.verdict != "ok" for c in claims), max(c.risk for c in claims)))
    faulty, flagged, risks = zip(*rows, strict=True)
    right = sum(one == other for one, other in zip(faulty, flagged, strict=True)) / len(rows)
    assert roc_auc_score(faulty, risks) >= 0.9
    assert right >= 0.8


@pytest.mark.parametrize(
    ("claim", "kind", "word"),
    [
        ("You can borrow a van for up to two days [1].", None, None),
        ("You can borrow a van for up to five days [1].", "contradicted", "five"),
        ("You can borrow a van for up to two days, and fuel is included [1].", "partly_supported", "fuel"),
        ("Bicycles are repaired on Mondays [1].", "unsupported", "Bicycles"),
    ],
)
def test_a_fault_is_named_and_found(checker, claim, kind, word):
    source = "Vans are lent to members for a maximum of 48 hours. Keys are held at reception."
    (one,) = checker.check(sources=source, answer=claim).claims
    doubted = " ".join(span.of(claim) for span in one.unsupported)
    assert one.kind == kind
    assert word in doubted if word else not doubted
    assert "borrow" not in doubted


def test_evidence_is_found_across_languages_in_a_long_source(checker):
    padding = " ".join(f"On day {day} the harbour office counted {day * 7 % 90} boats." for day in range(80))
    fact = "The lighthouse was automated when its last keeper retired."
    answer = "Der Leuchtturm läuft automatisch, seit der letzte Wärter in den Ruhestand ging [1]."
    (citation,) = checker.check(sources=f"{padding} {fact}", answer=answer).citations
    assert (citation.verdict, citation.evidence.of(f"{padding} {fact}")) == ("ok", fact)
