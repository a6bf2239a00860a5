import json
import re
from xml.etree import ElementTree

import pytest
from made_results import result, run, stored
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from citetrace import Result

HOSTILE = "<b>``x` \\| | @all ![i](u) &amp; ]]> [red]\x1b[2J\x00\ufffe\u202e"


@pytest.fixture
def runs(tmp_path):
    def write(name, results):
        return stored(tmp_path / name, [one.model_copy(update={"meta": {"team": HOSTILE}}) for one in results])

    text = {"question": HOSTILE, "words": HOSTILE}
    old = [*run(40, "ok", **text), result(HOSTILE, "ok")]
    return write("old.jsonl", old), write("new.jsonl", run(12, "wrong", 28, "ok", **text))


def test_only_a_worse_run_fails_and_only_if_asked(citetrace, runs):
    old, new = runs
    status, out, _ = citetrace("diff", old, new, "--fail-if-worse", "--by", "team")
    assert (status, "Broke: 12" in out, "Worse. The loss is beyond noise in citation precision" in out) == (
        1,
        True,
        True,
    )
    assert not re.search("[\x1b\x00\u202e]", out)
    assert citetrace("diff", old, new)[0] == 0
    assert citetrace("diff", new, old, "--fail-if-worse")[0] == 0
    status, out, err = citetrace("diff", old, new, "--fail-if-worse", "--tolerance", "35%", "--format", "json")
    assert (status, json.loads(out)["rates"]["citation_recall"]["finding"], "Tolerated" in err) == (
        0,
        "tolerated",
        True,
    )


def test_too_few_answers_are_said_to_be_and_do_not_fail(citetrace, tmp_path):
    old, new = stored(tmp_path / "a.jsonl", run(4, "ok")), stored(tmp_path / "b.jsonl", run(4, "bad"))
    status, out, _ = citetrace("diff", old, new, "--fail-if-worse")
    assert (status, "Too few answers to tell. With 4 answers" in out) == (0, True)


def test_users_text_stays_text_in_markdown(citetrace, runs, tmp_path):
    citetrace("diff", *runs, "--by", "team", "-o", tmp_path / "diff.md")
    page = LexborHTMLParser(MarkdownIt("commonmark").enable("table").render((tmp_path / "diff.md").read_text("utf-8")))
    assert page.css("b, img, a") == []
    assert [len(row.css("td")) for row in page.css("details tbody tr")] == [3] * 10
    assert "<b>``x` \\ | | @all ![i](u) &amp; ]]>" in page.css_first("details td").css("code")[1].text()
    for code in page.css("code"):
        code.decompose()
    assert "@all" not in page.text()


def test_markdown_fits_in_a_comment(citetrace, tmp_path):
    def many(*stretches):
        results = run(*stretches, question="|" * 400, words="|" * 400)
        return [one.model_copy(update={"meta": {"team": f"{n:|<200}"}}) for n, one in enumerate(results)]

    old, new = many(12, "ok ok", 24, "bad bad"), many(12, "bad bad", 12, "ok ok", 12, "bad")
    _, out, _ = citetrace(
        "diff", stored(tmp_path / "a", old), stored(tmp_path / "b", new), "--by", "team", "--format", "markdown"
    )
    assert (30_000 < len(out) < 65_536, "Said less: 12" in out) == (True, True)


def test_junit_fails_the_rates_that_are_worse(citetrace, runs, tmp_path):
    citetrace("diff", *runs, "--by", "team", "-o", tmp_path / "diff.xml")
    suite = ElementTree.parse(tmp_path / "diff.xml").find("testsuite")
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(suite), len(failed))
    assert (failed[:2], "Abstentions" in failed) == (["No worse than before", "Citation precision"], False)
    assert "q0 broke:\n“<b>``x`" in suite[0].findtext("failure")


def test_report_gives_the_same_rates_in_each_form(citetrace, runs):
    text, data, page = (
        citetrace("report", runs[1], "--by", "team", "--format", one)[1] for one in ("text", "json", "html")
    )
    assert json.loads(data)["rates"]["citation_recall"]["value"] == 0.7
    assert re.search(r"Citation recall +70.0% +54.\d to 8", text)
    assert "\x1b" not in text
    assert '<span class="figure">70.0%' in page


def test_report_shows_who_is_to_blame(citetrace, tmp_path):
    miscited = result("a", "wrong").model_dump()
    miscited["claims"][0]["cause"] = "miscited"
    results = stored(tmp_path / "results.jsonl", [Result(**miscited)])
    text, data, page = (citetrace("report", results, "--format", one)[1] for one in ("text", "json", "html"))
    assert json.loads(data)["blame"]["flagged"]["sides"]["generator"]["count"] == 1
    assert ("Generator" in text, "Generator" in page) == (True, True)


def test_a_page_keeps_the_worst_answers_in_their_order_and_says_so(citetrace, tmp_path):
    results = stored(tmp_path / "many.jsonl", run(12, "ok", 1, "error", 9, "bad", 2, "wrong"))
    page = LexborHTMLParser(citetrace("report", results, "--format", "html", "--answers", 10)[1])
    assert [one.id for one in page.css("article")] == [f"a{n}" for n in (*range(14, 22), 23, 24)]
    assert "holds the worst 10 answers" in page.text()
    assert all(page.css(link.attributes["href"]) for link in page.css("#worst a"))


@pytest.mark.parametrize("command", ["report", "diff"])
@pytest.mark.parametrize(("ending", "message"), [(None, "empty"), ('{"id": "cut', "line 41: broken JSON")])
def test_bad_results_end_in_a_message_and_leave_the_output_alone(citetrace, runs, tmp_path, command, ending, message):
    runs[1].write_text(runs[1].read_text("utf-8") + ending if ending else "", "utf-8")
    (output := tmp_path / "page.html").write_text("earlier")
    status, _, err = citetrace(command, *runs[command == "report" :], "-o", output, "--overwrite")
    assert (status, message in err, output.read_text()) == (2, True, "earlier")
