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

SUMMARIES = {
    "gain": GAIN_SUMMARIES,
    "weakest": WEAKEST_SUMMARIES,
    "overlap": OVERLAP_SUMMARIES,
    "company": COMPANY_SUMMARIES,  # overlap, set against the co-cited sources' and the earlier sentences'
    "conflict": CONFLICT_SUMMARIES,
}
AXES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["cas", "bas"], ("layer", "head")),
    **dict.fromkeys(["pfs", "pas"], ("layer",)),
    **dict.fromkeys(["source_attention", "source_focus", "end_attention", "id_attention"], ("layer", "head")),
    **dict.fromkeys(["state", "novel_state", "state_shift"], ("hidden",)),
    **{name: (f"{name}_summary",) for name in SUMMARIES},
    "ecs": ("layer", "head"),
    "pks": ("layer",),
    **dict.fromkeys(["perplexity", "ln_entropy", "energy"], ()),
}
REPLAY_ONLY = frozenset({"ecs", "pks", "perplexity", "ln_entropy", "energy"})
REREAD_ONLY = frozenset({"state", "novel_state", "state_shift", "weakest"})


def features(query: Query, reading: Reading) -> dict[str, Array]:
    """Compute a query's signals, whose axes `AXES` names."""
    raw, passage, answer = reading.arrays, query.overlap_passage, query.answer
    signals = {name: raw[name] for name in AXES if name in raw}
    if "with_source" in raw:
        signals["gain"] = gain_summaries(raw["with_source"], raw["without_source"])
    if "likeliest" in raw:
        signals["weakest"] = weakest_summaries(query.text, passage.text, raw)
    earlier = [sentence.text for sentence in answer.parsed.sentences[max(0, query.claim - 3) : query.claim]]
    beside = [other.text for other in query.co_cited_passages]
    return signals | {
        "conflict": conflict_summaries(query.conflicts),
        "overlap": overlap_summaries(query.text, passage.quotes, passage.titles, answer.record.question),
        "company": company_summaries(query.text, passage.text, beside, earlier),
    }
