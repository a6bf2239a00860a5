"""An evaluation in the terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from citetrace.evaluations import Evaluation
from citetrace.render import evaluations as shown
from citetrace.render.terminal import plain, table

_SHORT_NAMES = ("PCC", "Prec.", "Recall", "F1")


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
