import json
from pathlib import Path

import pytest
from made_results import STAMP, result, run

from citetrace import CitetraceError, Result
from citetrace.check.detector import load_detector
from citetrace.check.reporting.excerpts import excerpt
from citetrace.check.reporting.report import ReportTally
from citetrace.check.stored_results import kept_record, read_results

RELEASED = Path(__file__).parent.parent.parent / "released/fixtures"


def report(results, by=None, detector=None):
    tally = ReportTally("results", by, detector)
    for one in results:
        tally.add(one, kept_record(one))
    return tally.report()


def values(rates):
    return {name: one and one.value for name, one in rates.rates.items()}


def test_the_rates_of_a_worked_example():
    kinds = ["ok padded partly uncited", "wrong", "invented unread", "abstained", "empty", "error"]
    made = report(result(str(n), kind) for n, kind in enumerate(kinds))
    assert (made.answers, made.errors, made.claims, made.citations) == (5, 1, 7, 6)
    expected = {"citation_precision": 2 / 4 / 5, "citation_recall": 2 / 4 / 5, "supported_claims": 3 / 7}
    expected |= {"uncited_claims": 2 / 7, "abstentions": 1 / 5, "flagged_answers": 3 / 5, "clearly_wrong": 0.9 / 5}
    assert values(made) == pytest.approx(expected | {"unchecked_answers": 2 / 5, "errors": 1 / 6}, abs=1e-4)


def test_precision_and_recall_are_averaged_over_answers_as_in_alce():
    rates = values(report([result("long", "padded ok ok uncited uncited"), result("short", "ok")]))
    assert (rates["citation_precision"], rates["citation_recall"]) == ((3 / 4 + 1) / 2, (3 / 5 + 1) / 2)


def test_a_share_is_not_rounded_twice():
    assert f"{values(report(run(28, 'ok', 5, 'bad')))['supported_claims']:.1%}" == "84.8%"


def test_repeating_an_answers_claims_does_not_narrow_the_interval():
    short, long = (report(run(6, "ok " * times, 4, "bad " * times)).rates["supported_claims"] for times in (1, 9))
    assert short == long


def test_the_worst_answers_come_first_with_question_fault_and_evidence():
    made = report([*run(12, "bad"), result("worst", "bad wrong", question="Where?")])
    worst = made.worst[0]
    assert [one.id for one in made.worst] == ["worst", *(f"q{n}" for n in range(9))]
    assert (worst.number, worst.question, worst.expected_faults) == (13, "Where?", 1.5)
    assert (worst.problems[0].claim, worst.problems[0].evidence) == ("The house stands 1", "The house.")


def test_groups_go_by_any_value_and_keep_their_errors():
    teams = [("ok", "a"), ("error", "a"), ("bad", ["x"]), ("ok", True), ("ok", None)]
    groups = report((result(None, kind, meta={"team": team}) for kind, team in teams), "team").groups
    sizes = {name: (one.answers, one.errors) for name, one in groups.items()}
    assert sizes == {"(none)": (1, 0), '["x"]': (1, 0), "a": (1, 1), "true": (1, 0)}
    assert values(groups['["x"]'])["citation_recall"] == 0


def test_a_key_that_was_not_kept_or_has_too_many_values_is_refused():
    with pytest.raises(CitetraceError, match="check with --keep tema, or choose from team"):
        report(run(2, "ok", meta={"team": "a"}), "tema")
    with pytest.raises(CitetraceError, match="over 1,000 values"):
        report((result(None, "error", meta={"user": n}) for n in range(1001)), "user")


def test_only_errors_give_no_rates():
    assert {name for name, value in values(report(run(2, "error"))).items() if value is not None} == {"errors"}


def test_repeated_ids_and_mixed_detectors_are_noted():
    notes = report([*run(2, "ok"), *run(1, "ok", detector=STAMP | {"threshold": 0.5})]).notes
    assert ("mix 2 detectors" in notes[0], "such as 'q0'" in notes[1]) == (True, True)


def test_released_results_give_what_they_hold_and_null_for_the_rest():
    made = report(read_results(RELEASED / "shipped/default.jsonl"))
    assert made.rates["abstentions"] is None
    assert made.rates["citation_recall"] is not None
    assert made.detectors[0].error_rates["recall"] == load_detector("reread").fitted_on.out_of_fold["recall"]
    replayed = report(read_results(RELEASED / "results/factum.jsonl"))
    assert (replayed.rates["citation_recall"], replayed.rates["supported_claims"]) == (None, None)
    assert replayed.rates["citation_precision"].value > 0


def test_the_claims_of_released_results_are_found_in_their_marked_text():
    lines = (RELEASED / "answers.jsonl").read_text(encoding="utf-8").splitlines()
    compared = 0
    for line, one in zip(lines, read_results(RELEASED / "results/reread.jsonl"), strict=True):
        if isinstance(one, Result) and one.status == "flagged":
            texts = [" ".join(claim.of(json.loads(line)["answer"]).split()) for claim in one.claims]
            quoted = [problem.claim for problem in excerpt(1, one, None).problems if problem.claim]
            assert set(quoted) <= set(texts)
            compared += len(quoted)
    assert compared >= 3


def test_a_detectors_error_rates_are_its_own_and_say_where_they_hold():
    fast = load_detector("fast")
    usual, strict = (
        report(run(1, "ok", detector=fast.stamp(fast.thresholds(one)))).detectors[0] for one in (None, 0.02)
    )
    assert usual.error_rates["claim_false_alarms"] == fast.fitted_on.out_of_fold["claim_false_alarms"]
    assert ("used another" in usual.caveat, "used another" in strict.caveat) == (False, True)
    own = load_detector(RELEASED / "detectors/reread.json")
    results = run(1, "ok", detector=own.stamp(own.thresholds()))
    assert report(results).detectors[0].error_rates is None
    assert report(results, detector=own).detectors[0].error_rates is not None
    with pytest.raises(CitetraceError, match=f"--detector is {fast.hash}"):
        report(results, detector=fast)
