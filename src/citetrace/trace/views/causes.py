"""Common causes in words, and in the terminal."""

from collections.abc import Sequence

from rich.console import Group as Stack
from rich.console import RenderableType

from citetrace.io.terminal import count, plain, table
from citetrace.trace.causes.fields import Cause, CausesFields, Group, Share, TracedError
from citetrace.trace.places import carrier_name
from citetrace.trace.views.summary import class_name, label

MOST_GROUPS = 8
STATUSES = {"confirmed": "confirmed", "not_confirmed": "tested, not confirmed", "unconfirmed": "unconfirmed"}

_MOST_CAUSES = 10
_STYLES = {"confirmed": "green", "not_confirmed": "red", "unconfirmed": "yellow"}
_MEANINGS = {
    "answer_bias": "with its content words replaced, the prompt favours the wrong answer by more than they do.",
    "missing_knowledge": "the prompt does not hold the answer, and paraphrases fail too.",
    "analogical_collapse": "changing the analogy's first pair makes no difference.",
    "shortcut_hijack": "the context points the right way, and the trigger outvotes it.",
    "context_ignored": "the net pull of the words outside the trigger is within the noise.",
    "misleading_context": "the words outside the trigger pull the wrong way too.",
    "unclassified": "no class's rule fits.",
}
_LEFT_OUT = {
    "right": "answered rightly",
    "contest": "with no expected answer",
    "not_reproduced": "whose error this model does not make",
    "repeated": "repeated",
    "failed": "that could not be traced",
}


def overview(report: CausesFields) -> str:
    """Say how many errors there are, how many share a cause, and what was left out."""
    errors, confirmed = len(report.errors), sum(cause.status == "confirmed" for cause in report.causes)
    text = f"{count(errors, 'error')} of {report.model}. "
    if report.causes:
        shared = f"{errors - report.unshared.errors:,} of them fall under {count(len(report.causes), 'shared cause')}"
        status = "confirmed" if any(cause.confirmation for cause in report.causes) else "tested"
        text += f"{shared}, of which {confirmed or 'none'} {'are' if confirmed > 1 else 'is'} {status}."
    else:
        text += "No shared cause was found."
    left_out = ", ".join(f"{number:,} {_LEFT_OUT.get(name, name)}" for name, number in report.left_out.items())
    return text + f" Left out: {left_out}." * bool(left_out)


def title(cause: Cause) -> str:
    """Name a cause by its words and its layer."""
    words = " + ".join(f'"{word}"' for word in cause.words) or ("Various triggers" if cause.triggered else "No trigger")
    return words if cause.layer is None else f"{words}, carried at layer {cause.layer}"


def percent(share: Share) -> str:
    """Give a share with its interval."""
    return f"{share.value:.0%} ({share.low:.0%} to {share.high:.0%})"


def facts(cause: Cause) -> list[tuple[str, str]]:
    """List what a cause's errors have in common."""
    carriers = ", ".join(f"{carrier_name(one.layer, one.head)} {one.gain:+.1f}" for one in cause.carriers or [])
    return [
        ("share", f"{count(cause.share.errors, 'error')}, {percent(cause.share)}"),
        ("class", class_name(cause.failure_class) if cause.failure_class else "mixed"),
        ("onset", "none in most" if cause.onset is None else f"layer {cause.onset}"),
        ("carriers", carriers or ("not measured" if cause.carriers is None else "none alone")),
    ]


def verdict(cause: Cause) -> str:
    """Say what the test on held-out errors showed, or why there was none."""
    test = cause.confirmation
    if test is None:
        return f"It was not tested: {cause.untested}."
    action = "Swapping" if cause.triggered else "Silencing"
    lead = f"{test.gain - test.control_gain:+.1f} nats ({test.low:+.1f} to {test.high:+.1f})"
    text = f"{action} its carriers mends {test.mended} of {test.errors} held-out errors like it, and the controls "
    text += f"{test.control_mended:g}. Its lead over them in the margin is {lead}."
    return text + f" It mends {test.others_mended} of the other {test.other_errors}." * bool(test.other_errors)


def example(error: TracedError) -> str:
    """Show an error on one line."""
    return f"{error.ending} → {label(error.answer)}, not {label(error.right)}"


def details(error: TracedError) -> str:
    """Give an error's id, class, trigger and cause."""
    cause = "no shared cause" if error.cause is None else f"cause {error.cause + 1}"
    trigger = f"trigger {' + '.join(error.trigger)}" if error.trigger else "no trigger"
    parts = [error.id, class_name(error.failure_class or "unclassified").lower(), trigger, cause]
    return " · ".join(parts + ["held out"] * error.held_out)


def class_meanings(report: CausesFields) -> dict[str, str]:
    """Explain each class that occurs."""
    return {class_name(group.name): _MEANINGS.get(group.name, "") for group in report.by_class}


def groupings(report: CausesFields) -> dict[str, Sequence[Group]]:
    """Title each way of grouping the errors that was measured."""
    classes = [group.model_copy(update={"name": class_name(group.name)}) for group in report.by_class]
    found = {
        "Class": classes,
        "Trigger word": report.by_trigger,
        "Onset": report.by_onset,
        "Carrier": report.by_carrier,
    }
    return {name: groups for name, groups in found.items() if groups}


def in_words(report: CausesFields) -> str:
    """Sum up the causes as plain text."""
    lines = [
        f"{title(cause)}: {percent(cause.share)}, {STATUSES[cause.status]}. {verdict(cause)}" for cause in report.causes
    ]
    return "\n".join([overview(report), *lines, *report.notes])


def causes_view(report: CausesFields) -> RenderableType:
    """Render the causes for the terminal."""
    parts: list[RenderableType] = [plain(overview(report)), *(plain(note, "yellow") for note in report.notes)]
    for number, cause in enumerate(report.causes[:_MOST_CAUSES], start=1):
        shown = report.errors[cause.example]
        heading = plain(f"{number}. {title(cause)}  ", "bold").append(STATUSES[cause.status], _STYLES[cause.status])
        parts += [
            "",
            heading,
            table([*facts(cause), ("test", verdict(cause)), ("example", f"{shown.id}: {example(shown)}")]),
        ]
    if rest := report.causes[_MOST_CAUSES:]:
        parts += ["", plain(f"The page and the JSON have {count(len(rest), 'rarer cause')} too.", "dim")]
    for name, groups in groupings(report).items():
        rows = [
            (group.name, f"{group.share.errors:,}", percent(group.share), report.errors[group.example].id)
            for group in groups[:MOST_GROUPS]
        ]
        parts += ["", table(rows, [name.lower(), "errors", "share (95% interval)", "example"])]
        parts += [plain(f"and {len(groups) - MOST_GROUPS:,} more", "dim")] * (len(groups) > MOST_GROUPS)
    return Stack(*parts)
