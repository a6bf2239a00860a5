import random

import numpy as np
import pytest
from made_results import SENTENCES, STAMP, result, run

from citetrace import CitetraceError, Failure
from citetrace.check.reporting import gate
from citetrace.check.reporting.counts import Run, members
from citetrace.check.reporting.diff import compare_runs, tolerances
from citetrace.check.reporting.rates import COMPARED

OLD = run(20, "ok bad", 40, "ok ok")


def diff(old, new, *tolerated, by=None):
    return compare_runs(old, new, ("old", "new"), by=by, tolerated=tolerances(tolerated))


def found(made, finding):
    return {name for name, one in made.rates.items() if one and one.finding == finding}


def renamed(results, names):
    return [one.model_copy(update={"id": name}) for one, name in zip(results, names, strict=True)]


def test_wrong_citations_fail_with_their_rates_and_answers():
    made = diff(OLD, run(1, "ok ok", 19, "ok bad", 12, "ok wrong", 28, "ok ok"))
    precision = made.rates["citation_precision"]
    assert (made.verdict, precision.finding) == ("worse", "worse")
    assert (precision.old, precision.new, precision.change.value) == pytest.approx(
        (50 / 60, 44.5 / 60, -5.5 / 60), abs=1e-4
    )
    assert (made.broke.ids, made.mended.ids) == ([f"q{n}" for n in range(20, 32)], ["q0"])
    assert made.broke.shown[0].new.problems[0].fault == "[1] does not back it; [2] supports it"
    assert made.broke.shown[0].old.problems == []


def test_real_gains_are_better_and_a_copy_is_no_worse():
    assert diff(OLD, run(60, "ok ok")).verdict == "better"
    assert diff(OLD, OLD).verdict == "no_worse"


@pytest.mark.parametrize(
    ("instead", "worse"),
    [
        ("ok uncited", "uncited_claims"),
        ("abstained", "abstentions"),
        ("empty", "unchecked_answers"),
        ("ok unread", "unchecked_answers"),
        ("error", "errors"),
        ("lost", "errors"),
        ("ok", None),
    ],
)
def test_getting_rid_of_flags_by_offering_less_is_never_a_gain(instead, worse):
    made = diff(OLD, run(20, instead, 40, "ok ok"))
    assert (found(made, "better"), made.mended.ids) == (set(), [])
    assert (made.verdict, worse in found(made, "worse")) == (("worse", True) if worse else ("no_worse", False))
    assert len(made.broke.ids + made.said_less.ids + made.lost) == 20
    assert made.rates["flagged_answers"].finding == ("noise" if worse == "errors" else "no_gain")


@pytest.mark.parametrize(
    ("before", "rate"), [("error", "errors"), ("invented", "uncited_claims"), ("abstained", "abstentions")]
)
def test_a_rate_that_improves_through_false_citations_is_no_gain(before, rate):
    made = diff(run(10, before, 30, "ok"), run(10, "bad", 30, "ok"))
    assert (found(made, "better"), made.rates[rate].finding) == (set(), "no_gain")
    made = diff(run(10, before, 30, "ok"), run(40, "ok"))
    assert (made.verdict, made.rates[rate].finding, len(made.mended.ids)) == ("better", "better", 10)


def test_a_few_lost_records_and_a_few_abstentions_add_up():
    assert found(diff(run(30, "ok"), run(5, "lost", 5, "abstained", 20, "ok")), "worse") == {"content"}


def test_an_answer_that_gets_the_citations_it_lacked_is_mended():
    assert diff(run(2, "ok uncited", 1, "ok"), run(1, "ok ok", 1, "ok uncited", 1, "ok")).mended.ids == ["q0"]


def test_runs_with_no_citation_at_all_are_noted():
    assert "--marker" in diff(run(2, "uncited"), run(2, "uncited")).notes[0]


