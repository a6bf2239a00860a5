import pytest
from made_results import result, run

from citetrace.check.reporting.diff import compare_runs
from citetrace.check.reporting.report import ReportTally
from citetrace.check.stored_results import kept_record
from citetrace.check.views.pages import diff_page, report_page

pytestmark = [pytest.mark.browser, pytest.mark.slow]

HOSTILE = "</script><img src=x onerror=alert(1)>\"'<!-- answers -->"
PHONE = {"width": 390, "height": 844}
QUESTION = "How long may the tenants of the old house stay on after the river has flooded it?"


def page_of(results, by=None):
    return "".join(report_page(ReportTally(HOSTILE, by), ((kept_record(one), one) for one in results)))


def test_on_a_phone_a_worst_answer_shows_its_question_and_fault_and_leads_there_and_back(open_page, audit):
    meta = {"team": HOSTILE}
    results = [
        *run(3, "ok", 1, "error", 1, "abstained", meta=meta),
        result(HOSTILE, "bad", words=HOSTILE),
        result("x" * 70, "bad wrong", question=QUESTION),
    ]
    page = open_page(page_of(results, "team"))
    audit(page)
    assert (page.locator("img").count(), page.locator("#a6").inner_text().count(HOSTILE)) == (0, 3)
    page.set_viewport_size(PHONE)
    worst = page.locator("#worst a").first
    assert all(words in worst.inner_text() for words in (QUESTION, "[1] does not back it; [2] supports it", "x" * 70))
    page.fill("#search", "nothing has this")
    for leave in (lambda: page.keyboard.press("Shift+Tab") or page.keyboard.press("Enter"), page.go_back):
        worst.click()
        heading = page.locator("article:visible h2")
        assert QUESTION in heading.inner_text()
        assert 0 <= page.locator("#back").bounding_box()["y"] < heading.bounding_box()["y"] < 300
        leave()
        page.wait_for_selector("#back", state="hidden")
        assert 0 <= worst.bounding_box()["y"] + 1 < PHONE["height"]


def test_many_answers_are_filtered_whole_and_built_a_page_at_a_time(open_page):
    results = run(880, "ok", 119, "bad", meta={"team": "a"})
    page = open_page(page_of([*results, result("last", "ok", question=QUESTION, meta={"team": "b"})], "team"))

    def shown():
        laid_out = page.evaluate("[...document.querySelectorAll('article')].filter(one => one.offsetParent).length")
        return laid_out, page.inner_text("#matching")

    assert (shown(), page.locator("article").count()) == ((50, "Showing 50 of 1,000."), 50)
    page.check("#only-doubtful")
    for _ in range(2):
        page.click("#more")
    assert (shown(), page.is_visible("#more")) == ((119, "Showing 119 of 119."), False)
    page.fill("#search", "FLOODED tenants")
    assert shown() == (0, "No answer matches.")
    page.uncheck("#only-doubtful")
    assert shown() == (1, "Showing 1 of 1.")
    page.fill("#search", "")
    page.select_option("#group", "a")
    assert shown() == (50, "Showing 50 of 999.")


def test_a_diff_sets_both_answers_side_by_side_with_what_changed(open_page, audit):
    text = {"question": HOSTILE, "words": HOSTILE, "meta": {"team": HOSTILE}}
    old, new = run(8, "ok", 1, "bad", 2, "ok", **text), run(8, "wrong", 1, "ok", 1, "lost", 1, "error", **text)
    page = open_page(diff_page(compare_runs(old, new, (HOSTILE, "new"), by="team")))
    audit(page)
    assert (page.locator("img").count(), page.inner_text(".verdict strong")) == (0, "Worse")
    page.get_by_role("link", name="Broke: 9").click()
    before, after = page.locator("#broke .sides").first.locator("> div").all()
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    assert (before.locator("del").text_content(), after.locator("ins").text_content()) == ("[1]", "[1]*")
    assert "[2] supports it" in after.inner_text()
    page.get_by_text("Missing from the new run").click()
    assert page.get_by_text("q9", exact=True).is_visible()
