"""Figures for print, read back from their PDF."""

import io
import sys
from itertools import combinations

import matplotlib
import pypdfium2
import pytest
from notebooks.awkward import AWKWARD
from PIL import Image

from citetrace import CitetraceError
from citetrace.io.charts import Series, Style
from citetrace.io.figures.lettering import fitted
from citetrace.trace.fields import Carriers


def printed(content):
    """Give a PDF's width in inches and its text, all of which must lie on the page, in embedded fonts."""
    (page,) = pypdfium2.PdfDocument(content)
    text, (width, height) = page.get_textpage(), page.get_size()
    boxes = [text.get_rect(index) for index in range(text.count_rects())]
    assert all(left >= 0 <= bottom and right <= width and top <= height for left, bottom, right, top in boxes)
    assert (b"/FontFile2" in content, b"/Type3" in content, b"/Subtype /Image" in content) == (True, False, False)
    return round(width / 72, 2), text.get_text_range()


@pytest.mark.parametrize(
    ("report", "name", "words"),
    [
        ("old_trace", "curve", ["$x…", "onset: layer 1", "commitment: absent"]),
        ("old_trace", "network", ["After layer 2", "forest", "$x…"]),
        ("old_trace", "words", [AWKWARD, "trunk"]),
        ("old_trace", "patches", ["Residual stream", "toward $x…"]),
        ("evaluation", "auc", [AWKWARD, "Perplexity"]),
        ("evaluation", "roc", [AWKWARD, "chance"]),
        ("evaluation", "drift", ["overall"]),
        ("evaluation", "maps", ["CAS", "−0.30"]),
        ("evaluation", "case", ["correct", "false"]),
        ("comparison", "faithfulness", ["DST", "2 items"]),
        ("comparison", "errors", [AWKWARD]),
        ("comparison", "landmarks", ["inversion"]),
    ],
)
def test_a_figure_is_a_column_wide_and_its_text_stays_text(request, citetrace, tmp_path, report, name, words):
    (saved := tmp_path / "saved.json").write_text(request.getfixturevalue(report).to_json(), encoding="utf-8")
    assert citetrace("draw", saved, "--figure", name, "-o", tmp_path / "figure.pdf") == (0, "", "")
    width, text = printed((tmp_path / "figure.pdf").read_bytes())
    assert (width, [word for word in words if word not in text]) == (3.25, [])


def test_the_marks_stand_at_the_reports_values(evaluation, old_trace):
    drawn = [line.get_xdata().tolist() for line in evaluation.figure().axes[0].lines if line.get_marker() == "o"]
    assert drawn == [[0.5], [0.6], [0.9], [0.7]]
    squares, rings = evaluation.figure("maps").axes[0].collections
    assert (squares.get_offsets().tolist(), rings.get_offsets().tolist()) == ([[0, 0], [1, 0], [2, 1]], [[0, 1]])
    lines = {line.get_label(): line.get_ydata() for line in old_trace.figure().axes[1].lines}
    assert list(lines["associative ± noise"]) == [layer.associative for layer in old_trace.layers]


def test_the_users_own_settings_neither_count_nor_change(evaluation):
    with matplotlib.rc_context({"savefig.bbox": "tight", "savefig.dpi": 50, "text.usetex": True}):
        evaluation.figure("calibration", width="page").savefig(picture := io.BytesIO(), format="png")
        assert (matplotlib.rcParams["savefig.dpi"], matplotlib.rcParams["text.parse_math"]) == (50, True)
    assert Image.open(picture).width == 6.75 * 300


def test_series_differ_without_their_colours():
    assert all((a.dashes, a.mark) != (b.dashes, b.mark) for a, b in combinations(map(Style, range(28)), 2))
    steps = [(0, 0), (0, 1), (0.5, 1), (0.5, 3), (1, 4)]
    for x, y in (point for number in range(9) for point in Series("", steps, Style(number)).marked):
        assert y == pytest.approx(1 if x < 0.5 else 2 + 2 * x)


def test_text_that_cannot_be_shown_is_escaped():
    assert [fitted(text, 0.5) for text in ("a\n\x1bb", " ", "i" * 12, "W" * 12)] == [
        r"a \x1bb",
        "' '",
        "i" * 12,
        "WWWW…",
    ]
    with pytest.warns(UserWarning, match="no installed font"):
        assert fitted("a\U000efff0", 1) == r"a\U000efff0"


def test_one_of_many_traces_is_drawn_by_its_id(citetrace, old_trace, tmp_path):
    carriers = Carriers(heads=[[0, 1], [-2.5, 0], [0, 0]], ffns=None)
    traces = [old_trace.model_copy(update=changes) for changes in ({"id": "a"}, {"id": "b", "carriers": carriers})]
    lines = [*(trace.to_json() for trace in traces), '{"id": "c", "error": "too long"}']
    (saved := tmp_path / "traces.jsonl").write_text("\n".join(lines), encoding="utf-8")
    drawing = ["draw", saved, "--figure", "heads", "--width", "page", "-o", tmp_path / "b.pdf"]
    for chosen, message in {"a": "no data for the figure", "c": "c was not traced: too long", "d": "no trace"}.items():
        assert message in citetrace(*drawing, "--id", chosen)[2]
    assert "choose one with --id" in citetrace(*drawing)[2]
    assert citetrace(*drawing, "--id", "b")[0] == 0
    width, text = printed((tmp_path / "b.pdf").read_bytes())
    assert (width, "2.5 nats" in text) == (6.75, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--figure", "pie"], "unknown figure 'pie'; use faithfulness, faults"),
        (["--figure", "faults"], "no data for the figure 'faults'; it has for faithfulness, errors"),
        (["--width", "nan"], "the width must be column, page, or 3 to 20 inches"),
        (["--layer", 1], "without --layer"),
        (["--format", "html", "--width", "page"], "--figure and --width go with"),
    ],
)
def test_bad_usage_leaves_an_earlier_figure_alone(citetrace, comparison, tmp_path, arguments, message):
    (saved := tmp_path / "saved.json").write_text(comparison.to_json(), encoding="utf-8")
    (output := tmp_path / "figure.png").write_text("earlier")
    status, _, err = citetrace("draw", saved, "-o", output, "--overwrite", *arguments)
    assert (status, message in err, output.read_text()) == (2, True, "earlier")


def test_a_missing_extra_is_named_before_a_model_loads(citetrace, evaluation, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "citetrace[figures]" in citetrace("explain", "A b c", "--model", "./absent", "-o", tmp_path / "a.pdf")[2]
    with pytest.raises(CitetraceError, match=r"citetrace\[figures\]"):
        evaluation.figure()
