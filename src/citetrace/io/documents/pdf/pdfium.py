"""Take pages, links, form fields and metadata from a PDF."""

import ctypes
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
import regex
from pypdfium2 import raw

from citetrace.errors import CitetraceError
from citetrace.io.documents.pdf.letters import Box, Letters, Links, usual_angle
from citetrace.io.documents.pdf.lines import Line, Word, lines_of
from citetrace.io.records import Limits

# PDFium is not thread-safe, even on separate documents, so each is opened, read and closed under this lock.
_LOCK = threading.Lock()
_RIGHT_TO_LEFT = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_FEW_LETTERS = 50
_MOST_ANNOTATIONS = 1000

SCANNED, DAMAGED = "scanned", "damaged"
GARBLED, NO_FONT = "in a font that does not name its letters", "in a font that is neither embedded nor installed"


@dataclass
class Page:
    """A page's lines in the order in which it draws them."""

    lines: list[Line] = field(default_factory=list)
    label: str = ""
    fault: str = ""  # why it gave no text, or hardly any


def read_pages(data: bytes, limits: Limits, *, links: bool) -> tuple[list[Page], dict[str, str]]:
    """Read every page, and the title, author and date of the file."""
    with _LOCK, closing(_open(data)) as pdf:
        limits.require("pages", len(pdf))
        _require_few_characters(pdf, limits)
        pages = []
        for index in range(len(pdf)):
            try:
                with closing(pdf[index]) as drawn, closing(_upright_text(drawn)) as text:
                    page = _page(
                        drawn, Letters(text.raw, text.count_chars()), list(_links(pdf, drawn)) if links else []
                    )
            except pypdfium2.PdfiumError:
                page = Page(fault=DAMAGED)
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


def _require_few_characters(pdf: Any, limits: Limits) -> None:
    """Count first, since that is many times faster than reading."""
    characters = 0
    for index in range(len(pdf)):
        with suppress(pypdfium2.PdfiumError), closing(pdf[index]) as page, closing(page.get_textpage()) as text:
            limits.require("characters", characters := characters + text.count_chars())


def _string(function: Any, *arguments: Any) -> str:
    buffer = ctypes.create_string_buffer(function(*arguments, None, 0))
    function(*arguments, ctypes.cast(buffer, function.argtypes[-2]), len(buffer))
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")


def _upright_text(page: Any) -> Any:
    """Load a page's text. PDFium sorts it as the page is shown, so a page that is shown sideways is turned first."""
    text = page.get_textpage()
    angle = usual_angle(text.raw, text.count_chars())
    if angle % 90 or angle == 90 * raw.FPDFPage_GetRotation(page):
        return text
    text.close()
    page.set_rotation(angle)
    return page.get_textpage()


def _page(page: Any, letters: Letters, links: Links) -> Page:
    if letters.are_garbled():
        return Page(fault=GARBLED)
    words = list(_with_bullets(letters.words(links), _dots(page)))
    for box, text in _typed_in(page):
        _insert(words, box, text)
    if len(_RIGHT_TO_LEFT.findall(letters.text)) > len(letters.text) / 3:
        for word in words:
            word.left, word.right = -word.right, -word.left
    if _lacks_a_font(page, len(letters.text)):
        return Page(lines_of(words), fault=NO_FONT)
    scanned = sum(len(word.text) for word in words) < _FEW_LETTERS and _is_picture(page, has_text=bool(words))
    return Page(lines_of(words), fault=SCANNED * scanned)


def _links(pdf: Any, page: Any) -> Iterator[tuple[Box, str]]:
    position, link, box = ctypes.c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    while position.value < _MOST_ANNOTATIONS and raw.FPDFLink_Enumerate(page, position, link):
        if (action := raw.FPDFLink_GetAction(link)) and raw.FPDFLink_GetAnnotRect(link, box):
            address = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(pdf, action, None, 0) + 1)
            raw.FPDFAction_GetURIPath(pdf, action, address, len(address))
            if address.value:
                (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
                yield (left, bottom, right, top), address.value.decode(errors="replace")


def _typed_in(page: Any) -> Iterator[tuple[Box, str]]:
    """Yield what was typed into a form or onto the page, and a tick for each box that is ticked."""
    for index in range(min(raw.FPDFPage_GetAnnotCount(page), _MOST_ANNOTATIONS)):
        annotation, box = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        key = {raw.FPDF_ANNOT_WIDGET: b"V", raw.FPDF_ANNOT_FREETEXT: b"Contents"}.get(
            raw.FPDFAnnot_GetSubtype(annotation)
        )
        text = ""
        if key and not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
            raw.FPDFAnnot_GetRect(annotation, box)
            state = _string(raw.FPDFAnnot_GetStringValue, annotation, b"AS")
            text = "✓" * (state != "Off") if state else _string(raw.FPDFAnnot_GetStringValue, annotation, key)
        raw.FPDFPage_CloseAnnot(annotation)
        if text.strip() and text != "Off" and math.isfinite(box.left + box.bottom + box.right + box.top):
            yield (box.left, box.bottom, box.right, box.top), " ".join(text.split())


def _insert(words: list[Word], box: Box, text: str) -> None:
    """Put a field's text after its label on the left, or else before the nearest word."""
    left, bottom, right, top = box
    level = [at for at, word in enumerate(words) if bottom - 2 <= -word.y <= top]
    at = min(level or range(len(words)), key=lambda at: abs(words[at].right - left) + abs(words[at].y + top), default=0)
    y, size = (words[at].y, words[at].size) if level else (-bottom, 10.0)
    words.insert(at + bool(words and words[at].left < left), Word(text, left, right, y, size))


def _boxes(page: Any, *kinds: int) -> Iterator[Box]:
    edges = [ctypes.c_float() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(page)):
        drawn = raw.FPDFPage_GetObject(page, index)
        if raw.FPDFPageObj_GetType(drawn) in kinds and raw.FPDFPageObj_GetBounds(drawn, *edges):
            yield edges[0].value, edges[1].value, edges[2].value, edges[3].value


def _lacks_a_font(page: Any, letters: int) -> bool:
    """Tell whether PDFium left out much of a page. It drops each lone letter for which it has no shape."""
    uses: Counter[bytes] = Counter()
    dropped: Counter[bytes] = Counter()
    left, right, other = ctypes.c_float(), ctypes.c_float(), ctypes.c_float()
    for index in range(raw.FPDFPage_CountObjects(page)):
        drawn = raw.FPDFPage_GetObject(page, index)
        if (font := raw.FPDFTextObj_GetFont(drawn)) and not raw.FPDFFont_GetIsEmbedded(font):
            raw.FPDFPageObj_GetBounds(drawn, left, other, right, other)
            dropped[bytes(font)] += right.value - left.value < 0.01
            uses[bytes(font)] += 1
    # Spaces have no shape either, but do not make up nearly all of a font's use.
    lost = sum(count for font, count in dropped.items() if count > 0.85 * uses[font])
    return lost > max(_FEW_LETTERS, letters / 2)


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
