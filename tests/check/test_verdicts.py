"""Claims, repair, budgets and limits, with a detector fitted to a tiny random model. It goes by shared words."""

import json

import pytest

from citetrace import Checker, CitetraceError
from citetrace.check.detector import load_detector

CLAIM, OTHER = "The house table window garden book water", "The river money forest trunk tree bank"
SOURCES = [f"The drug town firm. {CLAIM}.", f"{OTHER}.", "The car place person food."]


@pytest.fixture(scope="module")
def check(detector_file):
    checker = Checker(detector_file)
    return lambda answer, sources=SOURCES: checker.check(sources=sources, answer=answer)


def test_a_wrong_source_is_repointed_with_its_evidence(check):
    result = check(f"{OTHER} [Source: 2].  {CLAIM} [Source: 3]!")
    good, bad = result.citations
    assert (good.verdict, bad.verdict, bad.better_source) == ("ok", "wrong_source", "1")
    assert (bad.evidence.source, bad.evidence.of(SOURCES[0])) == ("1", f"{CLAIM}.")
    assert result.repaired == f"{OTHER} [Source: 2].  {CLAIM} [Source: 1]!"
    assert [(claim.verdict, claim.better_source) for claim in result.claims] == [("ok", None), ("wrong_source", "1")]


@pytest.mark.parametrize(
    ("answer", "repaired"),
    [
        (f"{CLAIM} [9].", f"{CLAIM} [1]."),
        (f"{CLAIM} [1][2].", f"{CLAIM} [1][2]."),
        (f"{CLAIM} [2][3].", f"{CLAIM} [1][3]."),
        ("The dose is cheap and old [1].", "The dose is cheap and old [1]."),
    ],
)
def test_repair_never_cites_a_source_twice_or_without_support(check, answer, repaired):
    result = check(answer)
    assert (result.repaired, result.passed) == (repaired, False)


def test_of_two_sources_with_one_text_either_is_fine(check):
    assert check(f"{CLAIM} [2].", [SOURCES[0]] * 2).passed


def test_an_uncited_sentence_is_held_against_all_the_sources(check):
    answer = f"# Notes\nHello! {OTHER}. **Anna walked** in old Paris. I don't know."
    result = check(answer)
    supported, invented = result.claims
    assert (supported.verdict, supported.cited, supported.better_source, supported.unsupported) == (
        "ok",
        False,
        "2",
        [],
    )
    assert (invented.verdict, invented.better_source) == ("suspect", None)
    assert "Paris" in " ".join(span.of(answer) for span in invented.unsupported)
    assert (result.passed, result.warnings) == (False, ["no citations were found"])


def test_a_claim_is_not_cleared_or_blamed_on_what_could_not_be_read(check):
    result = check(f"{CLAIM} [1]. {CLAIM} [1][2]. {CLAIM} [7].", ["", SOURCES[1]])
    assert [(claim.verdict, claim.risk) for claim in result.claims] == [("unchecked", None)] * 2 + [
        ("no_such_source", None)
    ]


def test_citations_only_gives_the_same_risks_and_nothing_more(check, detector_file):
    result = Checker(detector_file, citations_only=True).check(sources=SOURCES, answer=f"{CLAIM} [2].")
    assert (result.citations[0].verdict, result.repaired, result.claims[0].verdict) == ("suspect", None, None)
    assert result.citations[0].risk == check(f"{CLAIM} [2].").citations[0].risk


def test_a_smaller_budget_raises_the_threshold_as_far_as_the_data_can_tell(detector_file):
    detector = load_detector(detector_file)
    assert detector.thresholds(0.05).citation >= detector.thresholds().citation > detector.thresholds(0.5).citation
    for budget, message in {0.001: "too few to keep", 0: "between 0 and 1", float("nan"): "between 0 and 1"}.items():
        with pytest.raises(CitetraceError, match=message):
            Checker(detector_file, max_false_alarms=budget, model="./absent")


def test_another_language_is_warned_of(detector_file, tmp_path):
    data = json.loads(detector_file.read_text())
    data["fitted_on"]["languages"] = ["English"]
    (tmp_path / "english.json").write_text(json.dumps(data))
    checker = Checker(tmp_path / "english.json")
    assert "Chinese" in checker.check(sources=SOURCES, answer="剂量是100毫克[1]。").warnings[0]
    assert checker.check(sources=SOURCES, answer=f"{CLAIM} [1].").warnings == []


@pytest.mark.parametrize("limit", ["characters", "sources", "citations", "sentences"])
def test_a_record_past_a_limit_is_refused_and_the_next_is_checked(detector_file, limit):
    small = {"sources": ["A"], "answer": "A"}
    large = {"id": "large", "sources": SOURCES, "answer": f"{CLAIM} [1]. " * 3}
    refused, checked = Checker(detector_file, limits={limit: 2}).check_many([large, small])
    assert (refused.id, checked.marked) == ("large", "A")
    assert refused.error.startswith(f"record 1: over the limit of 2 for {limit}")
