import json
import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest
import tiny
from hypothesis import settings

from citetrace.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=300, deadline=None, database=None)
settings.load_profile("seeded")


AXE = Path(sys.prefix) / "node_modules/axe-core/axe.min.js"
# WCAG exempts a control that stands within a sentence. A tick box is as large as its label.
SMALL_TARGETS = """() => [...document.querySelectorAll("a[href], button, input, select, textarea, summary")]
  .filter(one => one.checkVisibility() && !one.closest(".unseen"))
  .filter(one => !(one.matches("a, button") && one.closest("p")?.innerText.trim().length > one.innerText.trim().length))
  .filter(one => {
    const box = (one.closest("label") ?? one).getBoundingClientRect();
    return Math.min(box.width, box.height) < 43.5;
  }).map(one => one.outerHTML.slice(0, 120))"""


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_collection_modifyitems(items):
    """Mark the tests whose fixtures start a browser or another process, and start the longest ones first."""
    items.sort(key=lambda item: not item.get_closest_marker("real_model"))
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        if {"browser", "client", "guard", "serving", "start"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(params=tiny.FAMILIES)
def stock(request):
    return tiny.model(request.param)


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def nli_folder(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("nli"), tiny.tokenizer()
    tokenizer.pad_token = "<|end|>"
    tokenizer.save_pretrained(folder)
    tiny.nli_model().save_pretrained(folder)
    return folder


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("citetrace.defaults.cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr("citetrace.trace.compare.explainers.autoencoder.STATES", 4000)


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    """Each answer copies a sentence from one source, and cites that source or the other."""
    generator = random.Random(0)
    vocabulary = ["house", "table", "window", "garden", "book", "water", "river", "money", "forest", "trunk"]
    vocabulary += ["drug", "town", "firm", "food", "dose", "tree", "bank", "car", "place", "person"]
    lines = []
    for number in range(40):
        words = generator.sample(vocabulary, 12)
        texts = [f"The {' '.join(words[:6])}.", f"The {' '.join(words[6:])}."]
        cited = "2" if number % 3 == 0 else "1"
        answer = f"{texts[0][:-1]} [{cited}]."
        label = {"start": len(answer) - 3, "end": len(answer) - 2, "source": cited}
        label["support"] = "none" if cited == "2" else "full"
        lines.append({"question": f"Question {number}?", "sources": texts, "answer": answer, "labels": [label]})
    path = tmp_path_factory.mktemp("data") / "labelled.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture(scope="session")
def detector_file(tmp_path_factory, model_folder, labelled_file):
    folder = tmp_path_factory.mktemp("detector")
    path = folder / "tiny.json"
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "fit",
                str(labelled_file),
                "-o",
                str(path),
                "--planted",
                "--model",
                str(model_folder),
                "--cache",
                str(folder),
            ]
        )
    return path


@pytest.fixture(scope="session")
def verifier_file(tmp_path_factory, labelled_file):
    """A detector whose verifier is a tiny random model, so that it goes by shared words."""
    folder = tmp_path_factory.mktemp("verifier")
    model, path = str(tiny.save_entailment_model(folder / "model")), folder / "tiny.json"
    options = ["--verifier", model, "--retriever", model, "--precision", "float32", "--cache", str(folder)]
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(labelled_file), "-o", str(path), *options])
    return path


@pytest.fixture
def citetrace(capsys):
    """Run the command in this process; gives the exit status, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def run_example(capsys):
    """Run a page's Python example, and check that each `print(...)  # text` prints that text."""

    def run(page, **stand_ins):
        text = (Path(__file__).parent.parent / "docs" / page).read_text(encoding="utf-8")
        code = re.search(r"```python\n(?:from citetrace import .*\n)((?s:.*?))```", text)[1]
        exec(code, stand_ins)
        printed, expected = capsys.readouterr().out.splitlines(), re.findall(r"print\(.*\)  # (.*)", code)
        assert [line.strip() for line in printed] == expected != []

    return run


@pytest.fixture(scope="module")  # while it lives, its event loop runs, and `asyncio.run` cannot
def browser():
    executable = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        lacking("no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser, tmp_path):
    """Open HTML from a file; the test fails if the page requests anything else, shows a dialog or throws."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    trouble = []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))

    def open_html(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_html
    page.close()
    assert trouble == []


@pytest.fixture
def audit():
    """Hold a page, as it stands, to the one look: axe-core in both themes, and its layout on a phone."""
    if not AXE.is_file():
        lacking("axe-core is not installed; `make test` installs it with npm")

    def run(page):
        size, papers = page.viewport_size, set()
        page.evaluate(AXE.read_text(encoding="utf-8") + ";null")
        for theme, width in (("light", 1280), ("dark", 390)):
            page.emulate_media(color_scheme=theme)
            page.set_viewport_size({"width": width, "height": 844})
            found = page.evaluate("axe.run({resultTypes: ['violations'], iframes: false})")["violations"]
            serious = [one for one in found if one["impact"] in ("serious", "critical")]
            assert [(theme, one["id"], node["html"][:120]) for one in serious for node in one["nodes"]] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            papers.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(papers) == 2
        assert page.evaluate(SMALL_TARGETS) == []
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(size)

    return run
