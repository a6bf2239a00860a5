"""Checked answers and diffs as JUnit XML, which CI systems show as tests."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TextIO
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from citetrace.check.reporting.diff import Diff
from citetrace.check.reporting.excerpts import excerpt
from citetrace.check.reporting.gate import Changes
from citetrace.check.result import Checked
from citetrace.check.views import rates as words
from citetrace.io.records import Record
from citetrace.io.spool import spool
from citetrace.io.terminal import plain

_Outcome = Literal["failure", "error", "skipped"] | None
_BY_STATUS: dict[str | None, _Outcome] = {
    "passed": None,
    "flagged": "failure",
    "unchecked": "failure",
    "abstained": "skipped",
    None: "error",
}
# What XML forbids even as a reference, beyond the control characters.
_FORBIDDEN = re.compile("[\ud800-\udfff\ufffe\uffff]")


class _Case(NamedTuple):
    group: str
    name: str
    outcome: _Outcome
    message: str
    details: list[str]


def write_check_junit(checked: Iterable[Checked], stream: TextIO, title: str) -> None:
    """Write a test for each answer. One that is flagged or unchecked fails, and an abstention is skipped."""
    _write(_answer_cases(checked, title), stream, "citetrace check")


def write_diff_junit(diff: Diff, stream: TextIO) -> None:
    """Write a test for the gate, and one for each rate, overall and in each group."""
    _write(_diff_cases(diff), stream, "citetrace diff")


def _answer_cases(checked: Iterable[Checked], title: str) -> Iterator[_Case]:
    seen = Counter[str]()
    for number, (record, outcome) in enumerate(checked, start=1):
        one = excerpt(number, outcome, record if isinstance(record, Record) else None)
        seen[one.name] += 1
        # CI systems merge the tests that have one name.
        name = one.name if seen[one.name] == 1 else f"{one.name} (result {number})"
        message = words.problem_words(one.problems[0]) if one.problems else ""
        details = [f"Question: {one.question}"] * bool(one.question) + words.excerpt_lines(one)
        yield _Case(title, name, _BY_STATUS[one.status], message, details if one.problems else [])


def _diff_cases(diff: Diff) -> Iterator[_Case]:
    details = [words.tolerance_words(diff), *diff.notes]
    details += [f"{what} ({words.some(ids)})." for what, ids in words.missing(diff)]
    details += [f"{one.title}: {words.some(one.answers.ids, 20)}." for one in words.listings(diff) if one.answers.ids]
    for pair in diff.broke.shown[:10]:
        details += ["", f"{pair.old.name} broke:", *words.excerpt_lines(pair.new)]
    outcomes: dict[str, _Outcome] = {"worse": "failure", "too_few": "skipped"}
    verdict = f"{words.VERDICTS[diff.verdict]}. {words.reason(diff)}"
    yield _Case("overall", "No worse than before", outcomes.get(diff.verdict), verdict, [verdict, *details])
    yield from _rate_cases("overall", diff)
    for name, group in (diff.groups or {}).items():
        yield from _rate_cases(f"{diff.by}={name}", group)


def _rate_cases(group: str, changes: Changes) -> Iterator[_Case]:
    for name, one in changes.rates.items():
        if one:
            row = words.change_row(name, one)
            message = f"From {row.old} to {row.new}" + f": {row.change} points, {row.finding}" * bool(row.change)
            is_untold = one.finding is None or (one.finding == "noise" and changes.verdict == "too_few")
            outcome: _Outcome = "failure" if one.finding == "worse" else "skipped" if is_untold else None
            yield _Case(group, row.title, outcome, message, [message])


def _write(cases: Iterable[_Case], stream: TextIO, suite: str) -> None:
    """Write one suite. Its totals come first, so the cases wait on disk."""
    totals = Counter[_Outcome]()
    with spool() as elements:
        for case in cases:
            totals[case.outcome] += 1
            elements.append(_element(case))
        counts = f'tests="{totals.total()}" failures="{totals["failure"]}" errors="{totals["error"]}"'
        stream.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {counts}>\n')
        stream.write(f'<testsuite name={quoteattr(suite)} {counts} skipped="{totals["skipped"]}">\n')
        stream.writelines(f"{element}\n" for element in elements)
        stream.write("</testsuite>\n</testsuites>\n")


def _element(case: _Case) -> str:
    element = Element("testcase", classname=_legal(case.group), name=_legal(case.name))
    if case.outcome or case.details:
        told = SubElement(
            element, case.outcome or "system-out", {"message": _legal(case.message)} if case.outcome else {}
        )
        told.text = _legal("\n".join(case.details))
    return tostring(element, encoding="unicode")


def _legal(text: str) -> str:
    return plain(_FORBIDDEN.sub("\ufffd", text)).plain
