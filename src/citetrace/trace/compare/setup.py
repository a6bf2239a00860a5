"""The settings of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from citetrace.judges.judge import Judge
from citetrace.trace.compare.suites.items import Item


@dataclass(frozen=True)
class Setup:
    """What to measure, and whom to ask."""

    suite: str
    items: Sequence[Item]  # all of them: the autoencoder is trained on their prompts, whatever the limit
    methods: Sequence[str]
    seed: int
    resamples: int
    cache: Path
    limit: int | None = None
    checks: bool = False  # trace each error again with another seed, and with shuffled weights
    autoencoder: Path | None = None
    verifier: Judge | None = None  # checks the facts in HALoGEN replies
    panel: Sequence[Judge] = ()
    people: Path | None = None  # a sheet that people have scored
    scores: Mapping[str, list[float]] = field(default_factory=dict)  # from that sheet, by its keys
