"""What every view of a trace shows, in words and numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from citetrace.errors import CitetraceError
from citetrace.trace.fields import Channels, Layer, Repair, TraceFields
from citetrace.trace.places import carrier_name, gains_of, leading

_CLASS_NAMES = {"shortcut_hijack": "Reasoning shortcut hijack", "not_reproduced": "Not this model's error"}
_WORDS_LISTED = 6
_SUBJECTS = dict.fromkeys(["citation", "outcome", "wrong", "tokens", "fix"], "answer") | {"repairs": "repairs"}
_SUBJECTS |= dict.fromkeys(["onset", "inversion", "commitment"], "layers")


@dataclass(frozen=True)
class _Shaded:
    """A stretch of the prompt. `shade` runs from -1, most toward the wrong answer, to 1; 0 within the noise."""

    text: str
    forced: bool
    shade: float = 0
    effect: float | None = None
    trigger: bool = False


@dataclass(frozen=True)
class _Mark:
    name: str
    layer: int | None
    absent: str


def headline(trace: TraceFields) -> str:
    """Title a trace by its failure class, or else by its citation or outcome."""
    if trace.citation:
        named = f": {class_name(trace.failure_class).lower()}" if trace.failure_class else ""
        return f"Citation {trace.citation.number}{named}"
    if trace.failure_class:
        return class_name(trace.failure_class)
    return "The model is right" if trace.outcome == "right" else "A contest between two answers"


def class_name(name: str) -> str:
    """Name a failure class for people."""
    return _CLASS_NAMES.get(name, name.replace("_", " ").capitalize())


def provenance(trace: TraceFields) -> str:
    """Say what was traced, and with which settings."""
    return " · ".join(filter(None, [trace.id, trace.model, f"{trace.resamples} resamples", f"seed {trace.seed}"]))


def paragraphs(trace: TraceFields) -> list[str]:
    """Break the explanation where its subject changes, going by the first field that backs each sentence."""
    by_subject = groupby(trace.statements or [], lambda one: _SUBJECTS.get(one.fields[0].partition(".")[0], "pathways"))
    return [" ".join(one.text for one in statements) for _, statements in by_subject] or [trace.explanation]


def after_forced(trace: TraceFields) -> str:
    """Give the answer without the start that it shares with the right one, which the forced text shows already."""
    shared = (size for size in range(len(trace.answer) - 1, 0, -1) if trace.forced.endswith(trace.answer[:size]))
    size = 0 if trace.citation or trace.outcome != "wrong" else next(shared, 0)
    return trace.answer[size:] if trace.right.casefold().startswith(trace.answer[:size].casefold()) else trace.answer


def strongest_words(trace: TraceFields) -> str:
    """List the words with the largest effects."""
    measured = sorted((word for word in trace.importance.words if word.effect), key=lambda word: -abs(word.effect or 0))
    return ", ".join(f"{word.text} {word.effect:+.1f}" for word in measured[:_WORDS_LISTED])


def strongest_carriers(trace: TraceFields) -> str:
    """List the heads and FFNs with the largest gains."""
    found = leading(gains_of(trace)).items()
    return ", ".join(f"{carrier_name(*place)} {gain:+.1f}" for place, gain in found) or "none alone"


def shaded_prompt(trace: TraceFields) -> Iterator[_Shaded]:
    """Split the prompt and the forced answer into pieces, shaded by each word's effect."""
    text, words = trace.prompt + trace.forced, trace.importance.words
    largest = max((abs(word.effect or 0) for word in words), default=0) or 1
    owners = {span.start: (span.end, word) for word in words for span in word.spans}
    cuts = sorted({0, len(trace.prompt), len(text), *owners, *(end for end, _ in owners.values())})
    for start, end in pairwise(cuts):
        forced = start >= len(trace.prompt)
        if start in owners:
            word = owners[start][1]
            shade = word.effect / largest if word.effect and abs(word.effect) > (word.tau or 0) else 0
            yield _Shaded(text[start:end], forced, shade, word.effect, word.text in trace.trigger)
        else:
            yield _Shaded(text[start:end], forced)


def marks(trace: TraceFields) -> list[_Mark]:
    """List the three landmark layers, each with the reason if it is absent."""
    layers = {"onset": trace.onset, "inversion": trace.inversion, "commitment": trace.commitment}
    return [_Mark(name, layer, trace.absent.get(name, "")) for name, layer in layers.items()]


def layer_of(trace: TraceFields, layer: int) -> Layer:
    """Find a layer by its number, or from the end."""
    if layer not in range(-len(trace.layers), len(trace.layers)):
        raise CitetraceError(f"there is no layer {layer!r}: this trace has layers 0 to {len(trace.layers) - 1}")
    return trace.layers[int(layer)]


def label(text: str) -> str:
    """Put an answer or token on one line, and quote one that is all whitespace."""
    return " ".join(text.split()) or repr(text)


def channels_in_words(channels: Channels | None) -> str:
    """Describe how a pathway splits between attention, FFNs and the last token's embedding."""
    if channels is None:
        return "not separable in this model"
    parts = f"attention {channels.attention:+.1f}, FFN {channels.ffn:+.1f}"
    return parts + (f", the last token itself {channels.embedding:+.1f}" if channels.embedding else "")


def repair_rows(trace: TraceFields) -> list[tuple[str, str, str, str]]:
    """Tabulate the repairs: what was removed, in which layers, and the results of blocking and of steering."""

    def result(repair: Repair) -> str:
        written = f'"{label(repair.answer or repair.token)}"'
        # Older traces tested the first token alone.
        right = f"repaired: {written}" if repair.answer else f"right first token: {written}"
        outcome = right if repair.repaired else f"now {written}" if repair.changed else "same"
        return f"{repair.gain:+.1f} {outcome}"

    rows: dict[tuple[str, str], dict[str, str]] = {}
    for repair in trace.repairs:
        target = f"{' + '.join(repair.words)} ({repair.target.replace('_', '-')})"
        rows.setdefault((target, f"{repair.first_layer}–{repair.last_layer}"), {})[repair.method] = result(repair)
    return [(*key, results.get("block", "cannot"), results.get("steer", "cannot")) for key, results in rows.items()]
