"""Read a Word document as it looks with its tracked changes accepted."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from xml.etree.ElementTree import Element

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents import markdown
from citetrace.io.documents.details import Document
from citetrace.io.documents.markdown import WIDEST_TABLE, Run
from citetrace.io.documents.word_package import Package, is_on, value, whole
from citetrace.io.documents.word_styles import Numbering, Styles
from citetrace.io.records import Limits

# A `Fallback` repeats a text box for older programs, and `rt` is a reading aid above a word.
_UNSHOWN = {"del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "sdtPr"}
_CHARACTERS = {"tab": " ", "ptab": " ", "noBreakHyphen": "-"}
_WINGDINGS = {"\uf0fb": "✗", "\uf0fc": "✓", "\uf0fd": "✗", "\uf0fe": "✓"}
_HYPERLINK = re.compile(r'\s*HYPERLINK\s+"?([^"\s\\][^"]*)')
_BREAK = Run("\n")


def read(data: bytes, limits: Limits, warn: Warn, *, cites: bool) -> Document:
    """Read a DOCX file: its body, then its headers and footers, then its notes."""
    package = Package(data, limits)
    outer = package.related("")
    main = outer.get("officeDocument", "word/document.xml")
    if not package.has(main) or main.startswith(("xl/", "ppt/")):
        raise CitetraceError("it is a zip file, but not a Word document")
    reader = _Reader(package, main, limits, cites)
    blocks = [*reader.body(), *reader.margins(), *reader.notes()]
    if reader.unread:
        warn(f"its {' and '.join(sorted(reader.unread))} are not read")
    stated = {one.tag: one.text or "" for one in package.elements(outer.get("core-properties", "docProps/core.xml"))}
    return Document(
        markdown.joined(blocks),
        titles=[stated.get("title", ""), *reader.styled.get("title", [])],
        authors=["; ".join(reader.styled.get("author", [])), stated.get("creator", "")],
        dates=reader.styled.get("date", []),
        created="" if stated.get("creator") == "python-docx" else stated.get("created", ""),  # its template's date
    )


@dataclass
class _Field:
    """A field's instruction, which is not shown, and then its result, which is."""

    instruction: str = ""
    shows: bool = False


