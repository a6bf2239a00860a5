"""Read what a marker holds: ids, ranges and names of sources, each perhaps with a page."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from citetrace.io.records import Source
from citetrace.text.names import DOCUMENT_SUFFIX, URL, Form, Names, are_one_document, author_and_year
from citetrace.text.styles import NAMING_WORD, PLAIN_DIGITS

_ITEM = re.compile(r"(?:(?!\band\b)[^,;，、˒&])*")
_SEPARATOR = re.compile(r"\s*(?:,\s*and\b|[,;，、˒&]|and\b)")
_LEAD = re.compile(
    rf"\^|#|(?P<key>@)|(?:web:|(?:attached_)?file:|result )(?=\d)"
    rf"|{NAMING_WORD}(?:\s*(?P<colon>[:：=])\s*|\s*#|[ _.]*(?=\d)|\s+)",
    re.IGNORECASE,
)
_RANGE = re.compile(r"([0-9]{1,30})[\s\]]*[-–—][\s\[]*([0-9]{1,30})")
_NUMBER = re.compile(r"[0-9]+")
_ONE_WORD = re.compile(r"[^\s:]+")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:pdf|txt|md|docx?|html?|csv|json|pptx?|xlsx?)", re.IGNORECASE)
_DOCUMENT = re.compile(rf"(?:[^\s,;]+ ){{0,5}}[^\s,;]+{DOCUMENT_SUFFIX}", re.IGNORECASE)
_PLACE = re.compile(
    r"(?:(?:para\.?|paragraphs?|lines?|steps?|sections?|chapters?|tables?|fig\.|figures?|slides?|§)\s*\d[\d\s.–-]*"
    r"|p\. ?[ivxl]+)",
    re.IGNORECASE,
)
_PAGE_FIRST = re.compile(r"(?:pp?\.|pages?) ?(?P<pages>[0-9]{1,6}(?:[-–][0-9]{1,6})?) (?:of|in) ", re.IGNORECASE)
_NAMED_NUMBER = re.compile(rf"(?:\A|[,;] ){NAMING_WORD}[ #]*([0-9]+)", re.IGNORECASE)
_WITH_A_TITLE = re.compile(rf"{_NAMED_NUMBER.pattern}\s*[:,–—-]\s+(?=[^\W\d]|[\"“])", re.IGNORECASE)
PAGE = re.compile(
    rf"(?:(?:\A|\s?[,:|]\s*|\s)(?:pp?|pgs?|pages?|S|Seiten?|págs?|páginas?)(?:[.:]\s*|\s+|(?=\d))"
    r"|#page=|(?<=pdf):|(?<=\d{4}): ?)"
    rf"(?P<pages>[0-9]{{1,6}}(?:\s?(?:[-–,&]|and)\s?[0-9]{{1,6}}){{0,20}})(?:,\s*{_PLACE.pattern})?\s*\Z",
    re.IGNORECASE,
)
_ENDS_WITH_A_PLACE = re.compile(rf",\s*{_PLACE.pattern}\Z", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r";|(?:(?<=\.pdf)|(?<=\.txt)|(?<=\.docx)|(?<=\.html)|(?<=\.md)|(?<=\d))(?:,| and) (?=\S)")
_NAME_LEAD = re.compile(
    rf"(?i)\s*(?:(?:(?:see(?: also)?|cf\.|e\.g\.,?|from) |(?:{NAMING_WORD}|file)\s*[:：])\s*|[\"“*_<`])*"
)
_GOES_WITH_A_NAME = re.compile(r"\s*(?:\d|(?:pp?|pgs?|pages?|S|sections?|chapters?|para)\b)", re.IGNORECASE)
_KEY = re.compile(r"(?=.*[^\W\d])(?=.*[\d_/-])\S{2,}")
_BUILD = re.compile(r"(?<=[-_:])[0-9a-f]{6,}\Z|\d+")
_PAGE_RANGE = re.compile(r"(\d{1,6})(?:\s?[-–]\s?(\d{1,6}))?")
_MOST_PAGES = 100


@dataclass(frozen=True, slots=True)
class CitedId:
    """One source that a marker names. answer[start:end] is its name, or the whole range that it belongs to."""

    source: str
    start: int
    end: int
    stop: int  # where any page after it ends
    literal: tuple[int, int] | None  # where the id itself stands, letter for letter
    form: Form = "id"
    sources: tuple[Source, ...] = ()  # all that fit a name; `source` is the first
    pages: tuple[int, ...] = ()
    page_at: tuple[int, int] | None = None
    address: tuple[int, int] | None = None  # of its link
    problem: str | None = None  # "no_such_source" or "ambiguous_source"


@dataclass(frozen=True)
class IdReader:
    """Reads markers against one record's sources. A source's own id wins over any other reading."""

    ids: Collection[str]
    names: Names
    widest_range: int

    def read(self, inside: str, at: int, *, any_word: bool = False, strict: bool = False) -> tuple[CitedId, ...]:
        """Read what stands at this offset; nothing unless all of it can be read."""
        if inside in self.ids:
            return (self.one(inside, at),)
        inside = inside.partition("†")[0]  # a file's name or line numbers follow the dagger
        by_id = self._read_ids(inside, at, any_word)
        if by_id and all(one.source in self.ids or one.source.isdecimal() for one in by_id[:1] + by_id[-1:]):
            return by_id if by_id[0].source.isdecimal() else self.read_names(inside, at, strict=True) or by_id
        if not by_id and _WITH_A_TITLE.match(inside):  # "Source 1: its title; Source 2: a quotation"
            by_id = tuple(self.one(found[1], at + found.start(1)) for found in _NAMED_NUMBER.finditer(inside))
        return self.read_names(inside, at, strict=strict) or by_id

    def one(self, written: str, at: int, source: str | None = None) -> CitedId:
        """Read one id, which the answer's reference list may give another meaning."""
        source, end = source or written, at + len(written)
        cited = CitedId(source, at, end, end, (at, end) if source == written else None)
        if not self.names.entries:
            return cited
        if not (entry := self.names.by_label.get(source)):
            is_lost = source.isdecimal() and self.names.renumbers and self.names.has_files
            return replace(cited, form="entry", problem="no_such_source") if is_lost else cited
        if any(one.id == source for one in entry.sources):
            return replace(cited, form="entry", pages=entry.pages)
        if entry.sources:
            return replace(_named(cited, entry.sources, "entry"), pages=entry.pages)
        return replace(cited, form="entry", problem="no_such_source" if entry.invented else None)

    def knows(self, cited: CitedId) -> bool:
        """Say whether a citation leads to a source."""
        return cited.source in self.ids and not cited.problem

    def read_keys(self, inside: str, at: int) -> tuple[CitedId, ...]:
        """Read ids that no one would take for a word or a number, such as "pqac-1a2b3c4d"."""
        first = inside.replace(",", " ").replace(";", " ").split()[:1]
        is_key = first and _KEY.fullmatch(first[0]) and (first[0] in self.ids or _build(first[0]) in self._builds)
        found = self._read_ids(inside, at, any_word=True) if is_key else ()
        return found if all(_KEY.fullmatch(one.source) for one in found) else ()

    def read_names(self, inside: str, at: int, *, strict: bool = False) -> tuple[CitedId, ...]:
        """Read names. If `strict`, text that could be prose is no name: a short title, or an unknown file."""
        if not any(map(str.isalpha, inside)):
            return ()
        cuts = [found for found in _BETWEEN_NAMES.finditer(inside) if not _GOES_WITH_A_NAME.match(inside, found.end())]
        starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(inside)]
        if (whole := self._name(inside, at, strict, alone=True)) and (whole.sources or not cuts):
            return (whole,)
        found = [self._name(inside[start:end], at + start, strict) for start, end in zip(starts, ends, strict=True)]
        cited = tuple(one for one in found if one)
        return cited if len(cited) == len(found) and any(one.sources or one.form == "file" for one in cited) else ()

    def address(self, address: str, at: int, *, or_unknown: bool = False) -> CitedId | None:
        """Read a link's address. An unknown one is a citation only if the sources' own addresses are known."""
        end, page = at + len(address), PAGE.search(address)
        cited = CitedId(address, at, end, end, (at, end), "address", address=(at, end))
        if found := self.names.at(address):
            return _named(cited, found, "address")
        if page and (found := self.names.at(address[: page.start()])):
            return replace(_named(cited, found, "address"), pages=read_pages(page["pages"]))
        is_known = self.names.has_urls if URL.match(address) else self.names.has_files
        return replace(cited, problem="no_such_source") if or_unknown and is_known else None

    def narrative(self, citation: str, answer: str, start: int, end: int, stop: int) -> CitedId | None:
        """Read "Smith (2020, p. 3)", which stands at answer[start:stop + 1] and has its year before `end`."""
        if not (found := self.names.by_author(citation)):
            return None
        pages = read_pages(answer[end:stop].lstrip(",:p. "))
        return replace(_named(CitedId(citation, start, stop + 1, stop + 1, None), found, "narrative"), pages=pages)

    def _name(self, text: str, at: int, strict: bool, *, alone: bool = False) -> CitedId | None:
        lead = _NAME_LEAD.match(text)
        assert lead
        if first := _PAGE_FIRST.match(text, lead.end()):
            found_after = self._name(text[first.end() :], at + first.end(), strict=False)
            return found_after and replace(_on_pages(found_after, first, at), stop=found_after.stop)
        page = PAGE.search(text)
        for end in dict.fromkeys([len(text), (page or _ENDS_WITH_A_PLACE.search(text) or lead).start() or len(text)]):
            name, start = text[lead.end() : end].rstrip(' "”*_>,`'), at + lead.end()
            span = (start, start + len(name))
            cited = CitedId(name, *span, span[1] if end == len(text) else at + len(text.rstrip()), span)
            cited = _on_pages(cited, page, at) if end < len(text) else cited
            is_meant = not strict or bool(lead[0].strip() or cited.pages)
            if name in self.ids and not name.isdecimal() and is_meant:
                return cited
            if found := self.names.at(name):
                return _named(cited, found, "file")
            if (is_meant or name.count(" ") > 1) and (found := self.names.titled(name)):
                return _named(cited, found, "title")
            if found := self.names.by_author(name):
                return _named(cited, found, "author")
        if author_and_year(name):
            is_known = not alone or (self.names.has_authors and "et al" in name) or self.names.listed(name)
            return replace(cited, form="author", problem="no_such_source") if is_known else None
        if URL.fullmatch(name):
            return replace(cited, form="file", problem="no_such_source") if self.names.has_urls else None
        is_file = _DOCUMENT.fullmatch(name) and (is_meant or (self.names.has_files and " " not in name))
        return replace(cited, form="file", problem="no_such_source") if is_file else None

    def _read_ids(self, inside: str, at: int, any_word: bool) -> tuple[CitedId, ...]:
        cited: list[CitedId] = []
        items = list(_items(inside))
        any_word = any_word or any(self._could_be_an_id(item) for _, item in items)
        for start, item in items:
            page = None if item in self.ids else PAGE.search(item)
            if page and not page.start() and "." not in item and " " not in item:
                page = None  # "P3" and "S1" are ids
            if cited and _PLACE.fullmatch(item):
                continue
            if not (page and cited and not page.start()):
                if not (found := self._read_item(item[: page.start() if page else None], at + start, any_word)):
                    return ()
                cited += found
            cited[-1] = _on_pages(cited[-1], page, at + start)
        return tuple(cited)

    def _could_be_an_id(self, item: str) -> bool:
        """Tell whether a non-numeric item is a source's id, or is built like one, as an invented id would be."""
        if item.isdigit() or not item:
            return False
        like = len(item) > 3 and any(map(str.isdigit, item)) and not _RANGE.fullmatch(item) and not _LEAD.match(item)
        is_as_long = like and any(len(known) == len(item) and not known.isdigit() for known in self.ids)
        is_known = item in self.ids or item in self.names.by_label
        return is_known or is_as_long or (_build(item) in self._builds and not _RANGE.fullmatch(item))

    @cached_property
    def _builds(self) -> set[str]:
        return {_build(known) for known in self.ids if _KEY.fullmatch(known)}

    def _read_item(self, item: str, start: int, any_word: bool) -> list[CitedId]:
        if item not in self.ids and _build(item) not in self._builds and (lead := _LEAD.match(item)):
            item, start = item[lead.end() :].removesuffix("^"), start + lead.end()
            any_word = any_word or bool(lead["colon"] or lead["key"]) or item in self.names.by_label
        if item and item in self.ids:
            return [self.one(item, start)]
        plain = item.translate(PLAIN_DIGITS)
        if ends := _RANGE.fullmatch(plain):
            first, last, end = int(ends[1]), int(ends[2]), start + len(item)
            if not 0 < last - first < self.widest_range:
                return []
            bare = [n for n in (1, 2) if item[ends.start(n) : ends.end(n)] == str(int(ends[n]))]
            literal = {ends[n]: (start + ends.start(n), start + ends.end(n)) for n in bare}
            each = (self.one(str(n), start) for n in range(first, last + 1))
            return [replace(one, end=end, stop=end, literal=one.literal and literal.get(one.source)) for one in each]
        if _NUMBER.fullmatch(plain) or _FILE_NAME.fullmatch(plain) or (any_word and _ONE_WORD.fullmatch(plain)):
            return [self.one(item, start, plain)]
        return []


