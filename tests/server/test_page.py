import json

import pytest

pytestmark = pytest.mark.browser

CLAIM = "The house table window garden book water"
HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture
def page(browser, client):
    context = browser.new_context(
        viewport={"width": 375, "height": 700}, permissions=["clipboard-read", "clipboard-write"]
    )
    page, trouble = context.new_page(), []
    own = (str(client.base_url), "data:", "about:")
    page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto(str(client.base_url))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    context.close()
    assert trouble == []


def check(page, *sources, answer):
    for number, text in enumerate(sources, start=1):
        page.get_by_label(f"Source {number}").fill(text)
    page.locator("#answer").fill(answer)
    page.get_by_role("button", name="Check", exact=True).press("Enter")


def test_paste_check_evidence_why_and_copy(page):
    page.locator("#own").check()
    check(page, f"The drug town firm. {CLAIM}.", "The river money forest trunk.", answer=f"{CLAIM} [2].")
    assert page.locator("button.verdict").inner_text() == "[2]*"
    assert page.locator(".detail mark").inner_text() == f"{CLAIM}."
    page.get_by_text("Why?").press("Enter")
    assert "house table" in page.locator(".unbacked").inner_text()
    assert page.get_by_text("Word overlap").is_visible()
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == f"{CLAIM} [1]."
    page.get_by_role("button", name="Trace this citation").click()
    assert page.frame_locator("iframe").locator("h1").inner_text()


def test_markup_in_any_field_stays_text(page, tmp_path):
    source = {"id": "<b>", "title": HOSTILE, "text": f"{HOSTILE} text."}
    record = {"id": HOSTILE, "question": HOSTILE, "sources": [source], "answer": f"{HOSTILE} river [<b>]."}
    (tmp_path / "in.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    page.locator("#file").set_input_files(tmp_path / "in.jsonl")
    page.get_by_text("Source <b>").wait_for()
    page.get_by_role("button", name="Check", exact=True).click()
    assert page.locator("article").text_content().count(HOSTILE) >= 4
    page.locator("#check-tab").press("ArrowRight")
    page.locator("#prompt").fill(HOSTILE)
    page.locator("#expected").fill(HOSTILE[:8])
    page.get_by_role("button", name="Trace", exact=True).click()
    assert HOSTILE in page.frame_locator("iframe").locator(".prompt").text_content()
    assert page.locator("main img, main script, main b").count() == 0


def test_an_error_is_said_and_no_old_result_stays(page, tmp_path):
    page.locator("#example").click()
    page.get_by_role("button", name="Check", exact=True).click()
    page.locator("article").wait_for()
    check(page, answer="Too many " + "[1-999]" * 9)
    page.get_by_text("Error: over the limit").wait_for()
    assert page.locator("article").count() == 0
    (tmp_path / "notes.json").write_text("{")
    page.locator("#file").set_input_files(tmp_path / "notes.json")
    page.get_by_text("notes.json is not JSON").wait_for()
