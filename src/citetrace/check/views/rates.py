"""The words and table cells that every form of a report or a diff shares."""

import math
from typing import NamedTuple

from citetrace.check.reporting.diff import Answers, Diff
from citetrace.check.reporting.excerpts import Excerpt, Problem
from citetrace.check.reporting.gate import WIDEST_MARGIN, Change, Changes
from citetrace.check.reporting.rates import COMPARED
from citetrace.check.reporting.reliability import ERROR_RATES, Reliability
from citetrace.check.reporting.report import Rates
from citetrace.io.terminal import count
from citetrace.stats import Estimate
from citetrace.text.words import shortened

NOT_COMPUTED = "not computed"
GROUP_RATES = ("citation_precision", "citation_recall", "supported_claims", "uncited_claims", "abstentions")
FINDINGS = {
    "worse": "worse",
    "tolerated": "worse, but tolerated",
    "better": "better",
    "no_gain": "no gain",
    "noise": "within noise",
}
VERDICTS = {"worse": "Worse", "too_few": "Too few answers to tell", "better": "Better", "no_worse": "No clear loss"}
TONES = {"worse": "bad", "better": "good", "no_worse": ""} | dict.fromkeys(
    ("too_few", "tolerated", "no_gain"), "unsure"
)
DIFF_TERMS = {
    "Change": "new minus old in percentage points, with a 95% interval that keeps each question's two answers together",
    "Within noise": "equally good systems could differ so. This allows for all the rates and groups that are tested "
    "at once, so it can hold where one interval leaves out 0",
    "No gain": "the rate improved, but not beyond noise without the answers that now offer less to check, or have "
    "more faults",
}
_MOST_NAMED = 5
_LEAD_IN = 150


class ChangeRow(NamedTuple):
    """One rate of a diff, as cells."""

    title: str
    old: str
    new: str
    change: str
    finding: str
    tone: str


class Listing(NamedTuple):
    """The answers that changed in one way, with the words for it."""

    key: str
    title: str
    meaning: str
    answers: Answers


def percent(share: float | None) -> str:
    """Format a share."""
    return NOT_COMPUTED if share is None else f"{share:.1%}"


def interval(estimate: Estimate | None) -> str:
    """Format a share's interval, as in "71.2 to 80.4"."""
    return f"{estimate.low * 100:.1f} to {estimate.high * 100:.1f}" if estimate else ""


def with_interval(estimate: Estimate | None) -> str:
    """Format a share with its interval in whole points, as in "76% (71 to 80)"."""
    return f"{estimate.value:.0%} ({estimate.low * 100:.0f} to {estimate.high * 100:.0f})" if estimate else NOT_COMPUTED


def size(rates: Rates) -> str:
    """Say how much a report's rates rest on."""
    sizes = (
        f"{count(rates.answers, 'answer')}, {count(rates.claims, 'claim')} and {count(rates.citations, 'citation')}."
    )
    return sizes + f" {count(rates.errors, 'record')} could not be read." * bool(rates.errors)


def detector_words(detector: Reliability) -> str:
    """Name a detector and its thresholds."""
    claims = "" if detector.claim_threshold is None else f", and a claim from {detector.claim_threshold:.2f}"
    return (
        f"Detector {detector.name} ({detector.hash}) flags a citation from a risk of {detector.threshold:.2f}{claims}."
    )


def error_rows(detector: Reliability) -> list[tuple[str, str]]:
    """List a detector's own error rates."""
    return [(ERROR_RATES[name], with_interval(one)) for name, one in (detector.error_rates or {}).items()]


def problem_words(problem: Problem) -> str:
    """Give a fault with its risk, as a sentence."""
    return problem.fault.rstrip(".") + ("." if problem.risk is None else f" (risk {problem.risk:.2f}).")


def excerpt_lines(excerpt: Excerpt) -> list[str]:
    """Give each problem of an answer as plain lines: its sentence, its fault, and any evidence."""
    lines = []
    for one in excerpt.problems:
        lines += [f"“{one.claim}”"] * bool(one.claim) + [f"  {problem_words(one)}"]
        lines += [f"  Closest in the sources: “{one.evidence}”"] * bool(one.evidence)
    return lines + [f"And {excerpt.more_problems:,} more."] * bool(excerpt.more_problems)


