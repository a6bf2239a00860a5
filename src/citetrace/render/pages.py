"""Self-contained HTML pages."""

from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from citetrace.records import Failure, Record
from citetrace.render.answers import Tally, pieces, verdict_in_words
from citetrace.results import Result

SIGNAL_NAMES = {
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


@cache
def templates() -> Environment:
    return Environment(
        loader=PackageLoader("citetrace.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def check_page(title: str, checked: Iterable[tuple[Record | Failure, Result | Failure]]) -> str:
    checked = list(checked)
    tally = Tally()
    for _, outcome in checked:
        tally.add(outcome)
    return (
        templates()
        .get_template("check.html")
        .render(
            title=title,
            checked=checked,
            tally=tally,
            detector=next((outcome.detector for _, outcome in checked if isinstance(outcome, Result)), None),
            pieces=pieces,
            verdict_in_words=verdict_in_words,
            signal_names=SIGNAL_NAMES,
        )
    )
