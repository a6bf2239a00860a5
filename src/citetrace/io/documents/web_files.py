"""Decode a saved web page, and find its address, title, author and date."""

import email
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.documents.details import Document

_ARCHIVE = re.compile(rb"(?is)[\w-]+: .{0,4000}?content-type: *multipart/related")
_CHARSET = re.compile(rb"""(?i)<(?:meta|\?xml)[^<>]{0,200}?(?:charset|encoding) ?= ?["']?([\w-]{1,30})""")
# As Chrome and SingleFile note it.
_SAVED_FROM = re.compile(r"(?:saved from url=\(\d+\)|saved with SingleFile\s+url: )(https?://\S+)")
# Browsers read these labels as the larger sets that pages really use.
_WIDER = {"iso-8859-1": "cp1252", "latin1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932"}
_TAG = re.compile(r"(?is)<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][\w:-]*+)(?:\s[^<>]*+)?(?<!/)>")
_NEEDS_NO_END = re.compile("a|area|base|[bh]r|col|d[dt]|embed|img|input|li|link|meta|option|p|param|source|t[dhr]|wbr")
# The parser's time grows with the square of the depth.
_DEEPEST = 10_000


def markup_of(data: bytes, warn: Warn) -> tuple[str, str]:
    """Give a page's HTML, and the address that the browser noted when saving it."""
    address, charset = "", None
    if _ARCHIVE.match(data):
        parts = (part for part in email.message_from_bytes(data).walk() if part.get_content_type() == "text/html")
        if (page := next(parts, None)) is None or not isinstance(content := page.get_payload(decode=True), bytes):
            raise CitetraceError("this web archive holds no page")
        data, address, charset = content, str(page.get("Content-Location", "")), page.get_content_charset()
    markup = _decoded(data, charset, warn)
    if "\0" in markup[:1000]:
        raise CitetraceError("not a web page")
    _require_shallow(markup)
    return markup, found[1] if (found := _SAVED_FROM.search(markup, 0, 2000)) else address


def _require_shallow(markup: str) -> None:
    unclosed: Counter[str] = Counter()
    depth = 0
    for tag in _TAG.finditer(markup):
        if (name := (tag[3] or "").lower()) and not _NEEDS_NO_END.fullmatch(name):
            step = -min(unclosed[name], 1) if tag[2] else 1
            unclosed[name] += step
            if (depth := depth + step) > _DEEPEST:
                raise CitetraceError(f"its elements are nested more than {_DEEPEST:,} deep")


def _decoded(data: bytes, charset: str | None, warn: Warn) -> str:
    """Try Unicode first, because an editor that saves a page leaves its declaration as it was."""
    with suppress(UnicodeError):
        return data.decode(json.detect_encoding(data))
    declared = (charset or (found[1].decode() if (found := _CHARSET.search(data)) else "utf-8")).lower()
    if not declared.startswith(("utf", "us-ascii")):
        with suppress(LookupError, ValueError):
            return data.decode(_WIDER.get(declared, declared), "replace")
    if re.search("[^\0-\x7f\ufffd]", mostly := data.decode(json.detect_encoding(data), "replace")):
        warn("some of its bytes are not valid text")
        return mostly
    warn("it is not UTF-8, so it is read as Windows-1252")
    return data.decode("cp1252", "replace")


def described(tree: LexborHTMLParser, saved_from: str) -> Document:
    """Collect what a page's tags say of it, into a document without text."""
    metas: dict[str, list[str]] = {}
    for given in (node.attributes for node in tree.css("meta[content]")):
        name = (given.get("name") or given.get("property") or given.get("itemprop") or "").lower()
        metas.setdefault(name.replace("dcterms.", "dc."), []).append(given["content"] or "")
    article = _article(tree)

    def meta(*names: str) -> list[str]:
        return [value for name in names for value in metas.get(name, [])]

    def first(selector: str, attribute: str = "") -> list[str]:
        node = tree.css_first(selector)
        return [] if node is None else [node.attributes.get(attribute) or "" if attribute else node.text()]

    addresses = [*first("link[rel~=canonical i]", "href"), *meta("og:url"), saved_from]
    titles = [*meta("citation_title", "dc.title", "og:title"), *first("title:not(svg *)")]
    # A title often has the site's name beside the page's heading.
    headings = [words for node in tree.css("h1")[:5] if (words := " ".join(node.text().split()))]
    own = [one for one in headings for title in titles[:1] if re.match(rf"\s*{re.escape(one[:300])} [-|–—·] ", title)]
    authors = ["; ".join(meta(name)) for name in ("citation_author", "dc.creator", "author", "article:author")]
    dates = meta("citation_publication_date", "citation_date", "article:published_time", "datepublished")
    dates += [_names(article.get("datePublished")), *meta("dc.issued", "dc.date", "date")]
    return Document(
        "",
        titles=[*own, *titles, *headings],
        authors=[*authors, _names(article.get("author")), *first("a[rel~=author]")],
        dates=dates,
        created="".join(first("time[datetime]", "datetime")),
        url=next((url.strip() for url in addresses if re.match(r"\s*https?://", url)), ""),
    )


def _article(tree: LexborHTMLParser) -> dict[str, Any]:
    """Find the schema.org description of the page's article."""
    for script in tree.css('script[type="application/ld+json"]'):
        with suppress(ValueError, RecursionError):
            data = json.loads(script.text())
            entries = data.get("@graph", [data]) if isinstance(data, dict) else data
            for entry in entries if isinstance(entries, list) else []:
                if isinstance(entry, dict) and ("datePublished" in entry or "author" in entry):
                    return entry
    return {}


def _names(value: Any) -> str:
    names = (one.get("name") if isinstance(one, dict) else one for one in (value if type(value) is list else [value]))
    return "; ".join(name for name in names if isinstance(name, str)).encode(errors="replace").decode()