def in_brief(excerpt: Excerpt, other: Excerpt, most: int) -> tuple[str, list[str]]:
    """Give an answer from near where it parts from the other, and some faults: first those that the other lacks."""
    text = excerpt.marked or ""
    shared = next((at for at, (a, b) in enumerate(zip(text, other.marked or "", strict=False)) if a != b), 0)
    start = text.find(" ", shared - _LEAD_IN, shared) + 1 if shared > _LEAD_IN else 0
    text = shortened("…" * bool(start) + text[start:])
    known = {(one.claim, one.fault) for one in other.problems}
    problems = sorted(excerpt.problems, key=lambda one: (one.claim, one.fault) in known)[:most]
    is_plain = len(excerpt.problems) == 1 and "*" in text
    named = ("" if is_plain or not one.claim else f"“{shortened(one.claim, 60)}”: " for one in problems)
    return text, [name + problem_words(one) for name, one in zip(named, problems, strict=True)]


def change_rows(changes: Changes) -> list[ChangeRow]:
    """List a diff's rates, but for those that its results cannot give."""
    return [change_row(name, one) for name, one in changes.rates.items() if one]


def change_row(name: str, one: Change) -> ChangeRow:
    """Format one rate of a diff."""
    points = (
        [f"{100 * value:+z.1f}" for value in (one.change.value, one.change.low, one.change.high)] if one.change else []
    )
    change = "{} ({} to {})".format(*points) if points else ""
    finding = one.finding or ""
    return ChangeRow(
        COMPARED[name].title,
        percent(one.old),
        percent(one.new),
        change,
        FINDINGS.get(finding, ""),
        TONES.get(finding, ""),
    )


def reason(changes: Changes) -> str:
    """Give the grounds for a verdict, without users' text."""
    found = {
        finding: ", ".join(
            COMPARED[name].title.lower() for name, one in changes.rates.items() if one and one.finding == finding
        )
        for finding in FINDINGS
    }
    margin = count(math.ceil(round(100 * min(1, changes.margin or 1), 2)), "point")
    sentences = []
    if isinstance(changes, Diff):
        failed = sum(group.verdict == "worse" for group in (changes.groups or {}).values())
        sentences += [f"Unlike most old answers, {changes.stopped}."] * bool(changes.stopped)
        sentences += [f"{count(failed, 'group')} got worse beyond noise."] * bool(failed)
    if found["worse"]:
        sentences.insert(0, f"The loss is beyond noise in {found['worse']}.")
    elif changes.verdict == "too_few":
        sentences.append(
            f"With {count(changes.pairs, 'answer')}, noise could hide a change of {margin} in precision or recall; "
            f"it takes more answers to bring that under {100 * WIDEST_MARGIN:.0f}."
        )
    elif changes.verdict == "no_worse":
        tolerance = " and its tolerance" * bool(found["tolerated"])
        sentences.append(
            f"No rate got worse beyond noise{tolerance}. Precision and recall are known to within {margin}."
        )
    for finding, words in (
        ("tolerated", "Tolerated"),
        ("better", "Gains beyond noise"),
        ("no_gain", "Not counted as gains"),
    ):
        sentences += [f"{words}: {found[finding]}."] * bool(found[finding])
    return " ".join(sentences)


def tolerance_words(diff: Diff) -> str:
    """State the rule of the gate."""
    values = list(diff.tolerances.values())
    usual = max(values, key=values.count)
    others = "".join(
        f"; {COMPARED[name].title.lower()}, {100 * one:g}" for name, one in diff.tolerances.items() if one != usual
    )
    return f"A rate fails if it is worse beyond noise, and by more than the tolerance: {100 * usual:g} points{others}."


def listings(diff: Diff) -> list[Listing]:
    """List the ways in which answers changed."""
    return [
        Listing("broke", "Broke", "more or graver flags, more that is uncited or unchecked, or no answer", diff.broke),
        Listing("mended", "Mended", "passes now, or is fully cited now, and says and cites no less", diff.mended),
        Listing("said-less", "Said less", "fewer flags, but by saying or citing less, so not mended", diff.said_less),
    ]


def missing(diff: Diff) -> list[tuple[str, list[str]]]:
    """Say what only one run has, with the ids."""
    lost = f"Missing from the new run, and counted as errors: {len(diff.lost):,}"
    added = f"Only in the new run, and not compared: {len(diff.added):,}"
    return [(words, ids) for words, ids in ((lost, diff.lost), (added, diff.added)) if ids]


def some(ids: list[str], most: int = _MOST_NAMED) -> str:
    """Name the first few ids."""
    return ", ".join(shortened(one, 80) for one in ids[:most]) + f" and {len(ids) - most:,} more" * (len(ids) > most)
