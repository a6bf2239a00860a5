"""Find an answer's reference lists, and the sources that their entries name."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile, zip_longest

import regex

from citetrace.io.records import Limits
from citetrace.text.assertions import states_something
from citetrace.text.blocks import Aside
from citetrace.text.markup import BULLET
from citetrace.text.names import DOCUMENT_SUFFIX, URL, YEAR, Entry, Names
from citetrace.text.sentences import LINE
from citetrace.text.styles import REFERENCES_LABEL

_ON_ONE_LINE = re.compile(rf"{REFERENCES_LABEL.pattern}(?:(?<=[:*_] )|(?=\[))", re.IGNORECASE)
_BRACKETED = re.compile(r"\[\^?([^\[\]\s]{1,40})\](?!\()")
_LABELLED = re.compile(
    r"[-*• \t]*+(?:\[\^?(?P<label>[^\]]{1,200})\](?!\()|(?:source|passage|document) (?P<named>\d+):)(?=\W{0,9}\w)"
    r"|[ \t]*+(?P<number>\d{1,3})[.)][ \t]+",
    re.IGNORECASE,
)
_UNHEADED = re.compile(r"[-*• \t]*+\[\^?\d+\](?::|[^(].*(?:https?://|www\.|\.pdf\b))|\[\^[^\]]+\]:")
_FOOTNOTE = re.compile(r"\[\^[^\]]+\]:")
_CITES = re.compile(r"\[(?:sources?:? ?)?\d[\d, –-]{0,20}\]", re.IGNORECASE)
_BYLINE = regex.compile(r"\p{Lu}[\p{L}'’-]+,? \p{Lu}{1,2}[.,]|\bet al\b|\((?:19|20)\d\d[a-z]?\)|[\"“][^\"”]{9,}[\"”]")
_SAYS = re.compile(r"[ :]*[a-z]+ [a-z]")
_FILE = re.compile(rf"\w{DOCUMENT_SUFFIX}\b", re.IGNORECASE)
_PAGE = re.compile(r"(?:\b(?:p\.|page) ?|#page=)([0-9]{1,6})\b(?! ?[-–])", re.IGNORECASE)
_NAMES_AN_ID = re.compile(r"\b(?:source|passage|document) \d", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Reference:
    """An entry of a reference list, where it stands."""

    start: int
    end: int
    entry: Entry
    is_marker: bool  # whether its label is written as a citation is, unlike the number of a list's item


def find_references(
    answer: str, ids: Collection[str], names: Names, limits: Limits
) -> tuple[list[Aside], list[Reference]]:
    """Find the lines that only list sources: under a heading, after "Sources:", or as footnotes or closing URLs."""
    lines = [line for line in LINE.finditer(answer) if not line[0].isspace()]
    asides: dict[int, Aside] = {}
    found: list[Reference] = []

    def add(line: re.Match[str], references: list[Reference]) -> None:
        if line.start() not in asides:
            asides[line.start()] = Aside(*line.span(), "references")
            found.extend(references)
            limits.require("citations", len(found))

    listing = False
    for line, following in zip_longest(lines, lines[1:]):
        if listing and found and line[0].startswith(("  ", "\t")) and not _LABELLED.match(line[0]):
            last = found.pop()  # the entry goes on
            add(line, [_reference(answer, last.start, line.end(), names)])
        elif (listing or _FOOTNOTE.match(line[0])) and (reference := _entry(line, names, headed=listing)):
            add(line, [reference])
        elif listing := bool(REFERENCES_LABEL.fullmatch(line[0]) and following and _entry(following, names)):
            add(line, [])
        elif references := list(_on_one_line(line, names)):
            add(line, references)
    closing = takewhile(lambda line: _UNHEADED.match(line[0]), reversed(lines[1:]))
    for line, reference in takewhile(lambda one: one[1], ((one, _entry(one, names, headed=False)) for one in closing)):
        add(line, [reference] if reference else [])
    # Files are numbered only by their order, so where the list names some, an entry that names none is none of them.
    names_files = names.has_files and any(one.entry.sources for one in found)
    for index, one in enumerate(found):
        found[index] = replace(one, entry=replace(one.entry, invented=_is_invented(one, ids, names, names_files)))
    return [asides[start] for start in sorted(asides)], sorted(found, key=lambda one: one.start)


def _reference(answer: str, start: int, end: int, names: Names) -> Reference:
    labelled = _LABELLED.match(answer, start, end)
    opening = labelled or BULLET.match(answer, start, end)
    text = answer[opening.end() if opening else start : end].strip(": \t")[:2000]
    label = labelled and (labelled["label"] or labelled["named"] or labelled["number"])
    sources, page = names.in_entry(text) or names.at(label or ""), _PAGE.search(text)
    entry = Entry(label, text, tuple(sources), int(page[1]) if page else None)
    return Reference(start, end, entry, bool(labelled and not labelled["number"]))


def _entry(line: re.Match[str], names: Names, *, headed: bool = True) -> Reference | None:
    """Read a line as an entry. One that cites something, or states something but is no title, is a claim."""
    reference = _reference(line.string, *line.span(), names)
    text, sources = reference.entry.text, reference.entry.sources
    if _CITES.search(text) or not any(map(str.isalnum, text)):
        return None
    if headed and _BYLINE.search(text) and YEAR.search(text):
        return reference
    for title in {source.title for source in sources}:
        text = re.sub(re.escape(title), "", text, flags=re.IGNORECASE)
    is_item = reference.entry.label or BULLET.match(line[0]) or line[0].startswith((">", "  "))
    is_entry = is_item or sources or URL.search(text) or _FILE.search(text) or YEAR.search(text)
    return reference if is_entry and not states_something(text) else None


def _on_one_line(line: re.Match[str], names: Names) -> Iterator[Reference]:
    """Read "Sources: [1] Mayo Clinic, [2] WHO", but neither "Sources: [1]" nor "Source: [2] says that"."""
    if not (label := _ON_ONE_LINE.match(line.string, *line.span())) or not set(label[0]) & set(":s"):
        return
    answer, rest = line.string, line.string[label.end() : line.end()]
    starts = [found.start() for found in _BRACKETED.finditer(answer, label.end(), line.end())] or [label.end()]
    references = [_reference(answer, *span, names) for span in pairwise([*starts, line.end()])]
    texts = [one.entry.text for one in references]
    is_named = rest.startswith("[") or (":" in label[0] and not _BRACKETED.search(rest))
    has_words = all(re.search(r"[^\W\d]{2}", _BRACKETED.sub("", text).replace("and", "")) for text in texts)
    if is_named and has_words and not any(_SAYS.match(text) or states_something(text) for text in texts):
        yield from references if rest.startswith("[") or not _NAMES_AN_ID.search(rest) else ()


def _is_invented(reference: Reference, ids: Collection[str], names: Names, names_files: bool) -> bool:
    """Say whether an entry is shown to be no source. Of a source without names, only the id can tell."""
    entry = reference.entry
    if entry.sources or _NAMES_AN_ID.search(entry.text):
        return False
    if names_files or (names.has_urls and URL.search(entry.text)) or (names.has_files and _FILE.search(entry.text)):
        return True
    is_numbered = entry.label and entry.label.isdecimal() and (reference.is_marker or "1" in ids)
    return bool(is_numbered and entry.label not in ids)
