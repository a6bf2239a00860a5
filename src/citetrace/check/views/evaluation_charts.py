"""An evaluation's charts, for its page and for print."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from citetrace.check.evaluation.report import CLASSIFIER_NAMES, EvaluationFields, MethodResult
from citetrace.check.views import evaluation as shown
from citetrace.io.charts import SHARES, Chart, Grid, Panel, Range, Ranges, Series, Style, labelled, round_ticks

_MAP_NAMES = {"source_attention": "Source attention", "id_attention": "Id attention"}


def lines(evaluation: EvaluationFields) -> list[Series]:
    """Name and style each row's line. Only one classifier's methods, ours and the plainest baseline are shown."""
    rows = evaluation.rows
    first = next((row.classifier for row in rows if row.classifier), None)
    hidden = [row.classifier not in (first, "ridge") and row.method != "word_overlap" for row in rows]
    # The lines that are shown take the first styles, which differ most.
    order = sorted(range(len(rows)), key=lambda index: (hidden[index], -index))
    return [
        Series(_full_name(row, rows), [], Style(order.index(index)), row=index, hidden=hidden[index])
        for index, row in enumerate(rows)
    ]


def _full_name(row: MethodResult, rows: Sequence[MethodResult]) -> str:
    shared = row.classifier and sum(other.method == row.method for other in rows) > 1
    return shown.method_name(row) + (f" ({CLASSIFIER_NAMES.get(row.classifier or '', '')})" if shared else "")


def _curves(evaluation: EvaluationFields, kind: str) -> list[Series]:
    styled = zip(lines(evaluation), (getattr(row, kind) for row in evaluation.rows), strict=True)
    return [replace(line, points=points, dots=kind == "calibration") for line, points in styled if points]


def _base_rate(evaluation: EvaluationFields) -> float:
    """Read the precision of flagging everything, which bears a review's weights as the counts do not."""
    return next((row.precision_recall[-1][1] for row in evaluation.rows), evaluation.unsupported / evaluation.citations)


def auc(evaluation: EvaluationFields) -> list[Ranges]:
    """Chart each method's AUC with its interval."""
    rows = []
    for heading, block in shown.blocks(evaluation):
        rows.append(Range(heading))
        for row in (row for row in block if row.auc is not None):
            low, high = row.intervals.get("auc", (None, None))
            rows.append(Range(shown.method_name(row), row.auc, low, high))
    return [Ranges(f"{evaluation.citations:,} citations", "AUC, 95% interval", rows, guide=0.5)]


def roc(evaluation: EvaluationFields) -> list[Chart]:
    """Chart recall against false alarms."""
    axes = ("good citations flagged", "recall", labelled(SHARES), SHARES)
    return [Chart("ROC", *axes, _curves(evaluation, "roc"), [(0, 0), (1, 1)], (0, 1), guide_name="chance")]


def precision_recall(evaluation: EvaluationFields) -> list[Chart]:
    """Chart precision against recall."""
    base_rate, curves = _base_rate(evaluation), _curves(evaluation, "precision_recall")
    axes, chance = ("recall", "precision", labelled(SHARES), SHARES), [(0.0, base_rate), (1.0, base_rate)]
    return [Chart("Precision and recall", *axes, curves, chance, (0, 1), guide_name="chance")]


def calibration(evaluation: EvaluationFields) -> list[Chart]:
    """Chart the share of unsupported citations against their risk. Baselines give no risks."""
    if not (curves := _curves(evaluation, "calibration")):
        return []
    risks = round_ticks(0, max([value for line in curves for point in line.points for value in point] + [0.1]), 5)
    axes, top = ("risk", "share unsupported", labelled(risks), risks), risks[-1]
    return [Chart("Calibration", *axes, curves, [(0, 0), (top, top)], (0, top), guide_name="perfect")]


def drift(evaluation: EvaluationFields) -> list[Chart]:
    """Chart the share of unsupported citations by their sentence's place."""
    if not (positions := list(enumerate(evaluation.drift))):
        return []
    span, shares = (-0.5, len(positions) - 0.5), [(float(index), at.unsupported.value) for index, at in positions]
    chart = Chart(
        "Unsupported by position",
        "sentence of the answer",
        "share unsupported",
        [(index, shown.sentences(at)) for index, at in positions],
        round_ticks(0, max(at.unsupported.high for _, at in positions), 5),
        [Series("share, 95% interval", shares, Style(0), dots=True)],
        [(end, _base_rate(evaluation)) for end in span],
        span,
        [(index, at.unsupported.low, at.unsupported.high) for index, at in positions],
        guide_name="overall",
    )
    return [chart]


def maps(evaluation: EvaluationFields) -> list[Grid]:
    """Chart each component's correlation with a citation's being correct, on one scale for all scores."""
    grids = evaluation.maps or {}
    largest = max([abs(r) for grid in grids.values() for layer in grid for r in layer] + [0.01])
    return [Grid(score_name(score), grid, largest) for score, grid in grids.items()]


def score_name(score: str) -> str:
    """Give a signal's title."""
    return _MAP_NAMES.get(score, score.upper())


def case(evaluation: EvaluationFields) -> list[Chart]:
    """Chart each score of a correct and a false citation by layer."""
    cases, charts = evaluation.cases or [], []
    reach = math.ceil(max([abs(z) for one in cases for curve in one.layers.values() for z in curve] + [1]))
    y_ticks = round_ticks(-reach, reach, 6)
    for score, curve in cases[0].layers.items() if cases else ():
        last = max(1, len(curve) - 1)
        x_ticks = labelled([tick for tick in round_ticks(0, last, 6, 1) if tick <= last])
        both = [
            Series("correct" if one.supported else "false", list(enumerate(one.layers[score])), Style(number))
            for number, one in enumerate(cases)
        ]
        axes = ("layer", "standard deviations", x_ticks, y_ticks)
        charts.append(Chart(score_name(score), *axes, both, [(0, 0), (last, 0)], (0, last), guide_name="mean of all"))
    return charts


FIGURES: dict[str, Callable[[EvaluationFields], Sequence[Panel]]] = {
    "auc": auc,
    "roc": roc,
    "precision-recall": precision_recall,
    "calibration": calibration,
    "drift": drift,
    "maps": maps,
    "case": case,
}
