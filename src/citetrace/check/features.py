"""From a query's raw reading to the fixed-size signals that detectors and exports use."""

from citetrace.check.answers import Query
from citetrace.check.readings import Array, Reading
from citetrace.signals.conflicts import CONFLICT_SUMMARIES, conflict_summaries
from citetrace.signals.overlap import COMPANY_SUMMARIES, OVERLAP_SUMMARIES, company_summaries, overlap_summaries
from citetrace.signals.source import GAIN_SUMMARIES, WEAKEST_SUMMARIES, gain_summaries, weakest_summaries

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
_FOR_PEOPLE = ("gain", "overlap", "entailment")
# Programs read these keys of the default detector's results, so the verifier lists them too, as not computed.
_ALWAYS_LISTED = (
    "cas",
    "bas",
    "pfs",
    "pas",
    "source_attention",
    "source_focus",
    "end_attention",
    "id_attention",
    "gain",
)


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


def summarise(signals: dict[str, Array]) -> dict[str, float | None]:
    """One number per signal that means something to people: its first summary, or its mean over layers and heads."""
    shown = {
        name: round(float(values.flat[0] if name in _FOR_PEOPLE else values.mean()), 4)
        for name, values in signals.items()
        if name in _FOR_PEOPLE or (name in AXES and AXES[name][:1] in ((), ("layer",)))
    }
    return {**dict.fromkeys(_ALWAYS_LISTED if "verifier" in signals else ()), **shown}
