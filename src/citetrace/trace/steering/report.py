"""What a fix records of itself: its model, what was tried, and how each trial did on held-out examples."""

from itertools import pairwise
from pathlib import Path
from typing import Literal

from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen
from citetrace.io.terminal import count
from citetrace.stats import Estimate

Kind = Literal["direction", "heads", "blocking", "adapter"]
KINDS: dict[Kind, str] = {
    "direction": "a direction",
    "heads": "head scaling",
    "blocking": "attention blocking",
    "adapter": "an adapter",
}


class FixedModel(Frozen):
    """The model that a fix was made for."""

    name: str
    revision: str | None
    weights: str  # a hash that is the same at any precision


class Share(Frozen):
    """So many of so many, with Wilson's 95% interval."""

    count: int
    of: int
    share: Estimate

    def __str__(self) -> str:
        interval = f"{self.share.low:.0%} to {self.share.high:.0%}"
        return f"{self.count} of {self.of} ({self.share.value:.0%}; {interval})"


class HarmLimits(Frozen):
    """The most harm that a chosen fix may do to held-out examples, as shares."""

    broken: float
    perplexity: float


class Trial(Frozen):
    """One intervention, and what it did to the examples that it was not learnt from."""

    kinds: list[Kind]
    layers: list[int]
    gate_layer: int | None  # of the probe that decides where it acts; null if it always does
    strength: float  # as a share of what was learnt
    mended: Share  # of the errors
    broken: Share  # of the right answers
    perplexity: float  # the rise on ordinary text, as a share

    @property
    def what(self) -> str:
        """Its kinds, in words."""
        *most, last = (KINDS[kind] for kind in self.kinds)
        return f"{', '.join(most)} and {last}" if most else last

    @property
    def where(self) -> str:
        """Its layers, in words."""
        first, last = self.layers[0], self.layers[-1]
        return f"layer {first}" if first == last else f"layers {first} to {last}"

    @property
    def when(self) -> str:
        """When it acts, in words."""
        finds = "finds text like the examples" if "adapter" in self.kinds else "predicts an error"
        return "always" if self.gate_layer is None else f"where a probe at layer {self.gate_layer} {finds}"

    def fault(self, limits: HarmLimits) -> str | None:
        """Say why it cannot be chosen, if it cannot."""
        if self.broken.count > limits.broken * self.broken.of:
            return "breaks too many"
        if self.perplexity > limits.perplexity:
            return "raises perplexity"
        return None if self.mended.count > self.broken.count else "mends too few"


class FixReport(Frozen):
    """The JSON file of a fix. docs/formats.md describes the fields."""

    format_version: Literal[1] = 1
    model: FixedModel
    seed: int
    errors: int  # these two count the examples that were learnt from
    right_answers: int
    limits: HarmLimits
    chosen: Trial | None  # null if nothing helped
    trials: list[Trial]
    leverage: list[float]  # by layer: the nats that a direction a tenth as long as the state gives the errors
    notes: list[str]
    tensors: str | None = None  # the safetensors file in the same folder; null until the fix is saved
    sha256: str | None = None  # of that file

    @property
    def ceiling(self) -> int | None:
        """The layer after which leverage falls most, if it falls by a third: above it, a direction does little."""
        return ceiling_of(self.leverage)

    @property
    def summary(self) -> str:
        """What the fix is and does, or that there is none."""
        if (trial := self.chosen) is None:
            limits = f"{self.limits.broken:.1%} of the right answers or raising perplexity by more than "
            return (
                f"Nothing helps. Of {count(len(self.trials), 'trial')}, none mends held-out errors without breaking "
                f"more than {limits}{self.limits.perplexity:.1%}."
            )
        return (
            f"The fix is {trial.what} at {trial.where}, applied {trial.when}. On held-out examples, it mends "
            f"{trial.mended} errors and breaks {trial.broken} right answers. Perplexity on ordinary text changes by "
            f"{trial.perplexity:+.1%}."
        )


def ceiling_of(leverage: list[float]) -> int | None:
    """Find the layer after which leverage falls most, if it falls by a third."""
    falls = [(before - after, layer) for layer, (before, after) in enumerate(pairwise(leverage))]
    fall, layer = max(falls, default=(0.0, 0))
    return layer if fall > max(leverage, default=0.0) / 3 > 0 else None


def tensors_path(path: Path) -> Path:
    """Name the safetensors file that goes with a fix's JSON file."""
    if path.suffix.lower() == ".safetensors":
        raise CitetraceError(f"{path}: give the fix's JSON file; its tensors go beside that")
    return path.with_suffix(".safetensors")
