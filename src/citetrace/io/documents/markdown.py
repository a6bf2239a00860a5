"""Write text, lists and tables as Markdown, in the same way for every kind of document."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple
from urllib.parse import quote

_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
_UNSEEN = "\xad\u200b\u2060\ufe0e\ufeff\ufffe\uffff" + "".join(
    chr(code) for code in range(32) if not chr(code).isspace()
)
# Word keeps the Symbol font's signs under private codes. These are the ones that change what a figure means.
_SYMBOLS = {chr(0xF000 + ord(code)): sign for code, sign in zip("-+<=>£°±³´¹»mabgD", "−+<=>≤°±≥×≠≈μαβγΔ", strict=True)}
_AS_TYPED = str.maketrans(_LIGATURES | _SYMBOLS | dict.fromkeys(_UNSEEN, "") | dict.fromkeys("\u2010\u2011", "-"))
_SUPERSCRIPT = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
_NUMBERS = re.compile(r"[-−+]?[0-9][0-9, –-]*")
_WEB_ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?", re.IGNORECASE)
_FIGURE = re.compile(r"(?!(?:19|20)\d\d$)[-−+(]?[$€£¥]? ?\d[\d.,]*(?: ?[%€)]| [a-z]{1,7})?")
_ITEM = re.compile(r" *(?:-|\d+[.)]) ")
# No table of text is wider, and a cell may claim to span any number of columns.
WIDEST_TABLE = 200
_MOST_HEADERS = 4


class Run(NamedTuple):
    """Text in one style."""

    text: str
    raised: bool = False
    link: str = ""


def as_typed(text: str) -> str:
    """Spell out ligatures, and drop soft hyphens and other unseen characters."""
    return text.translate(_AS_TYPED)


def inline(runs: Iterable[Run], *, cites: bool) -> str:
    """Write runs on one line. A report, which `cites`, keeps its links, and has its raised numbers in <sup>."""
    parts = []
    for link, linked in groupby(runs, lambda run: run.link if cites else ""):
        text = ""
        for raised, alike in groupby(linked, lambda run: run.raised):
            words = as_typed("".join(run.text for run in alike))
            if raised and not link and _NUMBERS.fullmatch(number := words.strip()):
                # Left plain, a note's number would become a digit of the figure before it.
                tagged = cites and number[0].isdigit()
                words = words.replace(number, f"<sup>{number}</sup>" if tagged else number.translate(_SUPERSCRIPT))
            text += words
        parts.append(text.replace(text.strip(), _link(text.strip(), link)) if link and text.strip() else text)
    return " ".join("".join(parts).split())


def _link(words: str, address: str) -> str:
    address = quote(as_typed(address).strip(), safe="%/:?#@!$&'*+,;=~", errors="replace")
    if _WEB_ADDRESS.sub("", "".join(words.split())).rstrip("/") == _WEB_ADDRESS.sub("", address).rstrip("/"):
        return address
    return f"[{words}]({address})"


def heading(text: str, level: int) -> str:
    """Write a heading."""
    return f"{'#' * max(1, min(level, 6))} {text}"


def keeps_head(text: str, *, cites: bool) -> bool:
    """Tell whether a running head is worth keeping: in a source if it has words, in a report if it may be a claim."""
    if cites:
        return text.endswith((".", "]", "。"))
    return not re.fullmatch(r"(?i)(?:page|of|[ap]m|[\W\d])*+", text)


def table(rows: Sequence[Sequence[str]], headers: int) -> list[str]:
    """Write a table's lines. Where no rows are marked as `headers`, the first is one if it looks like it."""
    rows = [row for row in rows if any(row)]
    if not rows:
        return []
    # Some tables mark every row as a header.
    headers = headers if 0 < headers < min(len(rows), _MOST_HEADERS + 1) else int(_has_header(rows))
    names = [" ".join(dict.fromkeys(filter(None, column))) for column in zip_longest(*rows[:headers], fillvalue="")]
    width = max(map(len, rows))
    lines = [[*names, *[""] * (width - len(names))], ["---"] * width, *rows[headers:]]
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines]


def _has_header(rows: Sequence[Sequence[str]]) -> bool:
    """A header is read only as the names of columns, so a row of data must not be taken for one."""
    first, below = rows[0], rows[1:]
    if not below or any(_FIGURE.fullmatch(cell) or cell.endswith((":", ".")) for cell in first if len(cell) > 4):
        return False
    if len(first) > 2:
        return not any(map(_FIGURE.fullmatch, first))
    return not re.search(r"\d", first[-1]) and all(re.search(r"\d", row[-1]) for row in below)


def separator(before: str, after: str) -> str:
    """Give the line breaks between two blocks: one between the items of a list, and else two."""
    return "\n" if _ITEM.match(before) and _ITEM.match(after) else "\n\n"


def joined(blocks: Iterable[str]) -> str:
    """Join paragraphs, headings, items and tables."""
    parts: list[str] = []
    for block in filter(None, blocks):
        parts += [separator(parts[-1], block), block] if parts else [block]
    return "".join(parts)
