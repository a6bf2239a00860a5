"""Choose a document's title, author and year from its metadata and its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import regex

_JUNK_TITLE = re.compile(
    r"(?:microsoft (?:office )?\w+|word|powerpoint|outlook) - .*|(?:[a-z]:\\|/|file:|https?://|about:).*"
    r"|.*\.(?:docx?|dot[xm]?|odt|rtf|pdf|dvi|tex|ps|eps|txt|md|x?html?|indd|qx[dp]|pptx?|xlsx?|fm|wpd|pages|tmp|exe)"
    r"|[(\[<]?(?:untitled(?: document)?|no title|title|unknown|unspecified|anonymous|none|(?:word |new )?document"
    r"|dokument|unbenannt|sans titre|sin título|slide|layout|print|draft|powerpoint presentation)[ -]?\d*[)\]>]?"
    r"|[\W\d_]*|\S*_\S*",
    re.IGNORECASE,
)
_JUNK_AUTHOR = re.compile(
    r"[(\[<]?(?:admin(?:istrator)?|(?:microsoft office |windows )?user|owner|author|unknown(?: author)?|anonymous"
    r"|un-?named|unspecified|none|python-docx|apache poi)[)\]>]?|https?://.*|[\W\d_]*",
    re.IGNORECASE,
)
_YEAR = r"(?<!\d)(1[5-9]\d\d|20\d\d)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"(?:\d\d?(?:st|nd|rd|th)?,? )?"
_DATED = re.compile(
    rf"^\W*(?:(?:first )?published|dated?|year|issued)\b.{{0,30}}?{_YEAR}\b"
    rf"|(?:^|[,|·•—–(] ?){_DAY}{_MONTH},? {_DAY}{_YEAR}\)?$|(?:^|[,|·•(] ?){_YEAR}(?:-\d\d-\d\d)?\)?$"
    rf"|(?:©|\bcopyright\b)\D{{0,9}}(?:\d{{4}} ?[-–] ?)?{_YEAR}\b",
    re.IGNORECASE,
)
_NAME = r"\p{Lu}[\p{L}.'’-]*+(?: (?:(?:van|von|de[rnl]?|da|di|la) )*\p{Lu}[\p{L}.'’-]*+){1,3}"
_NAMES = rf"{_NAME}(?:(?:,? and |, |; | & ){_NAME})*+"
_BYLINE = regex.compile(rf"(?i:authors?): *(.+)|(?i:(?:written |prepared )?by):? ({_NAMES})")
_ONLY_NAMES = regex.compile(rf"({_NAMES})(?:$|(?:,| [|·•—–(]) ?.{{0,15}}\d{{4}})")
_RAISED = re.compile(r"[⁰¹²³⁴-⁹∗*†‡§]+(?:,[⁰¹²³⁴-⁹∗*†‡§]+)*")
_LONGEST = 300
_FIRST_LINES = 12


@dataclass(frozen=True)
class Document:
    """What a reader found in a file. Titles, authors and dates are candidates, the best first."""

    text: str
    titles: Sequence[str] = ()
    authors: Sequence[str] = ()
    dates: Sequence[str] = ()
    created: str = ""  # when the file was made, which counts only if it states no date
    url: str = ""
    page_starts: tuple[int, ...] = ()
    page_labels: tuple[str, ...] = ()


def details(document: Document) -> dict[str, Any]:
    """Give the fields of a `Source` that are known, other than its text and file."""
    lines = [line for line in document.text[:5000].splitlines() if line.strip()][:_FIRST_LINES]
    short = [_RAISED.sub("", line).strip("#_ ") for line in lines if len(line) < 120 and not line.startswith("|")]
    headings = [line.lstrip("# ") for line in lines[:3] if re.match("#{1,6} ", line)]
    title = _first([*document.titles, *headings[:1]], _JUNK_TITLE)
    bylines = [found[1] or found[2] for line in short if (found := _BYLINE.match(line))]
    if title in short[:-1] and title != _first(headings[1:], _JUNK_TITLE):
        below = short[short.index(title) + 1]
        bylines += [found[1]] if (found := _ONLY_NAMES.match(below)) and below not in headings else []
    printed = [found[found.lastindex or 0] for line in short if (found := _DATED.search(line))]
    years = (found[1] for date in (*document.dates, *printed, document.created) if (found := re.search(_YEAR, date)))
    fields = {
        "title": title,
        "url": document.url,
        "author": _first([*document.authors, *bylines], _JUNK_AUTHOR),
        "year": next(years, None),
        "page_starts": document.page_starts,
        "page_labels": document.page_labels,
    }
    return {name: value for name, value in fields.items() if value}


def _first(candidates: Sequence[str], junk: re.Pattern[str]) -> str:
    tidy = (" ".join(candidate.replace("\0", "").split()).strip(",;") for candidate in candidates)
    return next((one for one in tidy if len(one) <= _LONGEST and not junk.fullmatch(one)), "")
