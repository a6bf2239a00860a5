import queue
import threading

import httpx
import pytest
from reviewer import result_of, towers, write_results

from citetrace.check.review.decisions import read_review
from citetrace.check.review.session import Session
from citetrace.io.files import Options
from citetrace.server.review import serve_review

HOSTILE = "</script><img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture
def review(tmp_path):
    """Serve a review of these results in a thread; gives its address and session."""
    running = []

    def run(results):
        file, addresses = write_results(tmp_path / "results.jsonl", results), queue.Queue()
        session = Session.open(file, tmp_path / "review.jsonl", None, Options())
        thread = threading.Thread(target=serve_review, args=[session, 0, addresses.put], daemon=True)
        thread.start()
        running.append((addresses.get(), session, thread))
        return running[-1]

    yield run
    for address, session, thread in running:
        if thread.is_alive():
            finish = {"action": "finish", "pool": session.pool.name, "position": 0}
            httpx.post(f"{address}step", json=finish, trust_env=False)
        thread.join()
        session.log.close()


@pytest.fixture
def tab(browser):
    context, trouble = browser.new_context(viewport={"width": 390, "height": 700}, has_touch=True), []
    context.on("request", lambda one: one.url.startswith(("http://127.0.0.1:", "data:")) or trouble.append(one.url))
    context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    context.on("weberror", trouble.append)

    def open_tab(address):
        page = context.new_page()
        page.goto(address)
        return page

    yield open_tab
    context.close()
    assert trouble == []


def saved(session):
    return [one.verdict for one in read_review(session.log.path, pytest.fail).decisions]


def reaches(page, position):
    page.locator(f"header[data-position='{position}']").wait_for()


def test_keys_taps_undo_a_second_tab_and_the_end(review, tab):
    address, session, thread = review(towers(12)[1])
    page, other = tab(address), tab(address)
    first = page.locator(".claim").inner_text()
    assert first.removesuffix(" [1].") in page.locator(".source mark").inner_text()
    assert not page.get_by_text("was drawn as a flag").is_visible()
    for key, position in zip("1u23SU", (1, 0, 1, 2, 3, 2), strict=True):
        page.keyboard.press(key)
        reaches(page, position)
        assert (page.locator(".claim").inner_text() == first) == (position == 0)
    assert page.evaluate("document.activeElement.id") == "claim"
    page.get_by_role("button", name="Supported", exact=True).tap()
    reaches(page, 3)
    page.get_by_role("button", name="Partly").dblclick(delay=60)
    reaches(page, 4)

    other.keyboard.press("3")
    other.locator("#said", has_text="in another tab").wait_for()
    assert other.locator(".claim").inner_text() == page.locator(".claim").inner_text()
    assert saved(session) == ["partly_supported", "unsupported", "supported", "partly_supported"]

    page.get_by_role("button", name="Finish").press("Enter")
    assert "--from default" in page.locator("code").inner_text()
    assert "Flags that are right\t100%" in page.locator("table").inner_text()
    thread.join()
    other.keyboard.press("1")
    other.locator("#said", has_text="the review is not running").wait_for()


def test_users_text_stays_text_and_a_source_is_ruled_out_by_its_key(review, tab, audit):
    long = "Nothing happens in this part of the text. " * 60
    sources = [{"id": '<b>"', "title": HOSTILE, "text": f"{long}It is {HOSTILE}"}, {"id": "2", "text": "W" * 200}]
    cites = [{"start": 0, "end": 9, "source": one["id"]} for one in sources]
    record = {"id": HOSTILE, "question": HOSTILE, "sources": sources, "answer": f"The tower {HOSTILE} is tall."}
    address, session, _ = review([result_of(record | {"attributions": cites})])
    page = tab(address)
    page.keyboard.press("s")
    page.get_by_text("Every claim has been shown").wait_for()
    page.keyboard.press("u")
    reaches(page, 0)
    assert page.locator("main").text_content().count(HOSTILE) == 6
    assert page.locator("main img, main script, main b").count() == 0
    for key in "ab1":
        page.keyboard.press(key)
    page.locator("#said", has_text="every source is ruled out").wait_for()
    audit(page)
    for key in "b1":
        page.keyboard.press(key)
    reaches(page, 1)
    assert session.last.citations == {'<b>"': "none", "2": "full"}


def test_other_sites_cannot_read_frame_or_decide(review):
    address, session, _ = review(towers(4)[1])
    step = {"action": "supported", "pool": session.pool.name, "position": 0}
    with httpx.Client(base_url=address, trust_env=False) as client:
        assert client.get("/").headers["x-frame-options"] == "DENY"
        assert client.get("/", headers={"Host": "other.example"}).status_code == 400
        assert client.post("/step", json=step, headers={"Origin": "https://other.example"}).status_code == 403
        assert client.post("/step", json=step | {"pool": "guessed"}).status_code == 409
        assert client.post("/step", json=step | {"idle": ["9"]}).status_code == 422
        assert saved(session) == []
        assert client.post("/step", json=step).status_code == 200
    assert saved(session) == ["supported"]