class _Reader:
    def __init__(self, package: Package, main: str, limits: Limits, cites: bool) -> None:
        self._package, self._main, self._limits, self._cites = package, main, limits, cites
        self._parts = self._links = package.related(main)
        self._styles = Styles(package.elements(self._parts.get("styles", "")))
        self._numbering = Numbering(package.elements(self._parts.get("numbering", "")), self._styles)
        self._notes: dict[tuple[str, str], int] = {}  # numbers, by kind and id
        self._margins: list[str] = []
        self._fields: list[_Field] = []
        self._written = 0
        self.styled: dict[str, list[str]] = {}  # paragraphs in the styles Title, Author and Date
        self.unread: set[str] = set()

    def body(self) -> Iterator[str]:
        return self._blocks(self._package.elements(self._main, depth=2))

    def margins(self) -> list[str]:
        """Give each paragraph of the headers and footers once."""
        blocks: list[str] = []
        for name in dict.fromkeys(self._margins):
            blocks += self._blocks(self._package.elements(f"{self._main.rpartition('/')[0]}/{name}".lstrip("/")))
        return [one for one in dict.fromkeys(blocks) if markdown.keeps_head(one, cites=self._cites)]

    def notes(self) -> list[str]:
        """Give the footnotes and endnotes that the text refers to, numbered together."""
        texts = {}
        for kind in ("footnote", "endnote"):
            part = self._parts.get(f"{kind}s", "")
            self._links = self._package.related(part)
            for note in self._package.elements(part):
                if number := self._notes.get((kind, note.get("id", ""))):
                    texts[number] = " ".join(" ".join(self._blocks(note)).split())
        return [f"[^{number}]: {text}" for number, text in sorted(texts.items())]

    def _blocks(self, elements: Iterable[Element]) -> Iterator[str]:
        runs: list[Run] = []
        boxes: list[Element] = []
        for element in _within(elements, "p", "tbl", "altChunk", "sectPr"):
            references = element.iterfind("*" if element.tag == "sectPr" else "pPr/sectPr/*")
            self._margins += [self._parts.get(one.get("id", ""), "") for one in references if "Reference" in one.tag]
            if element.tag == "altChunk":
                self.unread.add("embedded documents")
            elif element.tag == "tbl":
                yield from self._table(element)
            elif element.tag == "p":
                runs += self._runs(element, Run(""), boxes)
                # Deleting a paragraph's mark joins it to the next.
                if element.find("pPr/rPr/del") is None and element.find("pPr/rPr/moveFrom") is None:
                    yield from self._paragraph(element, runs)
                    yield from (block for box in boxes for block in self._blocks(box))
                    runs, boxes = [], []
        yield from self._paragraph(Element("p"), runs)

    def _paragraph(self, paragraph: Element, runs: list[Run]) -> Iterator[str]:
        label, level = self._numbering.label(paragraph), self._styles.heading_level(paragraph)
        lines: list[str] = []
        for _, alike in groupby(runs, lambda run: run is _BREAK):
            if line := self._counted(markdown.inline(alike, cites=self._cites)):
                wraps = lines and (level or label or line[0].islower())
                lines.append(f"{lines.pop()} {line}" if wraps else line)
        if (style := self._styles.name(paragraph)) in ("title", "author", "date"):
            self.styled.setdefault(style, []).extend(lines)
        yield from (markdown.heading(label.lstrip() + line, level) if level else label + line for line in lines)

    def _runs(self, parent: Element, style: Run, boxes: list[Element]) -> Iterator[Run]:
        """Yield the text within an element, and put its text boxes in `boxes`."""
        for element in parent:
            tag, field = element.tag, self._fields[-1] if self._fields else None
            if tag == "fldChar":
                self._step_field(element.get("fldCharType"))
            elif tag == "instrText" and field:
                field.instruction = (field.instruction + (element.text or ""))[:4000]
            elif tag == "txbxContent":
                boxes.append(element)
            elif tag in ("chart", "relIds"):
                self.unread.add("charts")
            elif tag in ("footnoteReference", "endnoteReference"):
                key = tag.removesuffix("Reference"), element.get("id", "")
                yield Run(f"[^{self._notes.setdefault(key, len(self._notes) + 1)}]")
            elif tag in ("br", "cr"):
                yield _BREAK
            elif tag in ("t", "sym", *_CHARACTERS):
                if not field or field.shows:
                    link = style.link or _address(field.instruction if field else "")
                    yield Run(_text(element), style.raised, link)
            elif tag not in _UNSHOWN and not (tag == "r" and is_on(self._styles.setting(element, "rPr/vanish"))):
                yield from self._runs(element, self._style(element, style), boxes)
                if tag == "num":  # of an equation's fraction
                    yield Run("/")

    def _style(self, element: Element, style: Run) -> Run:
        if element.tag == "hyperlink":
            address, anchor = self._links.get(element.get("id", ""), ""), element.get("anchor")
            return style._replace(link=f"{address}#{anchor}" if address and anchor else address)
        if element.tag == "fldSimple":
            return style._replace(link=_address(element.get("instr", "")) or style.link)
        raised = element.tag == "r" and self._styles.setting(element, "rPr/vertAlign") == "superscript"
        return style._replace(raised=True) if raised or element.tag == "sup" else style

    def _step_field(self, step: str | None) -> None:
        if step == "begin":
            self._fields.append(_Field())
        elif self._fields and step == "separate":
            self._fields[-1].shows = True
        elif self._fields:
            self._fields.pop()

    def _table(self, table: Element) -> Iterator[str]:
        """Write a table, repeating a merged cell in each of its rows and columns."""
        rows = [row for row in _within(table, "tr") if row.find("trPr/del") is None]
        cells = [list(_within(row, "tc")) for row in rows]
        if len(rows) < 2 or max(map(len, cells)) < 2 or table.find(".//tc/tbl") is not None:
            yield from (block for row in cells for cell in row for block in self._blocks(cell))  # it only lays out
            return
        texts: list[list[str]] = []
        for row, own in zip(rows, cells, strict=True):
            line = [""] * min(whole(value(row, "trPr/gridBefore"), 0), WIDEST_TABLE)
            for cell in own:
                text = " ".join(" ".join(re.sub(r"^ *- |^#+ ", "", block) for block in self._blocks(cell)).split())
                if texts and value(cell, "tcPr/vMerge") in ("on", "continue"):
                    text = text or self._counted("".join(texts[-1][len(line) : len(line) + 1]))
                spans = min(whole(value(cell, "tcPr/gridSpan"), 1), WIDEST_TABLE - len(line)) if len(own) > 1 else 1
                line += [text, *(self._counted(text) for _ in range(spans - 1))]
            texts.append(line)
        headers = next((at for at, row in enumerate(rows) if not is_on(value(row, "trPr/tblHeader"))), 1)
        bold = [all(is_on(value(run, "rPr/b")) for run in row.iterfind(".//r[t]")) for row in rows[:2]]
        yield "\n".join(markdown.table(texts, headers or int(bold == [True, False])))

    def _counted(self, text: str) -> str:
        self._written += max(len(text), 1)
        self._limits.require("characters", self._written)
        return text


def _within(elements: Iterable[Element], *tags: str) -> Iterator[Element]:
    """Find the outermost elements with these tags, which content controls and tracked changes may wrap."""
    for element in elements:
        if element.tag in tags:
            yield element
        elif element.tag not in _UNSHOWN:
            yield from _within(element, *tags)


def _text(element: Element) -> str:
    if element.tag == "sym":
        code = re.fullmatch("(?i)[0f]0([0-9a-f]{2})", element.get("char", ""))
        marks = _WINGDINGS if element.get("font") == "Wingdings" else {}
        sign = chr(0xF000 + int(code[1], 16)) if code else " "
        return sign if element.get("font") == "Symbol" else marks.get(sign, " ")
    return _CHARACTERS.get(element.tag) or element.text or ""


def _address(instruction: str) -> str:
    return found[1].strip() if (found := _HYPERLINK.match(instruction)) else ""