def _named(cited: CitedId, found: Sequence[Source], form: Form) -> CitedId:
    """Point a citation to the sources that fit its name."""
    if not are_one_document(found):
        return replace(cited, form=form, sources=tuple(found), literal=None, problem="ambiguous_source")
    literal = cited.literal if cited.source == found[0].id else None
    return replace(cited, source=found[0].id, literal=literal, form=form, sources=tuple(found))


def _on_pages(cited: CitedId, page: re.Match[str] | None, at: int) -> CitedId:
    if not page:
        return cited
    first, last = page.span("pages")
    return replace(
        cited, pages=read_pages(page["pages"]), page_at=(at + first, at + last), stop=at + len(page.string.rstrip())
    )


def read_pages(written: str) -> tuple[int, ...]:
    """Read "3-5, 9"."""
    ends = ((int(first), int(last or first)) for first, last in _PAGE_RANGE.findall(written))
    return tuple(page for first, last in ends for page in range(first, max(first, last) + 1)[:_MOST_PAGES])


def _build(name: str) -> str:
    """Give an id's pattern: "E0" for "E12", and "doc-0" for "doc-3fa9c1"."""
    return _BUILD.sub("0", name)


def _items(inside: str) -> Iterator[tuple[int, str]]:
    at = 0
    while item := _ITEM.match(inside, at):
        yield at + len(item[0]) - len(item[0].lstrip()), item[0].strip()
        if not (separator := _SEPARATOR.match(inside, item.end())):
            return
        at = separator.end()
