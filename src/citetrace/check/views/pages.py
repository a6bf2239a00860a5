"""Self-contained HTML pages."""

import json
from collections.abc import Iterable

from citetrace import defaults
from citetrace.check.result import Checked, Result
from citetrace.check.views.answer_html import ANSWER_NAMES
from citetrace.check.views.answers import Tally
from citetrace.check.views.summary import Summary
from citetrace.io.pages import render
from citetrace.io.records import Record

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


def check_page(title: str, checked: Iterable[Checked]) -> str:
    """Render the report on a file of checked answers."""
    checked = list(checked)
    tally, summary = Tally(), Summary()
    for record, outcome in checked:
        tally.add(outcome)
        summary.add(record, outcome)
    detector = next((outcome.detector for _, outcome in checked if isinstance(outcome, Result)), None)
    return render("check.html", _SHARED, title=title, checked=checked, tally=tally, summary=summary, detector=detector)


def served_page(*, needs_key: bool) -> str:
    """Render the server's home page."""
    example = json.loads(defaults.EXAMPLE.read_text(encoding="utf-8").splitlines()[0])
    return render("served.html", _SHARED, title="Check and trace", needs_key=needs_key, example=example)


def answer_fragment(record: Record, result: Result) -> str:
    """Render one checked answer, for the server's home page to insert."""
    tally = Tally()
    tally.add(result)
    return render("served_answer.html", _SHARED, record=record, result=result, tally=tally)
