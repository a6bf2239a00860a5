"""Fit users' text into a figure, and find the fonts that can write it."""

import unicodedata
import warnings
from functools import cache
from itertools import accumulate

from matplotlib.font_manager import FontProperties, fontManager, get_font
from matplotlib.ft2font import FT2Font, LoadFlags

from citetrace.io.terminal import plain

SIZE, TITLE_SIZE = 7, 8  # points

_OWN = "DejaVu Sans"  # it comes with matplotlib
# These hold placeholders, or TeX's symbols in the places of other letters.
_NOT_FOR_TEXT = ("Last Resort", "cm", "STIXNonUnicode", "STIXSize")
_REGULAR = (400, "normal")
_LONGEST = 1000


def fitted(text: str, inches: float, size: float = SIZE) -> str:
    """Put text on one line of at most this width. A character that no font has is written as its escape."""
    text = unicodedata.normalize("NFC", plain(" ".join(text[:_LONGEST].split()) or repr(text)).plain)
    if not all(map(_family, text)):
        warnings.warn("no installed font has some of the figure's characters, so they are escaped", stacklevel=2)
        text = "".join(letter if _family(letter) else ascii(letter)[1:-1] for letter in text)
    if width_of(text, size) <= inches:
        return text
    ends = accumulate(width_of(letter, size) for letter in text)
    return text[: sum(end + width_of("…", size) <= inches for end in ends)].rstrip() + "…"


def width_of(text: str, size: float = SIZE) -> float:
    """Add up the characters' widths, in inches. Kerning and joined letters make the true width a little less."""
    return sum(map(_advance, text)) * size / 72


def families(text: str) -> list[str]:
    """List the fonts to try in turn for each character."""
    return list(dict.fromkeys([_OWN, *filter(None, map(_family, text.replace("\n", "")))]))


@cache
def _advance(letter: str) -> float:
    """Measure a character in ems."""
    font = _font(_family(letter) or _OWN)
    font.set_size(100, 72)
    return font.load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100


@cache
def _family(letter: str) -> str | None:
    """Prefer matplotlib's own font, then TrueType, which it embeds best, and then those without serifs."""
    regular = (one for one in fontManager.ttflist if (one.weight, one.style) == _REGULAR)
    ranked = sorted(
        {(one.name != _OWN, not one.fname.endswith(".ttf"), "Sans" not in one.name, one.name) for one in regular}
    )
    names = (name for *_, name in ranked if not name.startswith(_NOT_FOR_TEXT))
    return next((name for name in names if _font(name).get_char_index(ord(letter))), None)


def _font(family: str) -> FT2Font:
    return get_font(
        fontManager.findfont(FontProperties(family=[family], style="normal", weight="normal", stretch="normal"))
    )
