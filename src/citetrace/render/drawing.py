"""What the SVG figures share."""

import math
import re
from collections.abc import Callable

from rich.cells import cell_len, set_cell_size

from citetrace.render.traces import label

COLOURS = {
    "contextual": "#1a5fd0",
    "associative": "#c8500a",
    "onset": "#2e9e4f",
    "inversion": "#f0c000",
    "commitment": "#d1242f",
    "ink": "#1c2330",
    "soft": "#5a6474",
    "line": "#d9dde4",
}

_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def fitted(text: str, cells: int) -> str:
    """Cut to a width in a monospaced font, where a CJK character takes two cells."""
    text = _NOT_IN_XML.sub("\ufffd", label(text))
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def round_ticks(low: float, high: float, most: int = 6, finest: float = 0.05) -> list[float]:
    """Round steps that span both ends."""
    rough = max((high - low) / most, finest)
    power = 10 ** math.floor(math.log10(rough))
    step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= rough)
    first = math.floor(low / step)
    return [round(index * step, 2) for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
