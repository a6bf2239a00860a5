"""Take words, links and metadata from a PDF. This is the only code that knows PDFium."""

import ctypes
import math
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2
import regex
from pypdfium2 import raw

from citetrace.errors import CitetraceError
from citetrace.io.documents.pdf.lines import Line, Word, lines_of
from citetrace.io.records import Limits

# PDFium is not thread-safe, even on separate documents, so each is opened, read and closed under this lock.
_LOCK = threading.Lock()
# PDFium gives a hyphen at a line's end as U+0002, and leaves out the line break.
_WORD = re.compile(r"[^ \t\r\n\xa0\x02\u2000-\u200a\u3000]+\x02?|\x02")
# Fonts that name no characters give TeX's codes.
_CODES = str.maketrans({2: "-", 0x1B: "ff", 0x1C: "fi", 0x1D: "fl", 0x1E: "ffi", 0x1F: "ffl"})
_NO_LETTER = re.compile(r"[\0\x01\x03-\x08\x0e-\x1a\ue000-\uf8ff\ufffd]")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|-medi\b|cmbx|sfbx|[a-z]TB$")
_FEW_LETTERS = 50
_MOST_LINKS = 1000

_Box = tuple[float, float, float, float]  # left, bottom, right and top, with y growing upwards


@dataclass
class Page:
    """A page's lines in the order in which it draws them."""

    lines: list[Line] = field(default_factory=list)
    label: str = ""
    fault: str = ""  # why it gave no text, or hardly any


class _Style(NamedTuple):
    size: float
    bold: bool
    angle: int
    cos: float
    sin: float


def read_pages(data: bytes, limits: Limits, *, links: bool) -> tuple[list[Page], dict[str, str]]:
    """Read every page, and the title, author and date of the file."""
    with _LOCK, closing(_open(data)) as pdf:
        limits.require("pages", len(pdf))
        pages, characters = [], 0
        for index in range(len(pdf)):
            try:
                page, characters = _page(pdf, index, limits, characters, links)
            except pypdfium2.PdfiumError:
                page = Page(fault="damaged")
            page.label = _string(raw.FPDF_GetPageLabel, pdf, index)
            pages.append(page)
        keys = ("Title", "Author", "CreationDate")
        return pages, {key: _string(raw.FPDF_GetMetaText, pdf, key.encode()) for key in keys}


