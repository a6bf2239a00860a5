"""An evaluation in the terminal, and the wording that its HTML page shares."""

from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.check.evaluation import report
from citetrace.check.evaluation.report import EvaluationFields, MethodResult, Position, Signature
from citetrace.io.terminal import plain, table

METRIC_NAMES = {"auc": "AUC", "pcc": "PCC", "precision": "Precision", "recall": "Recall", "f1": "F1"}

_SIGNIFICANT = 0.05
_MARKS = {"ecs_pks": "*", "cas_pfs": "†", "factum": "‡", "word_overlap": "§"}


def summary(evaluation: EvaluationFields) -> str:
    """Describe the data and the model that were evaluated."""
    judges = f" Labels by {', '.join(evaluation.judges)}." if evaluation.judges else ""
    return (
        f"{evaluation.citations:,} citations, {evaluation.unsupported:,} unsupported, in {evaluation.groups:,} groups "
        f"and {evaluation.folds} folds. Read by {evaluation.model} ({evaluation.reading}).{judges}"
    )


def method_name(row: MethodResult) -> str:
    """Name a row's method or saved detector."""
    return row.method if row.classifier == "saved" else report.METHOD_NAMES.get(row.method, row.method)


def blocks(evaluation: EvaluationFields) -> list[tuple[str, list[MethodResult]]]:
    """Group the rows under the names of their classifiers."""
    grouped = groupby(evaluation.rows, lambda row: row.classifier or "No classifier")
    return [(report.CLASSIFIER_NAMES.get(name, name), list(rows)) for name, rows in grouped]


def interval(row: MethodResult, metric: str) -> str:
    """Format a metric's 95% interval, if it has one."""
    return "{:z.2f} to {:z.2f}".format(*row.intervals[metric]) if metric in row.intervals else ""


def figure(evaluation: EvaluationFields, row: MethodResult, metric: str) -> str:
    """Format a metric, with a mark for each rival that the row beats significantly."""
    value = getattr(row, metric)
    return ("–" if value is None else f"{value:z.3f}") + "".join(
        _MARKS.get(test.against, "")
        for test in evaluation.comparisons
        if (test.method, test.classifier, test.metric) == (row.method, row.classifier, metric)
        and test.q < _SIGNIFICANT
        and test.difference.value > 0
    )


def key_to_marks(evaluation: EvaluationFields) -> str:
    """Explain the marks of significance."""
    tested = {test.against for test in evaluation.comparisons}
    rivals = ", ".join(f"{mark} {report.METHOD_NAMES[rival]}" for rival, mark in _MARKS.items() if rival in tested)
    return f"Better than {rivals}: paired bootstrap, Benjamini-Hochberg q < {_SIGNIFICANT}." if rivals else ""


def signature_grid(evaluation: EvaluationFields) -> tuple[list[str], dict[str, list[Signature]]]:
    """Lay out FACTUM's Table 3: the columns' names, and each score's cells."""
    cells = {score: list(row) for score, row in groupby(evaluation.signatures or [], lambda cell: cell.score)}
    names = [cell.classifier or "Plain mean" for cell in next(iter(cells.values()), [])]
    return [report.CLASSIFIER_NAMES.get(name, name) for name in names], cells


def arrow(signature: Signature) -> str:
    """Show a score's direction and significance, as in ↑**."""
    stars = "*" * sum(signature.p < level for level in (0.05, 0.01, 0.001))
    return ("↑" if signature.direction == "higher" else "↓") + stars if stars else "—"


def sentences(position: Position) -> str:
    """Format a range of sentence numbers."""
    return str(position.first) if position.first == position.last else f"{position.first}–{position.last}"


def evaluation_view(evaluation: EvaluationFields) -> RenderableType:
    """Show an evaluation in the terminal."""
    parts: list[RenderableType] = [
        plain(", ".join(evaluation.files) or "Evaluation", "bold"),
        plain(summary(evaluation)),
        "",
    ]
    parts += [_performance(evaluation), plain(key_to_marks(evaluation), "dim")]
    columns, cells = signature_grid(evaluation)
    if cells:
        rows = [(score.upper(), *map(arrow, row)) for score, row in cells.items()]
        key = "↑ higher for correct citations. Mann-Whitney: * p < 0.05, ** 0.01, *** 0.001."
        key += "\nThe HTML report names each feature."
        parts += ["", table(rows, ["Selected feature", *columns]), plain(key, "dim")]
    drift = ", ".join(f"{sentences(at)}: {at.unsupported.value:.0%}" for at in evaluation.drift)
    parts += ["", plain(f"Unsupported, by sentence: {drift}")]
    return Group(*parts, *(plain(note, "yellow") for note in evaluation.notes))


def _performance(evaluation: EvaluationFields) -> RenderableType:
    lines: list[list[str | Text]] = []
    for heading, rows in blocks(evaluation):
        lines.append([plain(heading, "bold")])
        for row in rows:
            auc, *others = (figure(evaluation, row, m) for m in METRIC_NAMES)
            bounds = plain(interval(row, "auc").replace(" to ", "–"), "dim")
            lines.append([f" {method_name(row)}", auc, bounds, *others])
    grid = table(lines, ["", "AUC", "95%", "PCC", "Prec.", "Recall", "F1"])
    grid.padding = (0, 1, 0, 0)
    return grid
