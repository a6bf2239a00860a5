"""Self-contained HTML pages."""

import heapq
import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from markupsafe import Markup

from citetrace.check.reporting.counts import NO_GROUP
from citetrace.check.reporting.diff import Diff
from citetrace.check.reporting.excerpts import excerpt, expected_faults
from citetrace.check.reporting.rates import COMPARED
from citetrace.check.reporting.report import ReportTally
from citetrace.check.result import Result
from citetrace.check.views import rates
from citetrace.check.views.answer_html import ANSWER_NAMES
from citetrace.check.views.blame import blame_tables
from citetrace.check.views.summary import Summary
from citetrace.io.pages import render
from citetrace.io.records import Failure, Record
from citetrace.io.spool import spool

SIGNAL_NAMES = {
    "entailment": ("Entailment", "the entailment model's own log-odds that the source entails the claim"),
    "gain": ("Gain", "nats per token that the source adds to the claim's log-probability"),
    "overlap": ("Word overlap", "share of the claim's content words in the source"),
    "source_attention": ("Source attention", "the claim's attention on the cited source"),
    "source_focus": ("Source focus", "the same, on the source's most attended token"),
    "end_attention": ("End attention", "attention on the cited source from just after the claim"),
    "id_attention": ("Id attention", "the id token's attention on the cited source"),
    "cas": ("CAS", "alignment of the id token with the attended sources"),
    "bas": ("BAS", "the id token's attention on the first token"),
    "pfs": ("PFS", "size of the FFN's update at the id token"),
    "pas": ("PAS", "cosine between the attention and FFN updates"),
    "ecs": ("ECS", "alignment of the id token with the most attended tenth of the prompt"),
    "pks": ("PKS", "how much the FFN changes the logit lens at the id token"),
}
_SHARED = ANSWER_NAMES | {"signal_names": SIGNAL_NAMES}
_REPORTING = _SHARED | {"words": rates, "rates": COMPARED, "blame_tables": blame_tables}
# Where the answers go in a report. Users' text is escaped, so it cannot hold this.
_ANSWERS = Markup("<!-- answers -->")
_WORDS = re.compile(r"\s*(?:\w+|\[\d+\]\*?|\S)|\s+")


def report_page(
    tally: ReportTally, checked: Iterable[tuple[Record | Failure | None, Result | Failure]], most: int | None = None
) -> Iterator[str]:
    """Read all the results, then yield their page in pieces. With `most`, it draws only that many: the worst.

    An answer whose record is None is drawn from its result alone.
    """
    summary, lacks_text, drawn = Summary(), False, list[tuple[tuple[bool, float, int], int]]()
    with spool() as answers:
        for number, (given, outcome) in enumerate(checked, start=1):
            record = given if isinstance(given, Record) else None
            tally.add(outcome, record)
            summary.add(record, outcome)
            lacks_text |= record is None and isinstance(outcome, Result)
            rank = (_needs_a_look(outcome), expected_faults(outcome), -number)
            is_full = len(drawn) == most
            if not is_full or rank > drawn[0][0]:
                index = answers.append(_listed_answer(number, outcome, record, tally.run.groups[-1]))
                (heapq.heapreplace if is_full else heapq.heappush)(drawn, (rank, index))
        report = tally.report()
        names = {"title": report.name, "report": report, "summary": summary, "drawn": len(drawn)}
        head, tail = render("check.html", _REPORTING, **names, lacks_text=lacks_text, answers=_ANSWERS).split(_ANSWERS)
        yield head
        yield from (answers[index] for index in sorted(index for _, index in drawn))
        yield tail


def diff_page(diff: Diff) -> str:
    """Render the comparison of two runs."""
    return render("diff.html", _REPORTING, title=f"{diff.old} → {diff.new}", diff=diff, compared=_compared)


def _compared(text: str, other: str) -> Iterator[tuple[str, bool]]:
    """Cut a text into runs, and say of each whether the other text lacks it. Nothing is marked in a rewritten one."""
    words = _WORDS.findall(text)
    matcher = SequenceMatcher(None, words, _WORDS.findall(other))
    is_edited = matcher.ratio() > 0.5
    for change, start, end, _, _ in matcher.get_opcodes():
        if start < end:
            run = "".join(words[start:end])
            # A space that is struck out before a number would read as a minus sign.
            yield run.removesuffix(run.lstrip()), False
            if run.strip():
                yield run.lstrip(), is_edited and change != "equal"


def _needs_a_look(outcome: Result | Failure) -> bool:
    return isinstance(outcome, Failure) or not outcome.passed


def _listed_answer(number: int, outcome: Result | Failure, record: Record | None, group: str | None) -> str:
    result = outcome if isinstance(outcome, Result) else None
    texts = [outcome.id, record.question if record else result and result.question, result and result.marked]
    return render(
        "listed_answer.html",
        _REPORTING,
        number=number,
        result=result,
        record=record,
        excerpt=None if result and record else excerpt(number, outcome, record),
        needs_a_look=_needs_a_look(outcome),
        group=NO_GROUP if group is None else group,
        searched=" ".join(text for text in texts if isinstance(text, str)),
    )
