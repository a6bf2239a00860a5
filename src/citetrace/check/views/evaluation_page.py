"""An evaluation as one self-contained page."""

import math
from collections.abc import Iterator, Sequence

from citetrace.check.evaluation.report import CaseStudy, Evaluation, MethodResult
from citetrace.check.views import evaluation as shown
from citetrace.check.views.pages import SIGNAL_NAMES
from citetrace.io.charts import PALETTE, SHARES, Chart, Points, Series, labelled, round_ticks, scale
from citetrace.io.pages import render

_COLOURS = {
    "factum": "#0072b2",
    "cas_pfs": "#56b4e9",
    "ecs_pks": "#e69f00",
    "source_aware": "#009e73",
    "citetrace": "#d55e00",
    "word_overlap": "#1c2330",
    "nli": "#cc79a7",
}
_CORRECT, _FALSE = "#0072b2", "#d55e00"


def evaluation_page(evaluation: Evaluation) -> str:
    """Render the tables, curves, heat maps and case studies as HTML."""
    rows = evaluation.rows
    first = next((row.classifier for row in rows if row.classifier), None)
    visible = [row.classifier in (first, "ridge") or row.method == "word_overlap" for row in rows]
    colours = [_colour(row, index) for index, row in enumerate(rows)]
    maps = evaluation.maps or {}
    return render(
        "evaluation.html",
        title=", ".join(evaluation.files),
        evaluation=evaluation,
        shown=shown,
        scale=scale,
        signal_names=SIGNAL_NAMES,
        colours=colours,
        visible=visible,
        curves=_curves(evaluation, colours, visible),
        drift=_drift(evaluation),
        case_charts=_case_charts(evaluation.cases or []),
        case_colours=(_CORRECT, _FALSE),
        strongest=max([abs(r) for grid in maps.values() for layer in grid for r in layer] + [0.01]),
    )


def _colour(row: MethodResult, index: int) -> str:
    spare = PALETTE[(index - 1) % len(PALETTE)]
    return spare if row.classifier == "saved" else _COLOURS.get(row.method, spare)


def _curves(evaluation: Evaluation, colours: Sequence[str], visible: Sequence[bool]) -> list[Chart]:
    def lines(kind: str) -> list[Series]:
        return [
            Series(points, colours[index], row.classifier is None, kind == "calibration", index, not visible[index])
            for index, row in enumerate(evaluation.rows)
            if (points := getattr(row, kind))
        ]

    base_rate, ticks = evaluation.unsupported / evaluation.citations, labelled(SHARES)
    calibration = lines("calibration")
    risks = round_ticks(0, max([value for line in calibration for point in line.points for value in point] + [0.1]), 5)
    top, precision = risks[-1], lines("precision_recall")
    chance, perfect = [(0.0, base_rate), (1.0, base_rate)], [(0.0, 0.0), (top, top)]
    return [
        Chart("ROC", "good citations flagged", "recall", ticks, SHARES, lines("roc"), [(0, 0), (1, 1)], (0, 1)),
        Chart("Precision and recall", "recall", "precision", ticks, SHARES, precision, chance, (0, 1)),
        Chart("Calibration", "risk", "unsupported", labelled(risks), risks, calibration, perfect, (0, top)),
    ]


def _drift(evaluation: Evaluation) -> Chart:
    positions, base_rate = list(enumerate(evaluation.drift)), evaluation.unsupported / evaluation.citations
    span = (-0.5, len(positions) - 0.5)
    return Chart(
        "Unsupported citations by position",
        "sentence of the answer",
        "share unsupported",
        [(index, shown.sentences(at)) for index, at in positions],
        round_ticks(0, max(at.unsupported.high for _, at in positions), 5),
        [Series([(index, at.unsupported.value) for index, at in positions], _FALSE, dots=True)],
        [(end, base_rate) for end in span],
        span,
        [(index, at.unsupported.low, at.unsupported.high) for index, at in positions],
    )


def _case_charts(cases: Sequence[CaseStudy]) -> Iterator[Chart]:
    reach = math.ceil(max([abs(z) for case in cases for curve in case.layers.values() for z in curve] + [1]))
    y_ticks = round_ticks(-reach, reach, 6)
    for score, curve in cases[0].layers.items() if cases else ():
        last = max(1, len(curve) - 1)
        x_ticks = labelled([tick for tick in round_ticks(0, last, 6, 1) if tick <= last])
        lines = [
            Series(list(enumerate(case.layers[score])), _CORRECT if case.supported else _FALSE, not case.supported)
            for case in cases
        ]
        zero: Points = [(0, 0), (last, 0)]
        yield Chart(score.upper(), "layer", "standard deviations", x_ticks, y_ticks, lines, zero, (0, last))
