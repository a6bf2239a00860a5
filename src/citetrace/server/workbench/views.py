"""What the workbench shows of a result or a trace. Templates escape users' text, so the page builds no HTML."""

from typing import Any

from citetrace.check.result import Result
from citetrace.check.views.answer_html import ANSWER_NAMES
from citetrace.check.views.claim_rows import claim_rows
from citetrace.check.views.pages import SIGNAL_NAMES
from citetrace.io.pages import render
from citetrace.io.records import Frozen, Record
from citetrace.server.workbench.flags import flag_of
from citetrace.trace.trace import Trace


class Outcome(Frozen):
    """What can be copied and downloaded of a whole result."""

    result: Result
    texts: dict[str, str]  # by what is done with flagged text
    page: str


class ShownVerdicts(Frozen):
    """The verdicts so far."""

    share: float  # of the sentences
    html: str
    outcome: Outcome | None


class ShownTrace(Frozen):
    """A trace to show under its notes, and its two files, which hold the notes themselves."""

    notes: list[str]
    html: str
    stored: str
    page: str


def shown_verdicts(record: Record, result: Result, share: float) -> ShownVerdicts:
    """Draw the result of this share of an answer."""
    shared: dict[str, Any] = ANSWER_NAMES | {"signal_names": SIGNAL_NAMES}
    context: dict[str, Any] = {"record": record, "result": result, "rows": claim_rows(record, result)}
    html = render("verdicts.html", shared, **context, is_whole=share == 1, flag_of=flag_of)
    if share < 1:
        return ShownVerdicts(share=share, html=html, outcome=None)
    texts = {"mark": result.text("mark"), "drop": result.text("drop")}
    page = render("saved_result.html", shared, **context, title=record.id or "A checked answer")
    return ShownVerdicts(share=share, html=html, outcome=Outcome(result=result, texts=texts, page=page))


def shown_trace(trace: Trace, notes: list[str]) -> ShownTrace:
    """Draw a trace. The `notes` say what was traced, and go into the files too."""
    noted = trace.model_copy(update={"notes": [*notes, *trace.notes]})
    return ShownTrace(notes=notes, html=trace.to_html(), stored=noted.to_json(), page=noted.to_html())
