"""What `fit` and `label` print."""

from collections.abc import Mapping
from itertools import groupby

from rich.console import Group, RenderableType

from citetrace.check.evaluation.report import Agreement, LabelReport
from citetrace.io.terminal import count, plain, table
from citetrace.stats import Estimate

_BASELINE = "  word overlap alone"
_MEASURES = {
    "auc": "AUC",
    "auc_word_overlap": _BASELINE,
    "auc_within_generators": "AUC within generators",
    "auc_word_overlap_within_generators": _BASELINE,
    "precision": "Flags that are right",
    "recall": "Unsupported citations flagged",
    "false_alarms": "Good citations flagged",
    "calibration_error": "Calibration error",
    "claim_auc": "AUC of claims",
    "claim_auc_word_overlap": _BASELINE,
    "claim_precision": "Flags on claims that are right",
    "claim_recall": "Unsupported claims flagged",
    "claim_false_alarms": "Good claims flagged",
    "planted_auc": "AUC on planted swaps and removals",
    "planted_auc_word_overlap": _BASELINE,
    "planted_recall": "Planted swaps and removals flagged",
    "planted_false_alarms": "Untouched citations flagged",
    "planted_edit_recall": "Planted numbers, names and negations flagged",
}

_WEAK_KAPPA = 0.4


def fit_view(heading: str, figures: Mapping[str, Estimate]) -> RenderableType:
    """Show a new detector's out-of-fold figures."""
    rows = [
        (label, f"{estimate.value:.3f}", f"{estimate.low:.3f} to {estimate.high:.3f}")
        for name, label in _MEASURES.items()
        if (estimate := figures.get(name))
    ]
    header = ["Out of fold, split by question", "", "95% interval"]
    return Group(plain(heading), "", table(rows, header)) if rows else plain(heading)


def label_view(report: LabelReport) -> RenderableType:
    """Show a judge's counts and stability, and the agreement between sets of labels."""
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
        parts += [""] * bool(parts) + [plain(f"{first} against {second}", "bold")]
        parts.append(table(map(_agreement_row, rows), ["", "n", "Kappa (95% interval)", "Same"]))
        if rows[0].kappa and rows[0].kappa.value < _WEAK_KAPPA:
            parts.append(plain(f"A kappa under {_WEAK_KAPPA} is too weak for one to stand in for the other.", "yellow"))
    return Group(*parts)


def _agreement_row(row: Agreement) -> list[str]:
    name = "all" if row.generator is None else f"  {row.generator or 'no generator'}"
    return [name, f"{row.citations:,}", _with_interval(row.kappa, "z.2f"), f"{row.same.value:.0%}" if row.same else ""]


def _with_interval(estimate: Estimate | None, form: str) -> str:
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})" if estimate else "undefined"