def test_groups_that_are_numbers_come_in_their_order_and_a_blank_is_no_group():
    results = [result(f"q{n}", "ok", meta={"k": k}) for n, k in enumerate([10, "a", 2, " ", 0.5, None])]
    assert list(diff(results, results, by="k").groups) == ["0.5", "2", "10", "(none)", "a"]


def test_dropping_a_spare_citation_or_most_of_a_sentence_is_no_gain_either():
    for old, new in [(run(40, "padded"), run(40, "ok")), (run(40, "bad"), run(40, "ok", words="It is"))]:
        made = diff(old, new)
        assert (found(made, "better"), made.rates["citation_precision"].finding) == (set(), "no_gain")


def test_cutting_faults_from_some_answers_does_not_hide_new_faults_in_others():
    made = diff(OLD, run(20, "ok", 12, "ok bad", 28, "ok ok"))
    assert made.rates["flagged_answers"].change.value < 0
    assert "flags_at_same_size" in found(made, "worse")


def test_cutting_sound_answers_short_fails_unless_it_is_tolerated():
    old, new = run(40, "ok ok ok"), run(40, "ok")
    assert found(diff(old, new), "worse") == {"content"}
    assert diff(old, new, "content=1").verdict == "no_worse"


def test_guessing_where_the_old_run_abstained_fails():
    assert diff(run(15, "abstained", 45, "ok"), run(15, "bad", 45, "ok")).verdict == "worse"


@pytest.mark.parametrize("size", [3, 50])
@pytest.mark.parametrize("instead", ["uncited", "abstained", "empty", "error"])
def test_giving_up_throughout_fails_even_for_few_answers_that_were_all_flagged(size, instead):
    assert diff(run(size, "bad"), run(size, instead)).verdict == "worse"


def test_few_answers_are_too_few_whatever_they_show():
    assert {diff(run(4, "ok"), run(4, kind)).verdict for kind in ("ok", "wrong")} == {"too_few"}
    assert diff(run(20, "ok"), run(20, "ok")).verdict == "too_few"
    assert diff(run(8, "ok"), run(8, "wrong")).verdict == "worse"


def test_a_loss_passes_up_to_the_tolerance():
    old, new = run(100, "ok"), run(10, "wrong", 90, "ok")
    assert [diff(old, new, one).verdict for one in ("0.09", "10%")] == ["worse", "no_worse"]
    assert found(diff(old, new, "errors=0", "0.1", "citation_recall=0.05"), "worse") == {"citation_recall"}


@pytest.mark.parametrize("given", ["5", "-0.1", "nan", "", "a lot", "recall=0.1", "1"])
def test_a_bad_tolerance_is_refused(given):
    with pytest.raises(CitetraceError, match=r"a share from 0 to 1|use citation_precision|give 0.01"):
        tolerances([given])


def test_equal_systems_seldom_fail_on_any_rate_of_any_group():
    chance, pool = random.Random(0), Run("pool")
    kinds = [" ".join(chance.choices(list(SENTENCES), k=chance.randint(1, 3))) for _ in range(60)]
    for kind in [*kinds, *["abstained", "empty", "error"] * 4]:
        pool.add(result("", kind))
    table, groups = pool.table(), members("abc" * 20)
    draws = np.random.default_rng(0).integers(len(table), size=(40, 2, 60))
    verdicts = [gate.decide(table[old], table[new], groups, COMPARED, tolerances()).verdict for old, new in draws]
    assert verdicts.count("worse") <= 2