def _open(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise CitetraceError("it is encrypted; save a copy without the password") from None
        if re.search(rb"(?i)<!doctype html|<html", data[:1000]):
            raise CitetraceError("it is a web page, not a PDF; its download may have failed") from None
        raise CitetraceError("it is damaged or cut short" if b"%PDF" in data[:1024] else "not a PDF") from None


def _string(function: Any, *arguments: Any) -> str:
    buffer = ctypes.create_string_buffer(function(*arguments, None, 0))
    function(*arguments, buffer, len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")


def _page(pdf: Any, index: int, limits: Limits, characters: int, with_links: bool) -> tuple[Page, int]:
    with closing(pdf[index]) as page:
        links = list(_links(pdf, page)) if with_links else []
        # This makes text of what was typed into a form, once the page is loaded again.
        if not (_has_fields(page) and raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS):
            return _read(page, links, limits, characters)
    with closing(pdf[index]) as page:
        return _read(page, links, limits, characters)


def _read(page: Any, links: list[tuple[_Box, str]], limits: Limits, characters: int) -> tuple[Page, int]:
    with closing(page.get_textpage()) as letters:
        count = letters.count_chars()
        limits.require("characters", characters := characters + count)
        handle, code = letters.raw, raw.FPDFText_GetUnicode
        text = "".join([chr(min(code(handle, at), 0x10FFFF)) for at in range(count)])
        if len(_NO_LETTER.findall(text)) > count / 10:
            unnamed = sum(raw.FPDFText_HasUnicodeMapError(handle, at) == 1 for at in range(count))
            if unnamed > count / 2:
                return Page(fault="in a font that does not name its letters"), characters
        words = list(_words(handle, text, links))
    if len(_RIGHT_TO_LEFT.findall(text)) > count / 3:
        for word in words:
            word.left, word.right = -word.right, -word.left
    scanned = sum(len(word.text) for word in words) < _FEW_LETTERS and _is_picture(page, has_text=bool(words))
    return Page(lines_of(_with_bullets(words, _dots(page))), fault="scanned" * scanned), characters


def _words(handle: Any, text: str, links: list[tuple[_Box, str]]) -> Iterator[Word]:
    styles: dict[bytes, _Style] = {}
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()

    def owner(at: int) -> bytes:
        return bytes(raw.FPDFText_GetTextObject(handle, at))

    def place(at: int) -> _Box:
        raw.FPDFText_GetLooseCharBox(handle, at, box)
        return box.left, box.bottom, box.right, box.top

    for found in _WORD.finditer(text):
        start, end = found.span()
        # Calls are slow, so a word that is drawn at once, and is in no link, is measured by its ends alone.
        if not links and owner(start) == (key := owner(end - 1)):
            pieces = [((key, ""), [start, end - 1])]
        else:
            alike = groupby(range(start, end), lambda at: (owner(at), _link_at(place(at), links) if links else ""))
            pieces = [(shared, list(places)) for shared, places in alike]
        for (key, link), places in pieces:
            first, last = places[0], places[-1]
            size, bold, angle, cos, sin = styles.get(key) or styles.setdefault(key, _style(handle, first))
            raw.FPDFText_GetCharOrigin(handle, first, x, y)
            (a, b, c, d), (e, f, g, h) = place(first), place(last)
            ends = (a * cos + b * sin, c * cos + d * sin, e * cos + f * sin, g * cos + h * sin)
            baseline = x.value * sin - y.value * cos
            if math.isfinite(sum(ends) + baseline):
                letters = text[first : last + 1].translate(_CODES)
                yield Word(letters, min(ends), max(ends), baseline, size, bold, first == start, link, angle)


def _style(handle: Any, at: int) -> _Style:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
    raw.FPDFText_GetMatrix(handle, at, matrix)
    raw.FPDFText_GetFontInfo(handle, at, name, len(name), None)
    nominal = raw.FPDFText_GetFontSize(handle, at)
    scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
    size, turn = abs(nominal) * scale, math.degrees(math.atan2(matrix.b * nominal, matrix.a * nominal))
    if not size > 1.5:  # a bitmap font has its scale inside it
        box = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(handle, at, box)
        size = box.top - box.bottom
    # The lines of a scan with a text layer are each a little askew.
    angle = round(turn / 15) * 15 % 360 if math.isfinite(turn) else 0
    size = round(size, 1) if 0.1 < size < 1e4 else 1.0
    return _Style(
        size, bool(_BOLD.search(name.value)), angle, math.cos(math.radians(angle)), math.sin(math.radians(angle))
    )


def _links(pdf: Any, page: Any) -> Iterator[tuple[_Box, str]]:
    position, link, box = ctypes.c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    while position.value < _MOST_LINKS and raw.FPDFLink_Enumerate(page, position, link):
        if (action := raw.FPDFLink_GetAction(link)) and raw.FPDFLink_GetAnnotRect(link, box):
            address = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(pdf, action, None, 0) + 1)
            raw.FPDFAction_GetURIPath(pdf, action, address, len(address))
            if address.value:
                (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
                yield (left, bottom, right, top), address.value.decode(errors="replace")


def _link_at(letter: _Box, links: list[tuple[_Box, str]]) -> str:
    x, y = (letter[0] + letter[2]) / 2, (letter[1] + letter[3]) / 2
    return next((address for box, address in links if box[1] <= y <= box[3] and box[0] <= x <= box[2]), "")


def _has_fields(page: Any) -> bool:
    kinds = set()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kinds.add(raw.FPDFAnnot_GetSubtype(annotation))
        raw.FPDFPage_CloseAnnot(annotation)
    return bool(kinds & {raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT})


def _boxes(page: Any, *kinds: int) -> Iterator[_Box]:
    edges = [ctypes.c_float() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(page)):
        drawn = raw.FPDFPage_GetObject(page, index)
        if raw.FPDFPageObj_GetType(drawn) in kinds and raw.FPDFPageObj_GetBounds(drawn, *edges):
            yield edges[0].value, edges[1].value, edges[2].value, edges[3].value


def _is_picture(page: Any, *, has_text: bool) -> bool:
    """Tell whether a page with hardly any text shows something: a scan with a stamp, or letters drawn as curves."""
    kinds = (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM)
    if not has_text:
        return any(_boxes(page, *kinds)) or sum(1 for _ in _boxes(page, raw.FPDF_PAGEOBJ_PATH)) > 10
    images = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return bool(sum((box[2] - box[0]) * (box[3] - box[1]) for box in images) > math.prod(page.get_size()) / 2)


def _dots(page: Any) -> list[tuple[float, float]]:
    """Find the centres of small round or square shapes, as which browsers draw bullets."""
    boxes = ((box, box[2] - box[0], box[3] - box[1]) for box in _boxes(page, raw.FPDF_PAGEOBJ_PATH))
    dots = [
        (box[0] + wide / 2, -box[1] - tall / 2)
        for box, wide, tall in boxes
        if 2 < wide < 7 > tall > wide - 0.3 > tall - 0.6
    ]
    return dots if len(dots) < 100 else []  # more are the points of a plot


def _with_bullets(words: list[Word], dots: list[tuple[float, float]]) -> Iterator[Word]:
    for index, word in enumerate(words):
        if dots and not word.angle and (not index or abs(word.y - words[index - 1].y) > word.size):
            for x, y in dots:
                if 0 < word.left - x < 2 * word.size and 0 < word.y - y < 0.7 * word.size:
                    yield Word("•", x, x, word.y, word.size)
                    break
        yield word
