"""Show in a terminal what `steer` tried and chose."""

from rich.console import Group

from citetrace.io.terminal import count, plain, table
from citetrace.trace.steering.report import FixReport, Share


def show(report: FixReport) -> Group:
    """Lay out the conclusion, and a row for each trial."""
    rows = [
        (
            trial.kinds[0] if len(trial.kinds) == 1 else "together",
            "always" if trial.gate_layer is None else f"probe at {trial.gate_layer}",
            _counted(trial.mended),
            _counted(trial.broken),
            f"{trial.perplexity:+.1%}",
            "chosen" if trial == report.chosen else trial.fault(report.limits) or "within limits",
        )
        for trial in report.trials
    ]
    learnt = f"{count(report.errors, 'error')} and {count(report.right_answers, 'right answer')}"
    return Group(
        plain(report.summary, "" if report.chosen else "bold red"),
        plain(f"\nLearnt for {report.model.name} from {learnt}; measured on the rest:"),
        table(rows, ("kind", "acts", "mended", "broken", "perplexity", "outcome")),
        *([] if report.ceiling is None else [plain(f"\nA direction loses its hold after layer {report.ceiling}.")]),
    )


def _counted(share: Share) -> str:
    return f"{share.count} of {share.of}"
