"""From a citation's raw reading to the fixed-size signals that detectors and exports use."""

from citetrace.check.readings import Answer, Array, Reading
from citetrace.signals.overlap import overlap_summaries
from citetrace.signals.source import gain_summaries
from citetrace.text.claims import Mention

AXES: dict[str, tuple[str, ...]] = {
    "cas": ("layer", "head"),
    "bas": ("layer", "head"),
    "pfs": ("layer",),
    "pas": ("layer",),
    "source_attention": ("layer", "head"),
    "source_focus": ("layer", "head"),
    "end_attention": ("layer", "head"),
    "id_attention": ("layer", "head"),
    "gain": ("gain_summary",),
    "overlap": ("overlap_summary",),
    "ecs": ("layer", "head"),
    "pks": ("layer",),
    "perplexity": (),
    "ln_entropy": (),
    "energy": (),
}


def features(answer: Answer, mention: Mention, reading: Reading) -> dict[str, Array]:
    source, claim = answer.pair(mention)
    raw = reading.arrays
    # Only what the model read beside the claim: a whole book would overlap with any sentence.
    sentences = zip(answer.sentences[source.id], raw["sentence_attention"], strict=True)
    read = [span.of(source.text) for span, attention in sentences if attention > 0]
    signals = {name: raw[name] for name in AXES if name in raw}
    if "with_source" in raw:
        signals["gain"] = gain_summaries(raw["with_source"], raw["without_source"])
    return signals | {"overlap": overlap_summaries(claim, read, source.title, answer.record.question)}


def summarise(signals: dict[str, Array]) -> dict[str, float]:
    """One number per signal, for people: its first summary, or its mean over layers and heads."""
    return {
        name: round(float(values.mean() if "layer" in AXES[name] else values.flat[0]), 4)
        for name, values in signals.items()
    }
