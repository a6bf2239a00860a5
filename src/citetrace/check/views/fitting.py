"""What `fit` prints, and what a review ends with."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Group, RenderableType

from citetrace.check.training.outcome import Adaptation, Change, FitReport, Lesson
from citetrace.check.views.reports import fit_view
from citetrace.defaults import FALSE_ALARMS
from citetrace.io.terminal import count, plain, table
from citetrace.stats import Estimate

_TRIED: dict[Change, str] = {"none": "Before", "threshold": "New threshold", "ranking": "New ranking"}
_TAKEN: dict[Change, str] = {
    "none": "Left as it was: nothing was better.",
    "threshold": "Taken: the new threshold.",
    "ranking": "Taken: the new ranking, with its threshold.",
}


def fit_report_view(report: FitReport, output: Path) -> RenderableType:
    """Show a new detector's held-out figures; for one that started from another, beside those of the old one."""
    if report.adaptation:
        return Group(*_before_and_after(report.adaptation, output))
    heading = (
        f"{report.questions:,} questions: {report.citations:,} labelled citations ({report.unsupported:,} "
        f"unsupported), {report.claims:,} labelled claims, {report.planted:,} planted cases.\n"
        f"Signals: {', '.join(report.signals)}. Threshold: {report.threshold:.2f}"
    )
    return fit_view(heading, report.out_of_fold)


def _before_and_after(adaptation: Adaptation, output: Path) -> Iterator[RenderableType]:
    for noun, lesson in (("citation", adaptation.citations), ("claim", adaptation.claims)):
        if lesson:
            yield from (*_lesson(noun, lesson), "")
    yield plain(
        "Figures are for held-out questions, with 95% intervals. AUC is the chance that a faulty one has a higher "
        f"risk than a good one. The budget for good ones flagged is {FALSE_ALARMS:.0%}.",
        "dim",
    )
    old = adaptation.started_from
    if adaptation.changed:
        yield plain(f"{output} is {old} with what was taken. Use it with --detector.", "bold")
    else:
        yield plain(f"The old detector is kept: {output} gives the same verdicts as {old}.", "bold")


def _lesson(noun: str, lesson: Lesson) -> Iterator[RenderableType]:
    yield plain(f"{count(lesson.good + lesson.faulty, noun)}, {lesson.faulty:,} faulty", "bold")
    if not lesson.trials:
        yield plain("Left as it was: too few good ones to set a threshold.")
        return
    rows = [
        [_TRIED[change], interval(one.auc, ".3f"), interval(one.false_alarms, ".0%"), interval(one.recall, ".0%")]
        for change, one in lesson.trials.items()
    ]
    yield table(rows, ["", "AUC", "Good ones flagged", "Faulty ones flagged"])
    yield plain(_TAKEN[lesson.chosen])


def interval(estimate: Estimate | None, form: str) -> str:
    """Write a figure with its interval."""
    if estimate is None:
        return "undefined"
    ends = f"{estimate.low:.0%} to {estimate.high:.0%}" if "%" in form else f"{estimate.low:.2f} to {estimate.high:.2f}"
    return f"{estimate.value:{form}} ({ends.replace('%', '')})"
