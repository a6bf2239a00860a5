"""`compare`'s statistics, on items whose figures are known."""

import numpy as np
import pytest
from scipy.stats import f_oneway, pearsonr

from citetrace.trace.compare import findings
from citetrace.trace.compare.figures import anova, correlation, method_rows, share, task_rows
from citetrace.trace.compare.findings import dss_correlations
from citetrace.trace.compare.panel import fleiss_kappa, read_score
from citetrace.trace.compare.report import Behaviour, Course, Measured, ScoredExplanation
from citetrace.trace.fields import Channels, Repair


def item(number, *, verdict="wrong", task="t", pair=None, evidence=None, course=None, **behaviour):
    said = {"prompt": "", "forced": "", "answer": "", "rival": "", "own_words": True, "lead": 1, "prior_lead": 0}
    return Measured(
        id=str(number),
        model="m",
        task=task,
        group=str(number),
        pair=pair,
        behaviour=Behaviour(verdict=verdict, **(said | {"dss": None, "sense_dss": None} | behaviour)),
        explanations=[
            ScoredExplanation(method=method, words=["w"], scores={}, evidence=value, agreement=True)
            for method, value in (evidence or {}).items()
        ],
        course=course,
        validation=None,
        stability=None,
        fault=None,
    )


def test_a_small_steady_lead_shows_in_the_paired_interval_and_not_in_tukeys_test():
    levels = np.linspace(0.1, 0.9, 12)
    items = [item(n, evidence={"dst": level, "lime": level - 0.04}) for n, level in enumerate(levels)]
    tests = anova(items)
    first, second = method_rows(items, tests)
    assert (first.method, first.faithfulness.value, first.behind) == ("dst", 0.75, None)
    assert (second.behind.low, second.behind.high) == pytest.approx((0.02, 0.02))
    assert second.tukey_p == pytest.approx(f_oneway(levels, levels - 0.04).pvalue, abs=1e-3)
    assert second.tukey_p > 0.5


def test_a_share_of_all_or_none_still_has_a_width():
    assert share([item(n) for n in range(30)], [True] * 30).low == pytest.approx(0.8865, abs=1e-4)


def test_unverified_answers_are_neither_right_nor_wrong_and_a_pair_needs_both():
    verdicts = [("right", "a"), ("right", "a"), ("right", "b"), ("wrong", "b"), ("right", "c"), ("unverified", None)]
    (row,) = task_rows([item(n, verdict=verdict, pair=pair) for n, (verdict, pair) in enumerate(verdicts)])
    assert (row.items, row.wrong.value, row.wrong.n, row.pairs_right.value, row.pairs_right.n) == (6, 0.2, 5, 0.5, 2)


def test_correlations_are_pearsons():
    x, y = np.random.default_rng(0).random((2, 20))
    assert correlation(list(zip(map(str, x), x, y, strict=True))).value == pytest.approx(pearsonr(x, y)[0], abs=1e-4)
    means = [0.9, 0.7, 0.6, 0.1]
    items = [
        item(f"{task}{n}", task=str(task), verdict="wrong" if n < task else "right", dss=dss)
        for task, dss in enumerate(means)
        for n in range(4)
    ]
    r, squared, *_ = (figure for _, figure in dss_correlations(list(task_rows(items)), items))
    assert (r.value, r.n, squared.value) == pytest.approx((pearsonr(means, range(4))[0], 4, r.value**2))


def test_sense_dss_is_credited_with_what_it_adds_to_confidence():
    items = [item(n, verdict=["right", "wrong"][n % 2], sense_dss=1 - n % 2, lead=n // 2) for n in range(40)]
    sense, confidence, added = (figure for _, figure in findings.SECTIONS["prediction"](items))
    assert (sense.value, confidence.value) == (1, 0.5)
    assert added.low > 0.2


def course(commitment, gains):
    repairs = [
        Repair(
            method="block",
            target=target,
            words=[],
            window=window,
            first_layer=0,
            last_layer=0,
            gain=gain,
            token="",
            changed=gain > 2,
            repaired=gain > 2,
        )
        for (target, window), gain in gains.items()
    ]
    return Course(
        layers=11,
        trigger=[],
        failure_class="shortcut_hijack",
        onset=2,
        inversion=None,
        commitment=commitment,
        plateau=None,
        contextual_through=Channels(attention=3, ffn=1, embedding=0),
        associative_through=Channels(attention=-1, ffn=-4, embedding=-9),
        repairs=repairs,
    )


def test_findings_count_the_errors_that_they_apply_to():
    gains = {
        ("trigger", "before"): 5,
        ("trigger", "just_before"): 3,
        ("trigger", "after"): 1,
        ("random", "before"): 0.5,
    }
    items = [
        item(0, course=course(5, gains)),
        item(1, course=course(None, dict.fromkeys(gains, 100))),
        item(2, verdict="right", course=course(None, gains)),
    ]
    found = {
        name: (figure.value, figure.n) for find in findings.SECTIONS.values() for name, figure in find(items) if figure
    }
    expected = {
        "Errors that have their commitment": (0.5, 2),
        "Depth of the commitment, from 0 to 1": (0.5, 1),
        "Shortcut hijack": (1, 2),
        "Share of the associative pathway that FFNs write": (0.8, 3),
        "Share of the contextual pathway that FFNs write": (0.25, 3),
        "Blocking: gain over a random word": (4.5, 1),
        "Blocking: gain over an equal window after": (2, 1),
        "Blocking after commitment: errors mended": (0, 1),
        "Blocking: right answers spoiled": (1, 1),
    }
    assert {name: found[name] for name in expected} == expected


def test_fleiss_kappa_by_hand():
    """Pairs agree in 2/3 of cases, and by chance in (7² + 5²) / 12²."""
    counts = np.array([[3, 0], [0, 3], [2, 1], [2, 1]])
    assert fleiss_kappa(np.ones((1, 4)), counts)[0] == pytest.approx((2 / 3 - 74 / 144) / (1 - 74 / 144))


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("7", 7),
        ("**10**.", 10),
        ("Score: 6.5/10", 6.5),
        ("<think>3?</think>\n8 out of 10", 8),
        ("11", None),
        ("3/5", None),
        ("6 to 8", None),
        ("Hard to say; 5", None),
    ],
)
def test_a_score_is_read_only_where_it_is_plain(reply, score):
    assert read_score(reply) == score
