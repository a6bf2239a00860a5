"""What `label` reports in the terminal."""

from itertools import groupby

from rich.console import Group, RenderableType

from citetrace.evaluations import LabelReport
from citetrace.render.answers import count
from citetrace.render.terminal import plain, table
from citetrace.results import Estimate

_WEAK_KAPPA = 0.4


def label_view(report: LabelReport) -> RenderableType:
    parts: list[RenderableType] = []
    if report.judge:
        labelled = count(report.labelled or 0, "citation")
        parts.append(plain(f"{report.judge} labelled {labelled}: {report.unsupported:,} unsupported."))
    if report.unreadable:
        parts.append(plain(f"Left unlabelled, with no readable verdict: {report.unreadable:,}.", "yellow"))
    if report.stability:
        changed = _with_interval(report.stability.changed, ".1%")
        parts.append(plain(f"Labels that changed over {report.stability.trials} trials: {changed}."))
    for (first, second), grouped in groupby(report.agreements, lambda row: (row.first, row.second)):
        rows = list(grouped)
        cells = [
            (
                "all" if row.generator is None else f"  {row.generator or 'no generator'}",
                f"{row.citations:,}",
                _with_interval(row.kappa, "z.2f"),
                f"{row.same.value:.0%}" if row.same else "",
            )
            for row in rows
        ]
        parts += [""] * bool(parts) + [plain(f"{first} against {second}", "bold")]
        parts.append(table(cells, ["", "n", "Kappa (95% interval)", "Same"]))
        if rows[0].kappa and rows[0].kappa.value < _WEAK_KAPPA:
            parts.append(plain(f"A kappa under {_WEAK_KAPPA} is too weak for one to stand in for the other.", "yellow"))
    return Group(*parts)


def _with_interval(estimate: Estimate | None, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})" if estimate else "undefined"
