"""What the SVG figures share."""

import re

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
