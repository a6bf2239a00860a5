"""Make words of the letters on a page. Call this only under the lock in pdfium.py."""

import ctypes
import math
import re
from collections.abc import Iterator
from itertools import groupby
from statistics import mode
from typing import Any, NamedTuple

from pypdfium2 import raw

from citetrace.io.documents.pdf.lines import Word

# PDFium gives a hyphen at a line's end as U+0002, and leaves out the line break.
_WORD = re.compile(r"[^ \t-\r\x85\xa0\x02\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+\x02?|\x02")
# Fonts that name no characters give TeX's codes.
_CODES = str.maketrans({2: "-", 0x1B: "ff", 0x1C: "fi", 0x1D: "fl", 0x1E: "ffi", 0x1F: "ffl"})
_NO_LETTER = re.compile(r"[\0\x01\x03-\x08\x0e-\x1a\ue000-\uf8ff\ufffd]")
_BOLD = re.compile(rb"(?i:bold|black|heavy|demi|-medi\b|cmbx|sfbx)|[a-z]TB$")

Box = tuple[float, float, float, float]  # left, bottom, right and top, with y growing upwards
Links = list[tuple[Box, str]]


class _Style(NamedTuple):
    size: float
    bold: bool
    angle: int


class Letters:
    """The letters of one of PDFium's text pages."""

    def __init__(self, handle: Any, count: int) -> None:
        self._handle, self._box = handle, raw.FS_RECTF()
        self._styles: dict[bytes, _Style] = {}
        self.text = "".join([chr(min(raw.FPDFText_GetUnicode(handle, at), 0x10FFFF)) for at in range(count)])

    def are_garbled(self) -> bool:
        """Tell whether most letters are only the numbers of a font's shapes."""
        count = len(self.text)
        unnamed = (raw.FPDFText_HasUnicodeMapError(self._handle, at) == 1 for at in range(count))
        return len(_NO_LETTER.findall(self.text)) > count / 10 and sum(unnamed) > count / 2

    def words(self, links: Links) -> list[Word]:
        """Give the words in the order in which they are drawn."""
        spaces = [found.start() for found in re.finditer(" ", self.text)]
        sample = spaces[:: len(spaces) // 50 + 1]
        # Most programs draw their spaces, so a gap without one, however narrow, is between cells. TeX draws none.
        draws_spaces = 4 * sum(not self._is_guessed(at) for at in sample) > len(sample)
        words: list[Word] = []
        for found in _WORD.finditer(self.text):
            start = found.start()
            for index, word in enumerate(self._pieces(start, found.end(), links)):
                if words and not index and self._is_guessed(start - 1):
                    gap = max(word.left - words[-1].right, words[-1].left - word.right) / max(word.size, words[-1].size)
                    # PDFium also sees a line break before and after a raised number.
                    word.spaced = self.text[start - 1] == " " or gap > 0.15
                    word.apart = draws_spaces and self._owner(start) != self._owner(start - 2)
                if words and not word.spaced and _continues(words[-1], word):
                    words[-1].text += word.text
                    words[-1].left, words[-1].right = min(words[-1].left, word.left), max(words[-1].right, word.right)
                else:
                    words.append(word)
        return words

    def _pieces(self, start: int, end: int, links: Links) -> Iterator[Word]:
        """Cut a word where its style or its link may change."""
        # Calls are slow, so a word that is drawn at once is measured by its ends alone.
        if not links and self._owner(start) == (owner := self._owner(end - 1)):
            pieces = [((owner, ""), [start, end - 1])]
        else:
            alike = groupby(range(start, end), lambda at: (self._owner(at), self._link(at, links)))
            pieces = [(shared, part) for shared, places in alike for part in self._at_hidden_spaces(list(places))]
        x, y = ctypes.c_double(), ctypes.c_double()
        for index, ((owner, link), places) in enumerate(pieces):
            first, last, spaced = places[0], places[-1], not index or pieces[index - 1][0] == (owner, link)
            size, bold, angle = self._styles.get(owner) or self._styles.setdefault(owner, _style(self._handle, first))
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            raw.FPDFText_GetCharOrigin(self._handle, first, x, y)
            boxes = [self._place(at) for at in {first, last}]
            ends = [box[corner] * cos + box[corner + 1] * sin for box in boxes for corner in (0, 2)]
            baseline = x.value * sin - y.value * cos
            if math.isfinite(sum(ends) + baseline):
                text = self.text[first : last + 1].translate(_CODES)
                yield Word(text, min(ends), max(ends), baseline, size, bold, spaced, link, angle)

    def _at_hidden_spaces(self, places: list[int]) -> list[list[int]]:
        """Ghostscript may draw the letters on each side of a space together, set wide, and PDFium sees no space."""
        if not 1 < len(places) < 4:
            return [places]
        parts = [places[:1]]
        for at in places[1:]:
            before, box = self._place(at - 1), self._place(at)
            if box[0] - before[2] > 0.15 * (box[3] - box[1]):
                parts.append([])
            parts[-1].append(at)
        return parts

    def _is_guessed(self, at: int) -> bool:
        return bool(raw.FPDFText_IsGenerated(self._handle, at) == 1)

    def _owner(self, at: int) -> bytes:
        return bytes(raw.FPDFText_GetTextObject(self._handle, at))

    def _place(self, at: int) -> Box:
        raw.FPDFText_GetLooseCharBox(self._handle, at, box := self._box)
        return box.left, box.bottom, box.right, box.top

    def _link(self, at: int, links: Links) -> str:
        if not links:
            return ""
        left, bottom, right, top = self._place(at)
        x, y = (left + right) / 2, (bottom + top) / 2
        return next((address for box, address in links if box[1] <= y <= box[3] and box[0] <= x <= box[2]), "")


def usual_angle(handle: Any, count: int) -> int:
    """Give the angle at which most of a text page's letters are written."""
    sample = (at for at in range(0, count, count // 20 + 1) if not raw.FPDFText_IsGenerated(handle, at))
    return mode([_style(handle, at).angle for at in sample] or [0])


def _style(handle: Any, at: int) -> _Style:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(handle, at, matrix)
    raw.FPDFText_GetFontInfo(handle, at, name, len(name), None)
    nominal = raw.FPDFText_GetFontSize(handle, at)
    size = abs(nominal * (matrix.a * matrix.d - matrix.b * matrix.c)) / (math.hypot(matrix.a, matrix.b) or 1)
    if not size > 1.5:  # a bitmap font has its scale inside it
        raw.FPDFText_GetLooseCharBox(handle, at, box := raw.FS_RECTF())
        size = box.top - box.bottom
    turn = math.degrees(math.atan2(matrix.b * nominal, matrix.a * nominal))
    # The lines of a scan with a text layer are each a little askew.
    angle = round(turn / 15) * 15 % 360 if math.isfinite(turn) else 0
    return _Style(round(size, 1) if 0.1 < size < 1e4 else 1.0, bool(_BOLD.search(name.value)), angle)


def _continues(word: Word, piece: Word) -> bool:
    same = (word.size, word.bold, word.link, word.angle) == (piece.size, piece.bold, piece.link, piece.angle)
    return (
        same and abs(word.y - piece.y) < 0.1 and max(piece.left - word.right, word.left - piece.right) < word.size / 2
    )
