"""Find an answer's reference lists, and the sources that their entries name."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

import regex

from citetrace.io.records import Limits
from citetrace.text.assertions import states_something
from citetrace.text.blocks import Aside
from citetrace.text.ids import PAGE, read_pages
from citetrace.text.markup import BULLET, TABLE_RULE
from citetrace.text.names import DOCUMENT_SUFFIX, URL, YEAR, Entry, Names
from citetrace.text.sentences import LINE, has_words
from citetrace.text.styles import PLAIN_DIGITS, REFERENCES_LABEL, SUPERSCRIPTS

_ON_ONE_LINE = re.compile(rf"{REFERENCES_LABEL.pattern}(?:(?<=[:*_] )|(?=\[))", re.IGNORECASE)
_BRACKETED = re.compile(r"\[\^?([^\[\]\s]{1,40})\](?!\()")
_BETWEEN_ENTRIES = regex.compile(rf"(?i)(?<=\)|{DOCUMENT_SUFFIX}|://\S+)(?:[,;]| and) (?!pp?\.|page)|; ")
_LABELLED = re.compile(
    r"[-*• \t]*+(?:\\?\[\^?(?P<label>[^\]\\]{1,200})\\?\](?!\()|(?:source|passage|document) (?P<named>\d+):"
    rf"|(?:<sup>(?=\d))?(?P<raised>[{SUPERSCRIPTS}]{{1,3}}|(?<=>)\d+)(?:</sup>)?)(?=\W{{0,9}}\w)"
    r"|[ \t]*+(?:\| *\[?)?(?P<number>\d{1,3})(?:[.)][ \t]+|\]? *\|)",
    re.IGNORECASE,
)
# A footnote, a link's definition, or a list's item that is only a link, is an entry wherever it stands.
_ANYWHERE = re.compile(rf"\[\^[^\]]+\]:|\[[^\]]+\]: *<?(?:https?://|www\.)|{BULLET.pattern}\[[^\]]+\]\(\S+\)\W*\Z")
_CLOSES = re.compile(r"[-*• \t]*+\[\^?\d+\][^(]")
_CITES = re.compile(r"\[(?:sources?:? ?)?\d[\d, –-]{0,20}\]", re.IGNORECASE)
_BYLINE = regex.compile(
    r"\p{Lu}[\p{L}'’-]+,? \p{Lu}{1,2}[.,]|\A\p{Lu}\p{Ll}+, \p{Lu}\p{Ll}+[,.]|\bet al\b|\((?:19|20)\d\d[a-z]?\)"
    r"|\. (?:19|20)\d\d[a-z]?\. |[\"“][^\"”]{9,}[\"”]"
)
_ANNOTATION = re.compile(r"(?: [-–—]|:) .*")
_SAYS = re.compile(r"[ :]*[a-z]+ [a-z]")
_FILE = re.compile(rf"\w{DOCUMENT_SUFFIX}\b", re.IGNORECASE)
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
    """Find the lines that only list sources: under a heading, after "Sources:", as footnotes, or at the end."""
    lines = [line for line in LINE.finditer(answer) if has_words(line[0])]
    listed: dict[re.Match[str], list[Reference]] = {}
    heading, latest, count = None, [], 0
    for line in lines:
        found = _entry(line, names, headed=heading is not None) if heading or _ANYWHERE.match(line[0]) else None
        if heading and latest and line[0].startswith(("  ", "\t")) and not _LABELLED.match(line[0]):
            latest[-1], listed[line] = _reference(answer, latest[-1].start, line.end(), names), []  # the entry goes on
        elif heading and (above_rule := LINE.search(answer, line.end())) and TABLE_RULE.fullmatch(above_rule[0]):
            listed |= {heading: [], line: []}
        elif latest := [found] if found else list(_on_one_line(line, names)):
            listed |= {heading: []} if heading and found else {}
            listed[line], count = latest, count + len(latest)
            limits.require("citations", count)
        elif not (heading in listed and _LABELLED.match(line[0])):  # one item that is a claim does not end the list
            heading = line if REFERENCES_LABEL.fullmatch(line[0]) else None
    for line in takewhile(lambda line: _CLOSES.match(line[0]), reversed(lines[1:][-limits.citations :])):
        if not (found := _entry(line, names, headed=False)):
            break
        listed.setdefault(line, [found])
    references = sorted((one for own in listed.values() for one in own), key=lambda one: one.start)
    named = replace(names, entries=[one.entry for one in references])
    references = [replace(one, entry=replace(one.entry, invented=_is_invented(one, ids, named))) for one in references]
    invented = {one.start for one in references if one.entry.invented}
    asides = [
        Aside(*line.span(), "references", " ".join(one.entry.rest for one in own if one.start not in invented))
        for line, own in sorted(listed.items(), key=lambda item: item[0].start())
    ]
    return asides, references


def _reference(answer: str, start: int, end: int, names: Names) -> Reference:
    labelled = _LABELLED.match(answer, start, min(end, start + 300))
    opening = labelled or BULLET.match(answer, start, end)
    text = answer[opening.end() if opening else start : min(end, start + 2000)].strip(":*| \t")
    label = labelled and next(filter(None, labelled.groups())).translate(PLAIN_DIGITS)
    sources = tuple(names.in_entry(text) or names.at(label or ""))
    # After a title, a page is more likely a journal's than the file's.
    page = PAGE.search(text.rstrip(".*_)>")) if _FILE.search(text) else None
    entry = Entry(label, text, sources, read_pages(page["pages"]) if page else ())
    return Reference(start, end, entry, bool(labelled and not labelled["number"]))


def _entry(line: re.Match[str], names: Names, *, headed: bool) -> Reference | None:
    """Read a line as an entry. One that cites something, or states something but is no title, is a claim."""
    reference = _reference(line.string, *line.span(), names)
    entry, text = reference.entry, reference.entry.text
    if _CITES.search(text) or not has_words(text):
        return None
    is_item = entry.label or BULLET.match(line[0]) or line[0].startswith((">", "  ", "|"))
    if (headed or is_item) and _BYLINE.search(text) and YEAR.search(text):
        return reference
    is_located = URL.search(text) or _FILE.search(text) or _ANYWHERE.match(line[0]) or "]:" in line[0][:12]
    is_entry = is_located or (headed and (is_item or entry.sources or YEAR.search(text)))
    is_entry = is_entry or (entry.sources and not entry.rest)
    named_first = _ANNOTATION.sub("", text) if headed and is_item else text
    return reference if is_entry and not (entry.rest and states_something(named_first)) else None


def _on_one_line(line: re.Match[str], names: Names) -> Iterator[Reference]:
    """Read "Sources: [1] Mayo Clinic, [2] WHO", but neither "Sources: [1]" nor "Source: [2] says that"."""
    if not (label := _ON_ONE_LINE.match(line.string, *line.span())):
        return
    answer, first, rest = line.string, label.end(), line.string[label.end() : line.end()][:5000]
    if _BRACKETED.match(rest):
        spans = list(pairwise([*(first + found.start() for found in _BRACKETED.finditer(rest)), line.end()]))
    elif ":" in label[0] and not _BRACKETED.search(rest) and not _NAMES_AN_ID.search(rest):
        cuts = [first + at for found in _BETWEEN_ENTRIES.finditer(rest) for at in found.span()]
        spans = list(zip([first, *cuts[1::2]], [*cuts[::2], line.end()], strict=True))
    else:
        return
    references = [_reference(answer, *span, names) for span in spans]
    entries = [one.entry for one in references]
    # "Source: a.pdf" cites for the sentence above it.
    is_marker = (
        re.search(r"(?i)source[*_]*:", label[0]) and "[" not in rest and (entries[0].sources or _FILE.search(rest))
    )
    is_named = all(re.search(r"[^\W\d]{2}", _BRACKETED.sub("", one.text).replace("and", "")) for one in entries)
    says = any(one.rest and (_SAYS.match(one.text) or states_something(one.text)) for one in entries)
    yield from references if is_named and not says and not is_marker else ()


def _is_invented(reference: Reference, ids: Collection[str], names: Names) -> bool:
    """Say whether an entry is shown to be no source. Of a source without names, only the id can tell."""
    entry = reference.entry
    if entry.sources or _NAMES_AN_ID.search(entry.text):
        return False
    if (names.has_urls and URL.search(entry.text)) or (names.has_files and _FILE.search(entry.text)):
        return True
    # Files are numbered only by their order, which a list with its own numbers, or a full reference, does not follow.
    if names.has_files and names.lists_a_source and (names.renumbers or YEAR.search(entry.text)):
        return True
    is_numbered = entry.label and entry.label.isdecimal() and (reference.is_marker or "1" in ids)
    return bool(is_numbered and entry.label not in ids)
