"""Evaluations and comparisons as tables, as pages, and in a notebook."""

from html import unescape

import pytest
from notebooks.awkward import AWKWARD

from citetrace import CitetraceError, Comparison, Evaluation


def test_each_loads_from_its_own_json_only(evaluation, comparison, tmp_path):
    for report, other in ((evaluation, Comparison), (comparison, Evaluation)):
        (path := tmp_path / "saved.json").write_text(report.to_json(), encoding="utf-8-sig")
        assert type(report).load(str(path)) == report
        with pytest.raises(CitetraceError, match=r"saved\.json: not an? \w+: missing field"):
            other.load(path)


def test_an_evaluations_tables(evaluation):
    methods = evaluation.to_frame().set_index("method")
    assert methods.loc["factum", ["auc", "auc_low", "auc_high", "kept_percent"]].tolist() == pytest.approx(
        [0.7, 0.6, 0.75, 25]
    )
    assert methods[["precision", "precision_low"]].isna().all(axis=None)
    assert evaluation.to_frame("test").loc[0, ["against", "difference_low", "q"]].tolist() == [
        "word_overlap",
        0.1,
        0.02,
    ]
    assert evaluation.to_frame("position")["unsupported_high"].tolist() == [0.4] * 9
    full, empty = (
        one.to_frame("signature") for one in (evaluation, evaluation.model_copy(update={"signatures": None}))
    )
    assert (full["auc"].tolist(), len(empty), empty.dtypes.to_dict()) == ([0.7], 0, full.dtypes.to_dict())
    with pytest.raises(CitetraceError, match="unknown table 'rows'; use method, test"):
        evaluation.to_frame("rows")


def test_a_comparisons_tables_agree_and_keep_what_failed(comparison):
    means = comparison.to_frame("explanation").groupby("method")["faithfulness"].mean()
    methods = comparison.to_frame().set_index("method")
    assert methods["faithfulness"].to_dict() == pytest.approx(means.to_dict(), abs=1e-4)
    items = comparison.to_frame("item")
    assert (items["id"].tolist(), items["error"].notna().tolist()) == (["item 1", AWKWARD, "item 3"], [0, 0, 1])
    assert comparison.to_frame("task")[["task", "wrong"]].to_numpy().tolist() == [[AWKWARD, 1], ["prompts", 1]]
    assert comparison.to_frame("finding")["value"].tolist() == [one.figure.value for one in comparison.findings] != []


def test_a_notebook_gets_the_page_in_a_frame(evaluation, comparison):
    for report in (evaluation, comparison):
        frame, _, page = report._repr_html_().partition('srcdoc="')
        assert ('sandbox="allow-scripts"' in frame, unescape(page.partition('"')[0])) == (True, report.to_html())
        assert len(repr(report)) < 200


def test_the_evaluations_page(evaluation, open_page, audit):
    page = open_page(evaluation.to_html())
    audit(page)
    assert (page.inner_text("main").count(AWKWARD), page.locator("main :not(td) > b").count()) == (9, 0)
    explained = {term.rstrip(":") for term in page.locator("#performance dt").all_inner_texts()}
    assert explained > {*page.locator("#performance thead th").all_inner_texts()[1:], "Perplexity", "FACTUM"}
    assert explained > {"k", "AUC within generators", "Balanced threshold", "A detector's threshold"}
    assert "“partial” counts as supported" in page.inner_text("main > dl")
    figure, interval = (page.locator(f"#performance td {part}").first.bounding_box() for part in ("b", "small"))
    assert (interval["x"], interval["y"] > figure["y"]) == (figure["x"], True)
    page.get_by_label("Perplexity").focus()
    for shown in (2, 0, 2):
        page.keyboard.press("Space")
        assert page.locator("[data-row='0']:not([hidden])").count() == shown
    page.set_viewport_size({"width": 390, "height": 844})
    sizes = (
        "all => all.map(one => parseFloat(getComputedStyle(one).fontSize) * Math.hypot(one.getCTM().a, one.getCTM().b))"
    )
    assert min(page.locator("svg text").evaluate_all(sizes)) >= 12


def test_the_comparisons_page(comparison, open_page, audit):
    page = open_page(comparison.to_html())
    page.locator("#items summary").last.press("Enter")
    assert "The house by the river" in page.inner_text("#items details[open]")
    audit(page)
    for heading, terms in {"Faithfulness": {"F", "E", "A"}, "Where the landmarks": {"Onset", "Plateau"}}.items():
        section = page.locator("section", has=page.locator("h2", has_text=heading))
        assert {term.rstrip(":") for term in section.locator("dt").all_inner_texts()} >= terms
    figures = "all => all.map(one => Math.round(one.getBoundingClientRect().x))"
    for table in page.locator(".findings table").all():
        assert len(set(table.locator("small").evaluate_all(figures))) == 1
    assert AWKWARD in page.locator("#items summary").last.inner_text()
