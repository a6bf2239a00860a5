"""The shipped verifiers, on text that they were not fitted on."""

import json
import subprocess
import sys
from unittest.mock import patch

import conversation
import numpy as np
import pytest
import workplace
from sklearn.metrics import roc_auc_score

from citetrace import Checker
from citetrace.check.scorers.verifier import Verifier

pytestmark = pytest.mark.real_model

# Of the workplace test set: English, German from English, and Japanese.
SAMPLE = ("t-a-1", "t-a-8", "t-e-3")


@pytest.fixture(scope="module")
def checker():
    return Checker(device="cpu")


@pytest.fixture(scope="module")
def fast():
    return Checker("fast", device="cpu")


def test_the_example_has_one_wrong_source_and_one_missing(citetrace, checker, monkeypatch):
    monkeypatch.setattr("citetrace.Checker", lambda **_: checker, raising=False)  # loading it twice takes long
    status, out, _ = citetrace("check", "--example", "--format", "jsonl", "--fail-on-flag")
    verdicts = [[citation["verdict"] for citation in json.loads(line)["citations"]] for line in out.splitlines()]
    assert (status, verdicts) == (1, [["ok", "wrong_source", "ok"], ["ok", "ok", "no_such_source"]])


def test_the_manuals_example_prints_what_it_says(checker, run_example):
    run_example("checking.md", Checker=lambda: checker)
    run_example("guarding.md", Checker=lambda: checker)


def test_a_bare_reply_needs_a_source_that_answers_the_question(checker):
    asked = {"question": "Which river runs through Cairo?", "answer": "The Nile"}
    sources = ["Cairo straddles the Nile.", "We named the meeting room after the Nile."]
    assert [checker.check(sources=[source], **asked).passed for source in sources] == [True, False]


def judge(checker, records):
    """Give the AUC by sentence, and the shares of good and of faulty sentences that are flagged."""
    rows = []
    for record in records:
        with patch.object(Verifier, "alternatives", return_value=[]):  # repair would double the time
            result = checker.check(record)
        skips = record["group"] == "t-a-2"  # its lead-in and its table's first row
        assert [warning.partition(",")[0] for warning in result.warnings] == ["skipped"] * skips
        for fault in record["faults"]:
            claims = [claim for claim in result.claims if claim.start < fault["end"] and fault["start"] < claim.end]
            rows.append((fault["faulty"], any(c.verdict != "ok" for c in claims), max(c.risk for c in claims)))
    faulty, flagged, risks = map(np.array, zip(*rows, strict=True))
    return roc_auc_score(faulty, risks), flagged[~faulty].mean(), flagged[faulty].mean()


def test_accuracy_holds_on_a_fixed_sample(checker):
    """These are hard: about 58% of their faults are flagged, and one more or less with the precision."""
    auc, good, faulty = judge(checker, (one for one in workplace.records("test") if one["group"] in SAMPLE))
    assert (auc >= 0.9, good <= 0.1, faulty >= 0.5) == (True, True, True), (auc, good, faulty)


@pytest.mark.parametrize(
    ("sentence", "stated", "other"),
    [
        ("Take {} mg", "10", "100"),
        ("The adult dose is {} mg daily", "10", "100"),
        ("The fee is {} dollars", "9", "5"),
        ("The refund window is {} days", "14", "30"),
        ("Revenue was ${} million", "4.2", "42"),
        ("The vaccine {} approved for children", "is", "is not"),
    ],
)
def test_both_verifiers_flag_a_plain_contradiction(checker, fast, sentence, stated, other):
    answers = [f"{sentence.format(detail)} [1]." for detail in (stated, other)]
    for one in (checker, fast):
        results = [one.check(sources=f"{sentence.format(stated)}.", answer=answer) for answer in answers]
        assert [result.citations[0].verdict for result in results] == ["ok", "suspect"]


def test_fast_holds_on_english_and_warns_of_german(fast):
    """These are its worst: 9 of their 39 good sentences are flagged, against 16 of all 200 in English."""
    records = list(workplace.records("test"))
    english = [one for one in records if one["language"] == one["source_language"] == "en"]
    auc, good, _ = judge(fast, english[:10])
    assert (auc >= 0.8, good <= 0.28) == (True, True), (auc, good)
    assert "German" in fast.check(next(one for one in records if one["language"] == "de")).warnings[0]


def test_both_verifiers_tell_conversation_from_claims(checker, fast):
    rows = conversation.written("test")[::3]
    for one in (checker, fast):
        converses = [(one._models.converses(text), fact) for _, text, fact in rows]
        assert np.mean([found for found, fact in converses if not fact]) >= 0.8
        assert sum(found for found, fact in converses if fact) <= 1
        result = one.check(sources="Take 10 mg.", answer="Sorry, I don't know. I have passed this to a colleague.")
        assert (result.status, result.score) == ("abstained", None)


def test_a_warm_start_is_silent_and_needs_neither_transformers_nor_the_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("citetrace.defaults.cache_folder", lambda: tmp_path / "citetrace")
    Checker("fast", device="cpu")
    code = "import sys, citetrace; citetrace.Checker('fast').check(sources='A', answer='A [1]'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert {"torch", "transformers", "huggingface_hub", "sklearn"} & set(done.stdout.split()) == {"torch"}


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
