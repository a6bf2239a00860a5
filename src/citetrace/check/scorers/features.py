"""From a query's raw reading to the fixed-size signals that detectors and exports use."""

from citetrace.check.answers import Query
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.signals.conflicts import CONFLICT_SUMMARIES, conflict_summaries
from citetrace.check.scorers.signals.overlap import (
    COMPANY_SUMMARIES,
    OVERLAP_SUMMARIES,
    company_summaries,
    overlap_summaries,
)
from citetrace.check.scorers.signals.source import GAIN_SUMMARIES, WEAKEST_SUMMARIES, gain_summaries, weakest_summaries
from citetrace.io.arrays import Array

AXES: dict[str, tuple[str, ...]] = {
    "cas": ("layer", "head"),
    "bas": ("layer", "head"),
    "pfs": ("layer",),
    "pas": ("layer",),
    "source_attention": ("layer", "head"),
    "source_focus": ("layer", "head"),
    "end_attention": ("layer", "head"),
    "id_attention": ("layer", "head"),
    "state": ("hidden",),
    "novel_state": ("hidden",),
    "state_shift": ("hidden",),
    "gain": ("gain_summary",),
    "weakest": ("weakest_summary",),
    "overlap": ("overlap_summary",),
    "company": ("company_summary",),
    "conflict": ("conflict_summary",),
    "ecs": ("layer", "head"),
    "pks": ("layer",),
    "perplexity": (),
    "ln_entropy": (),
    "energy": (),
}
SUMMARIES = {
    "gain_summary": GAIN_SUMMARIES,
    "weakest_summary": WEAKEST_SUMMARIES,
    "overlap_summary": OVERLAP_SUMMARIES,
    "company_summary": COMPANY_SUMMARIES,
    "conflict_summary": CONFLICT_SUMMARIES,
}


def features(query: Query, reading: Reading, *, conflicts: bool = True) -> dict[str, Array]:
    raw, passage, answer = reading.arrays, query.compared, query.answer
    signals = {name: raw[name] for name in AXES if name in raw}
    if "with_source" in raw:
        signals["gain"] = gain_summaries(raw["with_source"], raw["without_source"])
    if "likeliest" in raw:
        signals["weakest"] = weakest_summaries(query.text, passage.text, raw)
    earlier = [sentence.text for sentence in answer.parsed.claims[max(0, query.claim - 3) : query.claim]]
    beside = [other.text for other in query.compared_beside]
    if conflicts:
        signals["conflict"] = conflict_summaries(query.conflicts)
    return signals | {
        "overlap": overlap_summaries(query.text, passage.quotes, passage.titles, answer.record.question),
        "company": company_summaries(query.text, passage.text, beside, earlier),
    }
