import pytest
from selectolax.lexbor import LexborHTMLParser

from citetrace import Result
from citetrace.check.views.answer_html import ANSWER_NAMES
from citetrace.check.views.claim_rows import claim_rows, overall
from citetrace.check.views.pages import SIGNAL_NAMES
from citetrace.io.pages import render
from citetrace.io.records import Record

FILLER = "Boats leave the harbour every hour. " * 60
RECORD = Record(sources=[f"{FILLER}Take 10 mg. {FILLER}", "Keep it cold."], answer="Take 10 mg at night [1, 2].")
EVIDENCE = {"source": "1", "start": len(FILLER), "end": len(FILLER) + 11}
STAMP = {"name": "mine", "hash": "0", "model": "tiny", "revision": None, "threshold": 0.5, "claim_threshold": 0.5}
PARTLY = {"verdict": "suspect", "kind": "partly_supported", "risk": 0.8, "unsupported": [{"start": 11, "end": 19}]}
OK, SUSPECT = {"verdict": "ok", "risk": 0.1}, {"verdict": "suspect", "risk": 0.9}
ELSEWHERE = {"verdict": "wrong_source", "better_source": "1", "evidence": EVIDENCE | {"file": "a.pdf", "page": 2}}
EMPTY = {"verdict": "unchecked", "reason": "empty_source"}


def result_of(claim, *citations, **more):
    cited = [
        {"source": str(n + 1), "start": 21 + 3 * n, "end": 22 + 3 * n, "marker": {"start": 20, "end": 26}, "claim": 0}
        | one
        for n, one in enumerate(citations)
    ]
    claim = {"start": 0, "end": 19, "cited": bool(cited), "evidence": EVIDENCE} | claim
    return Result(id=None, detector=STAMP, citations=cited, claims=[claim], marked="", warnings=[], skipped=[], **more)


def page_of(result, record=RECORD):
    names = ANSWER_NAMES | {"signal_names": SIGNAL_NAMES}
    return render("saved_result.html", names, title="One", record=record, result=result, rows=[])


@pytest.mark.parametrize(
    ("claim", "citations", "headline", "reason"),
    [
        (OK, [OK], "Supported", ""),
        (OK, [], "Supported, but not cited", ""),
        (OK, [OK, SUSPECT], "Stray citation", "Source 2 does not support it. Source 1 can stay."),
        (OK, [OK, EMPTY], "Partly checked", "Source 2 could not be checked: the source's"),
        (EMPTY, [], "Not checked", "It could not be checked: the source's"),
        (PARTLY, [], "Partly supported", "It cites nothing, and the sources support only a part of it."),
        (SUSPECT | {"kind": "contradicted"}, [SUSPECT] * 2, "Contradicted", "Sources 1 and 2 contradict it."),
        (SUSPECT | {"decided_by": "judge"}, [SUSPECT], "Not supported", "Decided by judge."),
        (SUSPECT | {"verdict": "wrong_source", "better_source": "2"}, [OK], "Wrong source", "Cite source 2,"),
        ({"verdict": "no_such_source"}, [{"verdict": "no_such_source"}], "No such source", "is not among the sources"),
        (SUSPECT | ELSEWHERE, [SUSPECT], "Wrong page", "The cited page does not support it. Cite a.pdf, p. 2,"),
        ({}, [SUSPECT | ELSEWHERE], "Wrong source", "Source 1 does not support it on the cited page."),
        ({}, [SUSPECT], "Not supported", "Source 1 does not support it."),
        ({}, [OK], "Well cited", ""),
    ],
)
def test_a_claim_and_its_citations_get_one_verdict(claim, citations, headline, reason):
    result = result_of(claim, *citations)
    (row,) = claim_rows(RECORD, result)
    assert (row.headline.words, reason in row.reason, bool(row.reason)) == (headline, True, bool(reason))
    tone = {"passed": "good", "flagged": "bad", "unchecked": "unsure"}[result.status]
    assert row.headline.tone == overall(result, [row]).tone == tone


def test_an_answer_is_drawn_without_its_sources_and_with_little_of_long_ones():
    result = result_of(PARTLY, OK)
    bare, whole = page_of(result, Record(sources=[], answer=RECORD.answer)), page_of(result)
    assert ("Partly supported" in bare, "<mark>" in bare) == (True, False)
    assert len("Take 10 mg.") < len(whole) - len(bare) < 400


def test_blames_findings_stand_beside_their_evidence():
    def quote(source, text):
        return {"source": source, "start": 0, "end": len(text), "text": text}

    claim = PARTLY | {"cause": "uncovered", "unretrieved": [quote("9", "Take it at night.") | {"file": "label.pdf"}]}
    disagreement = {"claim": 0, "supports": quote("3", "Take ten."), "contradicts": quote("4", "Take five.")}
    lacked = {"text": "Store it cold.", "in_answer": False, "in_sources": True, "evidence": EVIDENCE}
    result = result_of(claim, OK, disagreements=[disagreement], reference_claims=[lacked])
    text = " ".join(LexborHTMLParser(page_of(result)).css_first("article").text().split())
    for words in (
        "The retriever is to blame.",
        "Support, not retrieved, in label.pdf Take it at night.",
        "Contradiction in source 4 Take five.",
        "Store it cold. The sources hold it, but the answer left it out.",
    ):
        assert words in text


def test_a_citation_that_passes_is_not_green_under_a_flagged_claim(open_page, audit):
    page = open_page(page_of(result_of(PARTLY, OK)))
    assert page.locator(".badge.good").count() == 0
    assert page.locator(".claim .badge").all_inner_texts() == ["Partly supported"]
    assert "The fault lies in the underlined words, not in citing 1." in page.inner_text(".claim")
    assert page.inner_text(".claim u") == "at night"
    assert {"No asterisk:", "Generator:", "Retriever, corpus:"} <= set(page.locator("dt").all_text_contents())
    audit(page)


def test_evidence_is_in_view_on_a_phone(open_page):
    seen = """mark => { mark.closest(".claim").scrollIntoView();
      return [...mark.getClientRects()].map(box => document.elementFromPoint(box.x + 2, box.y + 5) === mark) }"""
    page = open_page(page_of(result_of(PARTLY)))
    page.set_viewport_size({"width": 390, "height": 600})
    assert set(page.locator("mark").evaluate(seen)) == {True}
    page = open_page(page_of(result_of(OK, OK)))
    page.locator("button.cite").press("Enter")
    assert set(page.locator("mark").evaluate(seen)) == {True}