def test_a_group_that_got_worse_fails_though_the_whole_did_not():
    def grouped(results):
        return [one.model_copy(update={"meta": {"team": "ab"[n // 30]}}) for n, one in enumerate(results)]

    old, new = grouped(run(15, "bad", 45, "ok")), grouped(run(45, "ok", 15, "bad"))
    assert diff(old, new).verdict != "worse"
    made = diff(old, new, by="team")
    assert [made.verdict, made.groups["a"].verdict, made.groups["b"].verdict] == ["worse", "better", "worse"]


def test_a_pair_is_in_the_group_that_either_run_names_unless_they_differ():
    def run_of(*teams):
        return [result(f"q{n}", "ok", meta={"team": team}) for n, team in enumerate(teams)]

    groups = diff(run_of("a", None, "a", None, 7), run_of(None, "a", "b", None, 7.0), by="team").groups
    assert {name: one.pairs for name, one in groups.items()} == {
        "a": 2,
        "(differs between runs)": 1,
        "(none)": 1,
        "7": 1,
    }


def test_the_order_of_results_changes_nothing():
    new = run(16, "ok bad", 4, "ok ok", 8, "wrong ok", 32, "ok ok")
    assert diff(OLD[::-1], random.Random(0).sample(new, 60)).rates == diff(OLD, new).rates


def test_what_either_run_lacks_is_listed_and_new_questions_earn_nothing():
    broken = Failure(id=None, error="line 1: broken JSON")
    made = diff(OLD, [broken, *run(2, "lost", 18, "ok bad", 60, "ok ok")])
    assert (made.pairs, made.lost, made.added[:2], len(made.added)) == (60, ["q0", "q1"], ["result 1", "q60"], 21)
    assert (made.rates["citation_precision"].change.value, made.rates["errors"].new) == (0, round(2 / 60, 6))


@pytest.mark.parametrize(
    "names",
    [["line 1", "line 2", "line 10"], ["row 2", "row 3", "row 4"], [None] * 3, ["line 1", "line 1", "line 2"]],
)
def test_results_with_no_ids_are_paired_in_order_with_a_note(names):
    old = renamed(run(3, "ok"), ["line 1", "line 2", "line 10"])[::-1]
    made = diff(old, renamed(run(2, "ok", 1, "bad"), names))
    assert (made.broke.ids, made.lost, made.added) == (["line 10"], [], [])
    assert "paired by their order" in made.notes[0]


def test_results_with_no_ids_are_paired_by_their_questions_once_lines_have_moved():
    old = [result(f"line {n}", "ok", question=asked) for n, asked in enumerate("ABC", start=1)]
    made = diff(old, [result("line 1", "bad", question="C"), result("line 2", "ok", question="B")])
    assert (made.broke.ids, made.lost) == (["line 3"], ["line 1"])
    assert "paired by their questions" in made.notes[0]


def test_another_question_under_one_id_is_noted():
    made = diff([result("a", "ok", question="Why?")], [result("a", "ok", question="When?")])
    assert made.notes == ["The two runs have different questions under 1 id, such as 'a'."]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (run(2, "ok"), run(2, "ok") + run(1, "bad"), "new: results 1 and 3 have the same id, 'q0'"),
        (run(2, "ok"), [result("other", "ok")], "no record in common"),
        (run(1, "ok"), [result("line 1", "ok")], "old have ids and those of new have none"),
        (renamed(run(2, "ok"), ["line 1", "line 2"]), [result("line 1", "ok")], "only by their order, but it has 2"),
        (run(1, "ok"), run(1, "ok", detector=STAMP | {"hash": "1"}), "old was checked by made .* and new by"),
        (run(1, "ok"), run(1, "ok", detector=STAMP | {"threshold": 0.5}), "threshold 0.3.*threshold 0.5"),
        (run(1, "ok"), run(1, "ok", detector=STAMP | {"claim_threshold": None}), "citations only"),
        (run(1, "ok"), [*run(1, "ok"), result("b", "ok", detector=STAMP | {"hash": "1"})], "new: it mixes results"),
        (run(2, "error"), run(2, "ok"), "old: it holds only errors"),
        (run(30, "unread"), run(29, "unread", 1, "abstained"), "every answer is unchecked or an abstention"),
    ],
    ids=["twice", "strangers", "no ids", "moved", "detector", "threshold", "claims", "mixed", "errors", "unchecked"],
)
def test_runs_that_cannot_be_compared_are_refused(old, new, message):
    with pytest.raises(CitetraceError, match=message):
        diff(old, new)
