"""What the terminal and the HTML report both show of an evaluation."""

from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.check.evaluation.report import (
    CLASSIFIER_NAMES,
    METHOD_NAMES,
    Evaluation,
    MethodResult,
    Position,
    Signature,
)
from citetrace.check.views import evaluation as shown
from citetrace.io.terminal import plain, table

METRIC_NAMES = {"auc": "AUC", "pcc": "PCC", "precision": "Precision", "recall": "Recall", "f1": "F1"}

_SIGNIFICANT = 0.05
_MARKS = {"ecs_pks": "*", "cas_pfs": "†", "factum": "‡", "word_overlap": "§"}

_SHORT_NAMES = ("PCC", "Prec.", "Recall", "F1")


def summary(evaluation: Evaluation) -> str:
    judges = f" Labels by {', '.join(evaluation.judges)}." if evaluation.judges else ""
    return (
        f"{evaluation.citations:,} citations, {evaluation.unsupported:,} unsupported, in {evaluation.groups:,} groups "
        f"and {evaluation.folds} folds. Read by {evaluation.model} ({evaluation.reading}).{judges}"
    )


def method_name(row: MethodResult) -> str:
    return row.method if row.classifier == "saved" else METHOD_NAMES.get(row.method, row.method)


def classifier_name(classifier: str | None, otherwise: str) -> str:
    return CLASSIFIER_NAMES.get(classifier, classifier) if classifier else otherwise


def blocks(evaluation: Evaluation) -> list[tuple[str, list[MethodResult]]]:
    grouped = groupby(evaluation.rows, lambda row: row.classifier)
    return [(classifier_name(classifier, "No classifier"), list(rows)) for classifier, rows in grouped]


def figure(row: MethodResult, metric: str) -> str:
    value = getattr(row, metric)
    return "–" if value is None else f"{value:z.3f}"


def interval(row: MethodResult, metric: str) -> str:
    return "{:z.2f} to {:z.2f}".format(*row.intervals[metric]) if metric in row.intervals else ""


def marks(evaluation: Evaluation, row: MethodResult, metric: str) -> str:
    """One for each rival that the row beats beyond chance."""
    return "".join(
        _MARKS.get(test.against, "")
        for test in evaluation.comparisons
        if (test.method, test.classifier, test.metric) == (row.method, row.classifier, metric)
        and test.q < _SIGNIFICANT
        and test.difference.value > 0
    )


def key_to_marks(evaluation: Evaluation) -> str:
    tested = {test.against for test in evaluation.comparisons}
    rivals = ", ".join(f"{mark} {METHOD_NAMES[rival]}" for rival, mark in _MARKS.items() if rival in tested)
    return f"Better than {rivals}: paired bootstrap, Benjamini-Hochberg q < {_SIGNIFICANT}." if rivals else ""


def signature_grid(evaluation: Evaluation) -> tuple[list[str], dict[str, list[Signature]]]:
    """The columns' names, and each score's cells."""
    cells = {score: list(row) for score, row in groupby(evaluation.signatures or [], lambda cell: cell.score)}
    first = next(iter(cells.values()), [])
    return [classifier_name(cell.classifier, "Plain mean") for cell in first], cells


def arrow(signature: Signature) -> str:
    stars = "*" * sum(signature.p < level for level in (0.05, 0.01, 0.001))
    return ("↑" if signature.direction == "higher" else "↓") + stars if stars else "—"


def sentences(position: Position) -> str:
    return str(position.first) if position.first == position.last else f"{position.first}–{position.last}"


def evaluation_view(evaluation: Evaluation) -> RenderableType:
    parts: list[RenderableType] = [plain(", ".join(evaluation.files), "bold"), plain(shown.summary(evaluation)), ""]
    parts += [_performance(evaluation), plain(shown.key_to_marks(evaluation), "dim")]
    columns, cells = shown.signature_grid(evaluation)
    if cells:
        rows = [(score.upper(), *map(shown.arrow, row)) for score, row in cells.items()]
        key = "↑ higher for correct citations. Mann-Whitney: * p < 0.05, ** 0.01, *** 0.001."
        key += "\nThe HTML report names each feature."
        parts += ["", table(rows, ["Selected feature", *columns]), plain(key, "dim")]
    drift = ", ".join(f"{shown.sentences(at)}: {at.unsupported.value:.0%}" for at in evaluation.drift)
    parts += ["", plain(f"Unsupported, by sentence: {drift}")]
    return Group(*parts, *(plain(note, "yellow") for note in evaluation.notes))


def _performance(evaluation: Evaluation) -> RenderableType:
    lines: list[list[str | Text]] = []
    for heading, rows in shown.blocks(evaluation):
        lines.append([plain(heading, "bold")])
        for row in rows:
            auc, *others = (shown.figure(row, m) + shown.marks(evaluation, row, m) for m in shown.METRIC_NAMES)
            bounds = plain(shown.interval(row, "auc").replace(" to ", "–"), "dim")
            lines.append([f" {shown.method_name(row)}", auc, bounds, *others])
    grid = table(lines, ["", "AUC", "95%", *_SHORT_NAMES])
    grid.padding = (0, 1, 0, 0)
    return grid
