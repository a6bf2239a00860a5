"""Fit users' text into a figure, and find the fonts that can write it."""

import unicodedata
import warnings
from functools import cache

from matplotlib.font_manager import FontProperties, fontManager, get_font
from rich.cells import cell_len, set_cell_size

from citetrace.io.terminal import plain

_OWN = "DejaVu Sans"  # it comes with matplotlib
# These hold placeholders, or TeX's symbols in the places of other letters.
_NOT_FOR_TEXT = ("Last Resort", "cm", "STIXNonUnicode", "STIXSize")


def fitted(text: str, cells: int) -> str:
    """Put text on one line of at most this width. A character that no font has is written as its escape."""
    text = unicodedata.normalize("NFC", plain(" ".join(text.split()) or repr(text)).plain)
    if not all(map(_family, text)):
        warnings.warn("no installed font has some of the figure's characters, so they are escaped", stacklevel=2)
        text = "".join(letter if _family(letter) else ascii(letter)[1:-1] for letter in text)
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1).rstrip() + "…"


def families(text: str) -> list[str]:
    """List the fonts to try in turn for each character."""
    return list(dict.fromkeys([_OWN, *filter(None, map(_family, text.replace("\n", "")))]))


@cache
def _family(letter: str) -> str | None:
    if _has(_OWN, letter):
        return _OWN
    names = {font.name for font in fontManager.ttflist if not font.name.startswith(_NOT_FOR_TEXT)}
    return next((name for name in sorted(names, key=lambda n: ("Sans" not in n, n)) if _has(name, letter)), None)


def _has(family: str, letter: str) -> bool:
    return bool(get_font(fontManager.findfont(FontProperties(family=[family]))).get_char_index(ord(letter)))
