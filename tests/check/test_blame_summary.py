"""Blame added up over stored results."""

import numpy as np
import pytest
from rich.console import Console
from scipy.stats import binomtest

from citetrace import Failure, Result
from citetrace.check import blame_summary
from citetrace.check.blame_summary import Blame, BlameTally
from citetrace.check.views.blame import blame_tables, blame_view
from citetrace.io import pages

STAMP = {"name": "fast", "hash": "0", "model": "m", "revision": None, "threshold": 0.3}
HOSTILE = "<script>alert(1)</script>[bold]\x1b[2J" + "x" * 80


def quote(source, text="It says so.", **more):
    return {"source": source, "start": 0, "end": 1, "text": text} | more


def claim(cause, **more):
    return {"start": 0, "end": 1, "cited": True, "verdict": "suspect" if cause else "ok", "cause": cause} | more


def result(claims=(), cites=(), names=(), **more):
    citations = [{"source": id, "start": 0, "end": 1, "marker": None, "claim": 0, "verdict": v} for id, v in cites]
    origins = {str(id): {"key": name, "name": name} for id, name in enumerate(names, start=1)} or None
    fields = {"id": "a", "detector": STAMP, "marked": "", "warnings": [], "origins": origins}
    return Result.model_validate(fields | {"claims": claims, "citations": citations} | more)


def total(results):
    tally = BlameTally()
    for one in results:
        tally.add(one)
    return tally.summary()


def shown(blame):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(blame_view(blame))
    return " ".join(captured.get().split())


@pytest.fixture(scope="module")
def blame():
    missed = claim("uncovered", unretrieved=[quote("9", file="guide.pdf")])
    reference = [{"text": "A.", "in_answer": said, "in_sources": True} for said in (True, False, None)]
    disagree = [{"claim": 0, "supports": quote("1", "It costs 5."), "contradicts": quote("2", "It costs 7.")}]
    return total(
        [
            result([missed, missed, claim("miscited")], [("1", "suspect"), ("2", "ok")], [HOSTILE, "prices.md"]),
            result([claim(None)], [("2", "suspect"), ("2", "ok")], ["prices.md", HOSTILE], disagreements=disagree),
            result([claim("uncovered", unretrieved=[])], [], [HOSTILE, "prices.md"], disagreements=disagree * 2),
            result([claim("contradicted"), claim(None, cited=False)], reference_claims=reference),
            result([claim(None, verdict="suspect")], [("1", "suspect")], ["prices.md"]),
            Failure(id=None, error="bad"),
        ]
    )


def test_causes_add_up_by_side(blame):
    assert {side: one.count for side, one in blame.flagged.sides.items()} == {
        "retriever": 2,
        "generator": 2,
        "unknown": 1,
    }
    assert (blame.flagged.total, blame.without_cause, blame.stray_citations, blame.uncited_claims) == (5, 1, 1, 1)
    assert (blame.reference.claims, blame.reference.stated.count, [*blame.reference.absent.findings]) == (
        2,
        1,
        ["missed"],
    )
    assert Blame.model_validate_json(blame.model_dump_json()) == blame


def test_sources_are_counted_across_records_whatever_their_ids(blame):
    assert [(one.name, one.flagged.count, one.citations) for one in blame.miscited_sources] == [(HOSTILE, 2, 3)]
    assert [(one.name, one.answers) for one in blame.missed_sources] == [("guide.pdf", 1)]
    assert [(one.names, one.answers) for one in blame.disagreeing_sources] == [(("prices.md", HOSTILE), 2)]


def test_what_was_not_searched_is_unknown_and_not_zero():
    blame = total([result([claim("uncovered"), claim("miscited")])])
    assert (blame.reference, blame.miscited_sources, blame.missed_sources, blame.disagreeing_sources) == (None,) * 4
    assert "Retriever – not known" in shown(blame)
    assert "--corpus" in shown(blame)
    assert "Retriever – not known" in shown(total([result([claim("contradicted")])]))
    assert "Retriever 0 0%" in shown(total([result([claim("contradicted", unretrieved=[])])]))
    assert (total([]).flagged, blame_tables(total([]))) == (None, [])


@pytest.mark.parametrize("miscited", [0, 3, 20])
@pytest.mark.parametrize("copies", [1, 5])
def test_the_interval_is_wilsons_over_answers_however_often_each_repeats_itself(miscited, copies):
    causes = ["miscited"] * miscited + ["uncovered"] * (20 - miscited)
    share = total(result([claim(cause)] * copies) for cause in causes).flagged.sides["generator"].share
    expected = binomtest(miscited, 20).proportion_ci(method="wilson")
    np.testing.assert_allclose([share.low, share.high], expected, atol=1e-4)


def test_a_bad_source_outlasts_many_that_are_seen_once(monkeypatch):
    monkeypatch.setattr(blame_summary, "_MOST_KEPT", 10)
    cites = [("1", "ok"), ("2", "suspect")]
    tally = BlameTally()
    for number in range(100):
        tally.add(result([claim("miscited")], cites, [f"page {number}", "old.pdf"]))
    blame = tally.summary()
    assert [(one.name, one.citations) for one in blame.miscited_sources] == [("old.pdf", 100)]
    assert (blame.lists_are_complete, len(tally._miscited.entries) <= 10) == (False, True)


def test_the_terminal_shows_names_as_text(blame):
    assert "Retriever 2 40%" in shown(blame)
    assert "<script>alert(1)</script>[bold]\\x1b" in shown(blame)


def test_the_page_passes_the_audit_and_shows_names_as_text(blame, open_page, audit):
    source = (
        '{% extends "base.html" %}{% from "blame.html" import blame %}{% block body %}{{ blame(tables) }}{% endblock %}'
    )
    page = open_page(pages._environment().from_string(source).render(title="Blame", tables=blame_tables(blame)))
    assert page.get_by_text("<script>alert(1)</script>").count() == 2
    audit(page)
