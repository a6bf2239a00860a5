import pytest

from citetrace import Checker, Failure
from citetrace.check.reporting.report import ReportTally
from citetrace.check.views.pages import report_page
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
    checked = zip(records, Checker(detector_file).check_many(records), strict=True)
    return "".join(report_page(ReportTally(HOSTILE), checked))


def test_a_click_shows_that_citations_evidence_and_signals(open_page, html):
    page = open_page(html)
    page.locator("button.cite").first.click()
    shown = page.locator(".claim:focus-within")
    assert shown.locator("mark").first.inner_text() == f"{CLAIM}."
    shown.get_by_text("Signals").click()
    assert {"Gain", "CAS", "BAS", "PFS", "PAS"} <= set(shown.locator("th:visible").all_inner_texts())
    page.get_by_text("[7]*").press("Enter")
    assert "No such source" in shown.inner_text()


def test_users_text_stays_text(open_page, html):
    page = open_page(html)
    page.locator("button").nth(1).click()
    assert page.locator("img").count() == 0
    assert page.inner_text("body").count(HOSTILE) >= 8


def test_the_filter_hides_only_answers_that_passed(open_page, html):
    page = open_page(html)
    page.check("#only-doubtful")
    assert (page.locator("article").count(), page.locator("article:visible").count()) == (3, 2)
