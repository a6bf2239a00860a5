"""Read all that a saved web page shows. Nothing is fetched, and no script is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin

from selectolax.lexbor import LexborHTMLParser, LexborNode

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents import markdown
from citetrace.io.documents.details import Document
from citetrace.io.documents.markdown import WIDEST_TABLE, Run
from citetrace.io.documents.web_files import described, markup_of
from citetrace.io.records import Limits

_UNSHOWN = re.compile("head|title|script|style|template|iframe|noembed|noframes|datalist|rp|rt|desc|annotation(-xml)?")
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|caption|center|d[dlt]|details|dialog|div|fieldset|figcaption|figure|footer"
    "|form|h[1-6r]|header|hgroup|legend|li|main|menu|nav|[ou]l|option|p|pre|section|summary|table|t[dhr]|text(area)?"
)
_HIDING = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_RAISING = re.compile(r"vertical-align\s*:\s*super", re.IGNORECASE)
# The ids that Markdown's converters give to footnotes.
_NOTE = re.compile(r"(?:user-content-)?(?:fn|footnote|endnote)(?!.?ref)[-:]?[\w-]+")
# In preformatted text, the end of a long line that stops in mid-sentence.
_WRAPPED = re.compile(r"(?<=.{54}[^\s.:;|])\n(?=[ \t]{0,20}[^\W\d])")
_LAYS_OUT = "table, h1, h2, h3, pre"


def read(data: bytes, limits: Limits, warn: Warn, *, cites: bool) -> Document:
    """Read an HTML or MHTML file."""
    markup, saved_from = markup_of(data, warn)
    tree = LexborHTMLParser(markup)
    document = described(tree, saved_from)
    if tree.body is None:
        raise CitetraceError("it only holds frames; give the pages in them")
    controls = (node.attributes["aria-controls"] or "" for node in tree.css("[aria-controls]"))
    page = _Page(limits, cites, document.url, {name for names in controls for name in names.split()})
    if cites:
        notes = (node.id for node in tree.css("li[id]") if _NOTE.fullmatch(node.id or ""))
        page.notes = {f"#{name}": f"[^{number}]" for number, name in enumerate(notes, start=1)}
    text = markdown.joined(page.blocks(tree.body))
    if page.hidden > len(text) > 0:
        warn("most of its text is hidden, and is not read")
    return replace(document, text=text)


@dataclass(frozen=True, slots=True)
class _Style:
    """What an element passes on to the text within it."""

    raised: bool = False
    link: str = ""
    heading: int = 0
    depth: int = 0  # of lists
    keeps_lines: bool = False


@dataclass
class _Page:
    limits: Limits
    cites: bool
    url: str
    unfolding: set[str]  # ids of the parts that a click shows
    notes: dict[str, str] = field(default_factory=dict)  # a report's marks, by the address of their notes
    hidden: int = 0  # characters
    written: int = 0

    def blocks(self, root: LexborNode) -> Iterator[str]:
        """Yield the paragraphs, headings, items and tables within an element."""
        runs: list[Run] = []
        label = ""  # of a list's item, until its first text
        for event, style in self._events(root):
            if isinstance(event, Run):
                runs.append(event)
                continue
            if text := self._counted(markdown.inline(runs, cites=self.cites)):
                yield label + text if label or not style.heading else markdown.heading(text, style.heading)
                label = ""
            runs = []
            if isinstance(event, LexborNode):
                yield from (block for caption in event.css("caption") for block in self.blocks(caption))
                yield self._table(event)
            elif event is not None:
                label = event

    def _events(self, root: LexborNode) -> Iterator[tuple[Run | LexborNode | str | None, _Style]]:
        """Yield text, tables, items' labels, and None between blocks. A page may nest too deeply for recursion."""
        stack = [(root, _Style(), root.iter(include_text=True), 1)]
        while stack:
            parent, style, children, number = stack[-1]
            if (node := next(children, None)) is None:
                stack.pop()
                if not stack or _BLOCK.fullmatch(parent.tag or ""):
                    yield "" if parent.tag == "li" else None, style
            elif node.is_text_node:
                text = node.text_content or ""
                for index, line in enumerate(_WRAPPED.sub(" ", text).split("\n") if style.keeps_lines else [text]):
                    if index:
                        yield None, style
                    yield Run(line, style.raised, style.link), style
            elif node.tag == "br":
                yield Run(" ") if style.heading or _only_wraps(node) else None, style
            elif node.tag == "a" and (mark := self.notes.get(node.attributes.get("href") or "")):
                yield Run(mark), style
            elif node.is_element_node and self._is_shown(node):
                if node.tag == "table" and _holds_data(node):
                    yield node, style
                    continue
                if node.tag == "li" and (mark := self.notes.get(f"#{node.id}")):
                    yield f"{mark}: ", style
                elif node.tag == "li":
                    number = _number(node, "value", number)
                    stack[-1] = (parent, style, children, number + 1)
                    yield "  " * min(style.depth - 1, 9) + (f"{number}. " if parent.tag == "ol" else "- "), style
                elif _BLOCK.fullmatch(node.tag or ""):
                    yield None, style
                elif node.tag in ("button", "label", "select", "img"):
                    yield Run(" "), style
                stack.append((node, self._style(node, style), node.iter(include_text=True), _number(node, "start", 1)))

    def _is_shown(self, node: LexborNode) -> bool:
        if _UNSHOWN.fullmatch(node.tag or ""):
            return False
        given = node.attributes
        if self.cites and node.tag == "a" and node.text().strip().startswith("↩"):
            return False
        hides = given.get("hidden", "until-found") != "until-found" or _HIDING.search(given.get("style") or "")
        if not hides or given.get("role") == "tabpanel" or given.get("id") in self.unfolding:
            return True
        self.hidden += sum(len(paragraph.text()) for paragraph in node.css("p"))
        return False

    def _style(self, node: LexborNode, style: _Style) -> _Style:
        tag = node.tag or ""
        if tag == "a" and self.cites:
            return replace(style, link=self._address((node.attributes.get("href") or "").strip()))
        if tag == "sup" or _RAISING.search(node.attributes.get("style") or ""):
            return replace(style, raised=True)
        if re.fullmatch("h[1-6]", tag):
            return replace(style, heading=int(tag[1]))
        if tag in ("ol", "ul", "pre"):
            return replace(style, keeps_lines=True) if tag == "pre" else replace(style, depth=style.depth + 1)
        return style

    def _address(self, href: str) -> str:
        if not href or href.lower().startswith(("#", "javascript:", "data:")):
            return ""
        try:
            return urljoin(self.url, href)
        except ValueError:
            return href

    def _table(self, node: LexborNode) -> str:
        """Write a table, repeating a cell in each row and column that it spans."""
        rows: list[list[str]] = []
        above: dict[int, tuple[str, int]] = {}  # by column, a cell's text and the last row that it reaches
        headers = 0
        for row in node.css("tr"):
            if not (row.parent and self._is_shown(row.parent) and self._is_shown(row)):
                continue
            cells = [cell for cell in row.iter() if cell.tag in ("td", "th") and self._is_shown(cell)]
            texts = {column: self._counted(text) for column, (text, last) in above.items() if last >= len(rows)}
            column, is_banner = 0, len(cells) + len(texts) == 1
            for cell in cells:
                text = " ".join(re.sub(r"^ *- |^#+ ", "", block) for block in self.blocks(cell))
                spans = _number(cell, "colspan", 1) if not is_banner and column < WIDEST_TABLE else 1
                for _ in range(max(1, min(spans, WIDEST_TABLE))):
                    while column in texts:
                        column += 1
                    texts[column] = self._counted(text) if spans > 1 else text
                    if (tall := _number(cell, "rowspan", 1)) > 1 and column < WIDEST_TABLE:
                        above[column] = text, len(rows) + tall - 1
            named = row.parent.tag == "thead" or all(cell.tag == "th" or not cell.text().strip() for cell in cells)
            headers += named and headers == len(rows) and len(texts) > 1 and any(texts.values())
            rows.append([texts.get(index, "") for index in range(max(texts, default=-1) + 1)])
        return "\n".join(markdown.table(rows, headers))

    def _counted(self, text: str) -> str:
        self.written += max(len(text), 1)
        self.limits.require("characters", self.written)
        return text


def _holds_data(table: LexborNode) -> bool:
    """Tell a table of data from one that lays out a page."""
    if table.attributes.get("role") == "presentation" or any(part.css_first(_LAYS_OUT) for part in table.iter()):
        return False
    rows = [[cell for cell in row.iter() if cell.tag in ("td", "th")] for row in table.css("tr")]
    return len(rows) > 1 and max(map(len, rows)) > 1 and all(len(cell.css("p")) < 6 for row in rows for cell in row)


def _only_wraps(line_break: LexborNode) -> bool:
    """Tell a break in mid-sentence from one between the lines of an address or a list."""
    before, after = ((node and node.text_content) or "" for node in (line_break.prev, line_break.next))
    return after.lstrip()[:1].islower() and bool(before.strip()) and not re.match(r"\s*(https?:|www\.)", after)


def _number(node: LexborNode, name: str, default: int) -> int:
    found = re.match(r"\s*([0-9]{1,9})", node.attributes.get(name) or "")
    return int(found[1]) if found else default
