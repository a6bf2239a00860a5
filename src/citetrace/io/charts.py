"""The data and axes of the charts that `templates/chart.html` draws."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
SHARES = (0, 0.25, 0.5, 0.75, 1)

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Series:
    """One line or set of dots in a chart."""

    points: Points
    colour: str
    dashed: bool = False
    dots: bool = False
    row: int | None = None  # the table's row that shows or hides it
    hidden: bool = False
    joined: bool = True
    letters: str = ""  # one beside each dot


@dataclass(frozen=True)
class Chart:
    """A line or scatter chart."""

    title: str
    x_name: str
    y_name: str
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[float]
    lines: Sequence[Series]
    guide: Points  # what chance, perfection or a straight fit would give
    x_range: tuple[float, float]
    whiskers: Sequence[tuple[float, float, float]] = ()


def labelled(ticks: Sequence[float]) -> list[tuple[float, str]]:
    """Pair each tick with its label."""
    return [(tick, f"{tick:g}") for tick in ticks]


def scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    """Build the linear map from data in [low, high] to pixels in [start, end]."""
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def round_ticks(low: float, high: float, most: int = 6, finest: float = 0.05) -> list[float]:
    """Choose ticks that span `low` to `high`, in steps of 1, 2 or 5 times a power of ten."""
    rough = max((high - low) / most, finest)
    power = 10 ** math.floor(math.log10(rough))
    step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= rough)
    first = math.floor(low / step)
    return [round(index * step, 2) for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
