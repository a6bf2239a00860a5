import pytest

from citetrace import Checker, Failure
from citetrace.check.views.pages import check_page
from citetrace.io.records import Record

pytestmark = [pytest.mark.browser, pytest.mark.slow]

CLAIM = "The house table window garden book water"
HOSTILE = "</script><img src=x onerror=alert(1)>\"'"


@pytest.fixture(scope="module")
def html(detector_file):
    sources = ["The drug town firm. " * 60 + f"{CLAIM}.", {"title": HOSTILE, "text": HOSTILE}]
    records = [
        Record(id=HOSTILE, question=HOSTILE, sources=sources, answer=f"😀 {CLAIM} [1, 2]. {HOSTILE} [7]"),
        Record(id="clean", sources=[f"{CLAIM}."], answer=f"{CLAIM} [1]."),
        Failure(id=None, error=f"line 3: {HOSTILE}"),
    ]
    return check_page(HOSTILE, zip(records, Checker(detector_file).check_many(records), strict=True))


def test_a_click_shows_that_citations_evidence_and_signals(open_page, html):
    page = open_page(html)
    shown = page.locator(".detail:visible")
    assert shown.count() == 0
    page.locator("button").first.click()
    assert shown.locator("mark").inner_text() == f"{CLAIM}."
    evidence, source = shown.locator("mark").bounding_box(), shown.locator(".source").bounding_box()
    assert source["y"] <= evidence["y"] < source["y"] + source["height"]
    shown.get_by_text("Why?").click()
    assert {"Gain", "CAS", "BAS", "PFS", "PAS"} <= set(shown.locator("th").all_inner_texts())
    page.get_by_text("[7]*").press("Enter")
    assert "no such source" in shown.inner_text()


def test_users_text_stays_text(open_page, html):
    page = open_page(html)
    page.locator("button").nth(1).click()
    assert page.locator("img").count() == 0
    assert page.inner_text("body").count(HOSTILE) >= 8


def test_the_filter_hides_only_answers_that_passed(open_page, html):
    page = open_page(html)
    page.check("#only-doubtful")
    assert (page.locator("article").count(), page.locator("article:visible").count()) == (3, 2)
