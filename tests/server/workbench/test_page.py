"""The workbench in Chromium, at a phone's width."""

import json
import re

import pytest
from made_documents import column, docx, paragraph, pdf
from playwright.sync_api import expect

from citetrace import Result, Trace
from citetrace.check.causes import finding_of
from citetrace.server.service import Admission

CLAIM = "The house table window garden book water"
OTHER = "The river money forest trunk"
UNKNOWN = "The drug town firm food dose"
HOSTILE = "</script><img src=x onerror=alert(2)>\"'"
DROP = """(zone, files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def tab(browser):
    permissions = ["clipboard-read", "clipboard-write"]
    tab = browser.new_context(viewport={"width": 390, "height": 700}, permissions=permissions).new_page()
    tab.add_init_script("if (location.search) { sessionStorage.clear(); history.replaceState(null, '', '/') }")
    tab.trouble = trouble = []
    tab.on("request", lambda one: re.match(r"(blob:)?http://127\.0\.0\.1:|data:", one.url) or trouble.append(one.url))
    tab.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    tab.on("pageerror", lambda error: trouble.append(error))
    expect.set_options(timeout=60_000)
    return tab


@pytest.fixture
def page(tab, server):
    tab.goto(f"{server.url}?fresh")
    yield tab
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    trouble, tab.trouble[:] = list(tab.trouble), []
    assert trouble == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.press("Enter")


def paste(page, answer=f"{CLAIM} [2]."):
    page.get_by_label("Text of source 1").fill(f"{CLAIM}.")
    page.get_by_label("Text of source 2").fill(f"{OTHER}.")
    page.fill("#answer", answer)


def check(page):
    press(page, "Check")
    expect(page.locator("#safe")).to_be_visible()


def drop(page, zone, **files):
    named = [
        [name.replace("_", "."), list(data.encode() if isinstance(data, str) else data)] for name, data in files.items()
    ]
    page.locator(zone).evaluate(DROP, named)


def downloaded(page, format, folder):
    with page.expect_download() as started:
        press(page, f"Download {format}")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def values(page, field):
    return page.locator(f"#sources [data-field={field}]").evaluate_all("fields => fields.map(one => one.value)")


def test_a_pasted_answer_gets_its_verdicts_its_safe_text_and_its_files(page, audit, service, tmp_path):
    paste(page, answer := f"{CLAIM} [2]. {UNKNOWN} [1].")
    check(page)
    expected = service.checker.check(sources=[f"{CLAIM}.", f"{OTHER}."], answer=answer)
    assert page.locator(".claim .badge").all_inner_texts() == ["Wrong source", "Not supported"]
    assert page.locator(".cause").all_inner_texts() == [f"Cause: {finding_of(one)}" for one in expected.claims]
    assert page.locator(".claim mark").first.inner_text() == f"{CLAIM}."
    assert expected.text("mark") != expected.text("drop") == f"{CLAIM} [1]."
    for choice in ("drop", "mark"):
        page.get_by_label(f"{choice} flags").check()
        press(page, "Copy")
        expect(page.locator("#copy")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == expected.text(choice)
    stored = Result.model_validate_json(downloaded(page, "JSON", tmp_path).read_text())
    assert (stored.answer, stored.marked, stored.text()) == (answer, expected.marked, expected.text())
    assert f"<mark>{CLAIM}.</mark>" in downloaded(page, "HTML", tmp_path).read_text()
    page.get_by_text("Signals").first.click()
    expect(page.get_by_text("Word overlap").first).to_be_visible()
    audit(page)


def test_verdicts_appear_as_they_come_and_typing_goes_on(page, steps):
    paste(page, f"{CLAIM} [1]. {OTHER} [1].")
    page.locator("#question").press("Control+Enter")
    page.keyboard.type("Wh")
    steps.release()
    expect(page.locator(".claim .badge")).to_have_text(["Supported"])
    assert page.inner_text(".overall") == "Only checked in part"
    assert page.locator("#safe").is_hidden()
    page.keyboard.press("ArrowLeft")
    steps.release()
    expect(page.locator(".claim .badge")).to_have_text(["Supported", "Wrong source"])
    page.keyboard.type("is")
    assert page.input_value("#question") == "Wish"
    expect(page.locator("#check-stale")).to_be_visible()


def test_a_running_check_goes_with_its_text(page, steps):
    log = [{"id": name, "sources": [f"{CLAIM}."], "answer": f"The {name} [1]."} for name in ("river", "forest")]
    drop(page, "header", log_json=json.dumps(log))
    expect(page.locator("#answer")).to_have_value("The river [1].")
    for replace in (lambda: page.select_option("#records", index=1), lambda: press(page, "Load an example")):
        with page.expect_response("**/page/check"):
            press(page, "Check")
        with page.expect_event("requestfailed"):
            replace()
        steps.release(10)
        assert (page.inner_text("#verdicts"), page.is_visible("#check-busy")) == ("", False)
        while steps.acquire(blocking=False):
            pass
    steps.release(10)
    check(page)
    assert page.inner_text(".annotated").replace("*", "") == page.input_value("#answer")


def test_an_edit_marks_the_result_out_of_date_until_it_is_undone_or_checked(page):
    paste(page)
    check(page)
    for field in (page.locator("#answer"), page.get_by_label("Title of source 1")):
        field.press("Home")
        page.keyboard.type("A")
        expect(page.locator("#check-stale")).to_contain_text("Out of date", use_inner_text=True)
        assert page.locator("#results button:enabled:is(#copy, [data-flag], [data-format])").count() == 0
        assert CLAIM not in page.inner_text("#safe")
        page.keyboard.press("Backspace")
        assert (page.is_visible("#check-stale"), page.is_enabled("#copy")) == (False, True)
    page.fill("#answer", f"{OTHER} [2].")
    page.set_viewport_size({"width": 390, "height": 300})
    page.locator(".evidence").first.evaluate("one => one.scrollIntoView()")
    expect(page.locator("#check-stale")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 390, "height": 700})
    press(page, "Check again")
    expect(page.locator("#safe-text")).to_have_text(f"{OTHER} [2].")


def test_a_check_that_is_stopped_or_refused_does_not_look_whole(page, steps, service, monkeypatch):
    paste(page, f"{CLAIM} [1]. {OTHER} [1].")
    press(page, "Check")
    steps.release()
    expect(page.locator(".claim")).to_have_count(1)
    press(page, "Stop")
    assert "The rest of the answer was not checked." in page.inner_text("#check-error")
    assert (page.inner_text(".overall"), page.is_visible("#safe")) == ("Only checked in part", False)
    monkeypatch.setattr(service, "checks", Admission(capacity=-1, retry_after=1))
    for answer, error in [("Again.", "The queue is full."), ("Too many " + "[1-999]" * 9, "Over the limit")]:
        page.fill("#answer", answer)
        press(page, "Check")
        expect(page.locator("#check-error")).to_contain_text(error)
        assert page.inner_text("#verdicts") == ""


def test_typed_text_outlasts_an_example_a_reload_and_going_back(page, server):
    press(page, "Add a source")
    page.keyboard.type("A third.")
    paste(page)
    typed = ([f"{CLAIM}.", f"{OTHER}.", "A third."], f"{CLAIM} [2].")
    press(page, "Load an example")
    press(page, "Load an example")
    page.reload()
    assert "lighthouse" in page.input_value("#answer")
    press(page, "Restore it")
    assert (values(page, "text"), page.input_value("#answer")) == typed
    check(page)
    page.goto(f"{server.url}live")
    page.go_back()
    assert (values(page, "text"), page.input_value("#answer")) == typed
    assert page.inner_text("#safe-text") == f"{CLAIM} [1]."
    press(page, "Clear")
    press(page, "Forget it")
    page.wait_for_function("() => !JSON.stringify(sessionStorage).includes('A third.')")


def test_text_that_the_browser_cannot_keep_is_said_to_be_unsaved(page):
    page.evaluate("for (let n = 2 ** 22; n > 9; n >>= 1) try { sessionStorage[n] = 'x'.repeat(n) } catch {}")
    page.fill("#answer", CLAIM * 20)
    expect(page.locator("#unsaved")).to_be_visible()
    page.evaluate("sessionStorage.clear()")
    page.fill("#answer", CLAIM)
    expect(page.locator("#unsaved")).to_be_hidden()


def test_sources_show_their_titles_and_can_be_edited_and_removed(page, tmp_path):
    press(page, "Load an example")
    assert values(page, "title") == ["Skerrow lighthouse", "Visiting the harbour", "Coastal Heritage Trust"]
    page.get_by_label("Title of source 1").fill("Mine")
    page.get_by_label("Title of source 3").fill("")
    press(page, "Remove source 2")
    check(page)
    checked = json.loads(downloaded(page, "JSON", tmp_path).read_text())["sources"]
    assert [(one["id"], one["title"]) for one in checked] == [("1", "Mine"), ("3", "")]
    assert "Source 2 is not among the sources." in page.inner_text("#verdicts")
    press(page, "Undo")
    assert values(page, "id") == ["1", "2", "3"]


def test_a_wrong_or_missing_key_is_named_at_its_field_and_is_never_stored(page, new_server):
    page.goto(new_server(key="sésame").url)
    paste(page)
    press(page, "Check")
    state = page.locator("#key-state")
    expect(state).to_contain_text("The API key is missing.")
    expect(page.get_by_label("API key")).to_be_focused()
    for key, words in [("“sésame”", "is wrong. It has quotation marks"), ("other", "is wrong.")]:
        page.fill("#key", key)
        page.keyboard.press("Enter")
        expect(state).to_contain_text(words)
        expect(state).to_be_in_viewport()
    page.fill("#key", "sésame ")
    page.keyboard.press("Enter")
    expect(page.locator("#safe-text")).to_have_text(f"{CLAIM} [1].")
    page.reload()
    kept = page.evaluate("JSON.stringify([sessionStorage, localStorage, document.cookie, history.state, location])")
    assert (CLAIM in kept, "sésame" in kept, page.input_value("#key")) == (True, False, "")


def test_the_servers_true_state_is_in_view(page, new_server, service):
    page.clock.install()
    page.goto((server := new_server()).url)
    press(page, "Load an example")
    expect(page.locator("#health")).to_have_text("Ready")
    page.get_by_label("Text of source 3").scroll_into_view_if_needed()
    server.stop()
    page.clock.fast_forward(3000)
    expect(page.locator("#health")).to_have_text("Not connected")
    expect(page.locator("#down")).to_be_in_viewport(ratio=1)
    press(page, "Check")
    expect(error := page.locator("#check-error")).to_contain_text("The server cannot be reached.")
    expect(error).to_be_in_viewport(ratio=1)
    for _ in range(2):  # then with the verdicts at the very top, as when the banner comes after the error
        banner = page.locator("#down").bounding_box()
        assert error.bounding_box()["y"] >= banner["y"] + banner["height"]
        page.evaluate("scrollBy(0, document.getElementById('results').getBoundingClientRect().top)")
    server.service = None
    server.start()
    press(page, "Try again")
    expect(page.locator("#check-busy")).to_contain_text("Waiting for the model")
    server.service = service
    page.clock.fast_forward(3000)
    expect(page.locator("#safe")).to_be_visible()
    assert (page.inner_text("#health"), page.is_visible("#down")) == ("Ready", False)


def test_one_click_traces_a_flag_in_view(page, tmp_path):
    paste(page, f"{CLAIM} [2]. The drug town firm food dose.")
    check(page)
    page.get_by_role("button", name="Trace this flag").first.click()
    expect(page.frame_locator("#flag iframe").locator("h1")).to_be_in_viewport()
    assert "did not write this answer" in page.inner_text("#flag-trace")
    trace = Trace.load(downloaded(page, "JSON", tmp_path))
    assert (trace.citation.source, trace.expected, "did not write" in trace.notes[0]) == ("2", "1", True)
    assert "did not write" in downloaded(page, "HTML", tmp_path).read_text()
    page.go_back()
    page.get_by_role("button", name="Trace this flag").last.click()
    expect(page.locator("#flag-trace")).to_contain_text("the claim's words, not a citation")
    press(page, "← Back to the verdicts")
    expect(page.get_by_role("button", name="Trace this flag").last).to_be_focused()


def test_a_second_trace_takes_the_place_of_the_first(page):
    page.locator("#check-tab").press("ArrowRight")
    for prompt in ("The river", "<b>The</b> forest"):
        page.fill("#prompt-text", prompt)
        press(page, "Trace")
        expect(shown := page.frame_locator("#prompt iframe").locator(".prompt").first).to_contain_text(prompt)
        expect(shown).to_be_visible()
    press(page, "Load an example")
    expect(page.locator("#prompt-stale")).to_be_visible()
    press(page, "Restore your prompt")
    assert (page.input_value("#prompt-text"), page.is_visible("#prompt-stale")) == (prompt, False)


def test_a_ragas_log_opens_and_markup_in_it_stays_text(page, tmp_path):
    record = {
        "id": HOSTILE,
        "user_input": HOSTILE,
        "retrieved_contexts": [HOSTILE],
        "response": f"{HOSTILE} river [1].",
    }
    (path := tmp_path / "<img src=x>.jsonl").write_text(f"{{\n{json.dumps(record)}\n")
    page.set_input_files("#file", path)
    expect(page.locator("#opening")).to_contain_text("1 record could not be read. Line 1")
    assert (page.input_value("#question"), values(page, "text")) == (HOSTILE, [HOSTILE])
    check(page)
    assert page.text_content("#results").count(HOSTILE) >= 3
    assert page.locator("main img, main script").count() == 0


def test_a_refused_file_says_why_and_its_fields_can_be_named(page):
    page.fill("#answer", "Mine")
    page.set_input_files("#file", {"name": "big.csv", "mimeType": "text/csv", "buffer": b"x" * 200_001})
    expect(page.locator("#opening-error")).to_contain_text("--max-body-mb")
    drop(page, "header", export_csv=f"reply;chunks\n{CLAIM} [1].;{CLAIM}.")
    expect(page.locator("#opening-error")).to_contain_text("export.csv: ")
    assert page.input_value("#answer") == "Mine"
    page.click("#hints summary")
    page.get_by_label("Field of the answer").fill("reply")
    page.get_by_label("Field of the sources").fill("chunks")
    page.keyboard.press("Enter")
    expect(page.locator("#answer")).to_have_value(f"{CLAIM} [1].")


def test_dropped_documents_become_the_sources_and_a_report_the_answer(page):
    drop(page, "header", a_pdf=pdf([column([f"{OTHER}."]), column([f"{CLAIM}."])]), b_md="The car.")
    expect(page.locator("#opening")).to_have_text("Added 2 sources from 2 files.")
    drop(page, "#answer", report_docx=docx(paragraph(f"{CLAIM} [a.pdf].")))
    expect(page.locator("#answer")).to_have_value(re.compile(CLAIM))
    page.get_by_label("Text of source 2").press("Control+Home")
    page.keyboard.insert_text("The bank tree person place food dose. ")
    check(page)
    assert "Support in a.pdf, p. 2" in page.inner_text(".evidence")


def test_a_dropped_folder_is_read_with_its_subfolders(page, tmp_path):
    for name in ("notes/a.md", "notes/more/b.md", "notes/.git/c.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x" * 200_001 if ".git" in name else CLAIM)
    dragged = {"x": 30, "y": 30, "data": {"items": [], "files": [str(tmp_path / "notes")], "dragOperationsMask": 1}}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step} | dragged)
    expect(page.locator(".source-card p")).to_have_text(["a.md", "more/b.md"])


def test_citations_beside_an_answer_follow_its_edits(page):
    cited = [{"source": "1", "start": 5, "end": 14}, {"source": "1", "start": 16, "end": 26}]
    record = {"sources": [CLAIM], "answer": "😀 A\r\nThe house. The table.", "attributions": cited}
    drop(page, "header", one_json=json.dumps(record))
    expect(page.locator("#extras")).to_contain_text("2 citations")
    for answer in ("😀😀 A\nThe house. The table.", "😀😀 A\nThe old house. The table.", "😀😀 A\nThe old house. No!"):
        page.fill("#answer", answer)
    expect(page.locator("#extras")).to_contain_text("1 citation ")
    check(page)
    assert page.locator(".claim", has_text="cites 1").locator(".said").inner_text().rstrip(".") == "The old house"
    press(page, "Leave out")
    assert (page.is_visible("#extras"), page.inner_text("#verdicts")) == (False, "")
