"""What `fit` shows of a new detector."""

from collections.abc import Mapping

from rich.console import Group, RenderableType

from citetrace.render.terminal import plain, table
from citetrace.results import Estimate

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


def fit_view(heading: str, figures: Mapping[str, Estimate]) -> RenderableType:
    rows = [
        (label, f"{estimate.value:.3f}", f"{estimate.low:.3f} to {estimate.high:.3f}")
        for name, label in _MEASURES.items()
        if (estimate := figures.get(name))
    ]
    header = ["Out of fold, split by question", "", "95% interval"]
    return Group(plain(heading), "", table(rows, header)) if rows else plain(heading)
