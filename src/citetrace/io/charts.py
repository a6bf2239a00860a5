"""The data and axes of charts, which `templates/chart.html` draws for a page and `figures/plots.py` for print."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

SHARES = (0, 0.25, 0.5, 0.75, 1)

Points = list[tuple[float, float]]

_COLOURS = 6
# In widths of the line. The counts of dashes and marks share no factor, so 28 styles differ without their colours.
_DASHES = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5))
# By matplotlib's name, each mark's outline around the origin.
_MARKS = {
    "o": "m-4,0 a4,4 0 1 0 8,0 a4,4 0 1 0 -8,0",
    "s": "m-3.5,-3.5 h7 v7 h-7z",
    "^": "m0,-5 l4.5,8.5 h-9z",
    "D": "m0,-5 l5,5 l-5,5 l-5,-5z",
    "v": "m0,5 l4.5,-8.5 h-9z",
    "P": "m-1.5,-5 h3 v3.5 h3.5 v3 h-3.5 v3.5 h-3 v-3.5 h-3.5 v-3 h3.5z",
    "X": "m0,-2 l2.5,-2.5 l2,2 l-2.5,2.5 l2.5,2.5 l-2,2 l-2.5,-2.5 l-2.5,2.5 l-2,-2 l2.5,-2.5 l-2.5,-2.5 l2,-2z",
}
_MARKS_ON_A_LINE = 3


@dataclass(frozen=True)
class Style:
    """The colour, dashes and mark of the series with this number."""

    number: int

    @property
    def colour(self) -> int:
        """The number of its colour, from 1, as in the pages' `--series-1`."""
        return self.number % _COLOURS + 1

    @property
    def dashes(self) -> tuple[float, ...]:
        """The lengths of its dashes and gaps."""
        return _DASHES[self.number % len(_DASHES)]

    @property
    def mark(self) -> str:
        """Its mark, as matplotlib names it."""
        return list(_MARKS)[self.number % len(_MARKS)]

    @property
    def outline(self) -> str:
        """Its mark, as an SVG path."""
        return _MARKS[self.mark]


@dataclass(frozen=True)
class Series:
    """One line or set of dots in a chart."""

    name: str
    points: Points
    style: Style
    dots: bool = False  # mark every point
    joined: bool = True
    letters: Sequence[str] = ()  # one beside each dot
    row: int | None = None  # the value of the tick box that shows or hides it
    hidden: bool = False

    @property
    def marked(self) -> Points:
        """The points that carry a mark. A line has a few, at other places along it than its neighbours'."""
        if self.dots or len(self.points) < 2:
            return self.points
        (start, _), (end, _) = self.points[0], self.points[-1]
        shift = (0.5 + self.style.number * 0.382) % 1
        places = (start + (end - start) * (step + shift) / _MARKS_ON_A_LINE for step in range(_MARKS_ON_A_LINE))
        return [(place, self._height(place)) for place in places]

    def _height(self, place: float) -> float:
        (x0, y0), (x1, y1) = next((pair for pair in pairwise(self.points) if pair[1][0] > place), self.points[-2:])
        return y0 + (y1 - y0) * (place - x0) / (x1 - x0) if x1 > x0 else y1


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
    guide_name: str = ""
    key: str = ""  # what the letters stand for


@dataclass(frozen=True)
class Range:
    """A named value with its interval. Without a value it is a heading."""

    name: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    strong: bool = False


@dataclass(frozen=True)
class Ranges:
    """Values one under another, on one axis."""

    title: str
    x_name: str
    rows: Sequence[Range]
    guide: float | None = None
    x_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Grid:
    """Signed values by layer, and by head or token. A cell's area shows its size, and its shape the sign."""

    title: str
    values: Sequence[Sequence[float]]
    largest: float  # the size that fills a cell
    columns: Sequence[str] = ()  # the tokens

    @property
    def strongest(self) -> tuple[int, int, float]:
        """The layer, head and value of the largest cell."""
        cells = ((layer, head, value) for layer, row in enumerate(self.values) for head, value in enumerate(row))
        return max(cells, key=lambda cell: abs(cell[2]))


Panel = Chart | Ranges | Grid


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
