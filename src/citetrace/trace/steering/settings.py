"""Validate the settings of `steer`, before any model is loaded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files

from citetrace.errors import CitetraceError
from citetrace.trace.steering.report import KINDS, HarmLimits, Kind

MAX_BROKEN = 0.03
MAX_PERPLEXITY = 0.02
STEPS = 50
FEWEST = 4  # errors, and right answers


@dataclass(frozen=True)
class Settings:
    """The arguments of `steer` that say what to try; its docstring describes them."""

    text: str
    kinds: list[Kind]
    layers: list[int] | None
    limits: HarmLimits
    steps: int
    seed: int


def make_settings(
    text: str | None,
    kinds: Sequence[str],
    layers: Iterable[int] | None,
    max_broken: float,
    max_perplexity: float,
    steps: int,
    seed: int,
) -> Settings:
    """Validate them."""
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if not kinds or not set(kinds) <= KINDS.keys():
        raise CitetraceError(f"the kinds of fix are {', '.join(KINDS)}; not {', '.join(map(repr, kinds)) or 'none'}")
    chosen = None if layers is None else sorted(set(layers if isinstance(layers, Iterable) else [layers]))
    if chosen is not None and not (chosen and all(isinstance(layer, int) and layer > 0 for layer in chosen)):
        raise CitetraceError("the layers to change are whole numbers from 1, since the probe reads an earlier one")
    for what, limit in (("broken answers", max_broken), ("perplexity", max_perplexity)):
        if not (isinstance(limit, int | float) and 0 <= limit <= 1):
            raise CitetraceError(f"the limit on {what} is a share from 0 to 1, such as 0.03; not {limit!r}")
    if not (isinstance(steps, int) and steps > 0 and isinstance(seed, int)):
        raise CitetraceError("the steps and the seed must be whole numbers, and the steps at least 1")
    if text is None:
        text = (files("citetrace") / "data/ordinary.txt").read_text(encoding="utf-8")
    limits = HarmLimits(broken=max_broken, perplexity=max_perplexity)
    return Settings(text, [kind for kind in KINDS if kind in kinds], chosen, limits, steps, seed)
