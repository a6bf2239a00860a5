"""What every view of a trace shows, in words and numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from citetrace.trace.fields import Channels, Repair, TraceFields

_CLASS_NAMES = {"shortcut_hijack": "Reasoning shortcut hijack"}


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
    if trace.failure_class:
        return _CLASS_NAMES.get(trace.failure_class, trace.failure_class.replace("_", " ").capitalize())
    if trace.citation:
        return f"Citation {trace.citation.number}"
    return "The model is right" if trace.outcome == "right" else "A contest between two answers"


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
        outcome = "repaired" if repair.repaired else f'now "{label(repair.token)}"' if repair.changed else "same"
        return f"{repair.gain:+.1f} {outcome}"

    rows: dict[tuple[str, str], dict[str, str]] = {}
    for repair in trace.repairs:
        target = f"{' + '.join(repair.words)} ({repair.target.replace('_', '-')})"
        rows.setdefault((target, f"{repair.first_layer}–{repair.last_layer}"), {})[repair.method] = result(repair)
    return [(*key, results.get("block", "cannot"), results.get("steer", "cannot")) for key, results in rows.items()]
