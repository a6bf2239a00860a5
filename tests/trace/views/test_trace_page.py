import re
from itertools import combinations

import numpy as np
import pytest
import tiny

from citetrace import Tracer

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PROMPT = "Anna found a trunk </script><img src=x onerror=alert(1)> 剂量 by Wwwwwwwwwwwwwwwwwwwwwwwwwwwwww. It is a"
BOXES = """figure => [...figure.querySelectorAll('text')].map(text => text.getBoundingClientRect())
    .filter(box => box.width).map(box => [box.left, box.top, box.right, box.bottom])"""


@pytest.fixture(scope="module")
def trace():
    """As crowded as a trace gets: long labels, senses, a trigger of several words, and all marks on one layer."""
    tracer = Tracer(tiny.model(num_hidden_layers=6), tokenizer=tiny.tokenizer(), resamples=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("citetrace.trace.stages.drift._GATE", -np.inf)
        traced = tracer.explain(
            PROMPT,
            " </text><script>alert(2)</script> 剂量剂量剂量",
            raw=True,
            trigger=["trunk", "Anna", "剂", "W" + "w" * 29],
            senses={"trunk": ["tree of the great old forest", "car</svg>"], "found": ["firm", "book"]},
        )
    return traced.model_copy(update={"onset": 4, "inversion": 4, "commitment": 4})


def test_the_slider_changes_the_edges_and_the_nodes_stay_in_place(open_page, trace):
    page = open_page(trace.to_html())
    shown, places, edges = page.locator(".network > g[data-layer]:visible"), [], set()
    slider = page.get_by_role("slider")
    for layer in range(5, -1, -1):
        assert f"After layer {layer}" in shown.text_content()
        places.append([node.bounding_box() for node in shown.locator(".node rect").all()])
        edges.add(tuple(shown.locator(".edge title").all_text_contents()))
        slider.press("ArrowLeft")
    assert places == [places[0]] * 6
    assert (len(places[0]), len(edges)) == (len(trace.layers[0].nodes), 6)
    assert page.locator(".edge.associative").count() > 0 < page.locator(".edge.contextual").count()


@pytest.mark.parametrize("width", [1280, 390])
def test_no_labels_overlap_or_leave_their_figure(open_page, trace, width):
    page = open_page(trace.to_html())
    page.set_viewport_size({"width": width, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for layer in range(6):
        page.get_by_role("slider").fill(str(layer))
        for figure in page.locator("svg").all():
            boxes, frame = figure.evaluate(BOXES), figure.bounding_box()
            assert len(boxes) > 10
            assert all(frame["x"] <= left and right <= frame["x"] + frame["width"] for left, _, right, _ in boxes)
            for a, b in combinations(boxes, 2):
                assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1]) + 0.5


def test_on_a_phone_the_figures_are_readable_and_follow_the_theme(open_page, audit, trace):
    page = open_page(trace.to_html())
    audit(page)
    assert "Components:" in page.locator("dt").all_inner_texts()
    page.set_viewport_size({"width": 390, "height": 844})
    page.emulate_media(color_scheme="dark")
    sizes = page.evaluate(
        """[...document.querySelectorAll("svg text")].filter(text => text.getBoundingClientRect().width)
        .map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"""
    )
    assert len(sizes) > 30
    assert min(sizes) >= 12
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    for figure in page.locator("svg > rect:first-of-type").all():
        assert figure.evaluate("rect => getComputedStyle(rect).fill") == paper != "rgb(255, 255, 255)"


def test_a_figure_that_stands_alone_has_colours_of_its_own(trace):
    for picture in (trace.curve_svg(), trace.network_svg()):
        assert "var(" not in picture
        assert len(set(re.findall(r'stroke="(#\w{6})"', picture))) >= 3


def test_the_prompt_shows_as_text(open_page, trace):
    page = open_page(trace.to_html())
    assert page.inner_text(".prompt").startswith(PROMPT)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_two_traces_stand_side_by_side_with_a_slider_each(open_page, trace):
    page = open_page(trace.to_html(trace))
    left, right = (article.bounding_box() for article in page.locator("article").all())
    assert (left["y"], left["x"] + left["width"] <= right["x"]) == (right["y"], True)
    page.get_by_role("slider").first.fill("2")
    assert [g.get_attribute("data-layer") for g in page.locator(".network > g[data-layer]:visible").all()] == ["2", "5"]


def test_it_works_inside_a_notebook(open_page, trace):
    frame = open_page(f"<meta charset=utf-8><link rel=icon href=data:,>{trace._repr_html_()}").frame_locator("iframe")
    frame.get_by_role("slider").fill("1")
    assert "After layer 1" in frame.locator(".network > g[data-layer]:visible").text_content()
