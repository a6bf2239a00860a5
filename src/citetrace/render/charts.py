"""What `templates/chart.html` draws."""

from collections.abc import Sequence
from dataclasses import dataclass

from citetrace.evaluations import Points

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
SHARES = (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True)
class Line:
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
    title: str
    x_name: str
    y_name: str
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[float]
    lines: Sequence[Line]
    guide: Points  # what chance, perfection or a straight fit would give
    x_range: tuple[float, float]
    whiskers: Sequence[tuple[float, float, float]] = ()


def labelled(ticks: Sequence[float]) -> list[tuple[float, str]]:
    return [(tick, f"{tick:g}") for tick in ticks]
