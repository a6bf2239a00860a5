"""Find the source that a citation names by its address, file name, title, or author and year. Nothing is opened."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import quote, unquote

import regex

from citetrace.io.records import Source

Form = Literal["id", "address", "file", "title", "author", "narrative", "label", "entry"]

DOCUMENT_SUFFIX = r"\.(?:pdf|txt|md|markdown|docx?|html?)"
URL = re.compile(r"(?:https?://|www\.)(?:[^\s<>()\[\]\"]|\([^\s()]{0,80}\)){1,2000}(?<![.,;:!?*_'])", re.IGNORECASE)
YEAR = re.compile(r"(?<!\d)(?:1[5-9]|20)[0-9]{2}(?!\d)")
_SURNAME = r"(?:\p{Lu}\.?[ ]){0,2}(?:(?:van|von|de[lnr]?|d[ai]|l[ae])[ ]){0,2}\p{Lu}[\p{L}\p{M}'’-]{1,40}"
AUTHORS = rf"{_SURNAME}(?:(?:,?[ ](?:and|&)|,|)[ ]{_SURNAME}){{0,5}}(?:,?[ ]et[ ]al\.?)?"
_AUTHOR_YEAR = regex.compile(rf"(?P<authors>{AUTHORS})(?:,? ?| \()(?P<year>{YEAR.pattern}|n\.d\.)[a-z]?\)?")
_NO_AUTHOR = re.compile(
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?|Spring|Summer|Autumn|Fall|Winter|Since|In|Until|From|Early|Late|FY|AD)\b"
)
_WORD = regex.compile(r"\p{L}+|\p{N}+")
_FIELD_BREAK = re.compile(r"[.,;:|()\[\]\"“”*]| [-–—] ")
# These parts of an address do not change the page that it leads to.
_IDLE = re.compile(r"\A\w+://(?:www\.)?|\Awww\.|\A\./|[?&]utm_\w+=[^&#]*|#(?!page=).*|/(?=[?#]|\Z)")
_IN_ANY_ENTRY = ("http", "https", "www", "et", "al", "and", "pp", "page", "pages")
_FRONT_PAGE = 1500  # characters in which a document names its authors
_SHORTEST_TITLE = 3  # words, to be recognised inside other text


@dataclass(frozen=True, slots=True)
class Entry:
    """An entry of an answer's reference list, with the sources that it names."""

    label: str | None  # by which the answer cites it
    text: str
    sources: tuple[Source, ...]
    pages: tuple[int, ...] = ()
    invented: bool = False  # whether it would have named a source, had there been one

    @property
    def rest(self) -> str:
        """Its words that are no name of those sources."""
        names = (f"{one.title} {one.file} {one.url} {one.author} {one.year} {one.id}" for one in self.sources)
        known = {*_words(" ".join(names)).split(), *_IN_ANY_ENTRY} if self.sources else set()
        telling = (word for word in _WORD.findall(unquote(self.text)) if _words(word) not in known)
        return " ".join(word for word in telling if not self.sources or (len(word) > 1 and not word.isdecimal()))


@dataclass(frozen=True)
class Names:
    """A record's sources by their names. A lookup gives all that fit, which may be chunks of one document."""

    sources: Sequence[Source] = ()
    entries: Sequence[Entry] = ()

    @cached_property
    def by_id(self) -> dict[str, Source]:
        """The sources, by id."""
        return {source.id: source for source in self.sources}

    @cached_property
    def by_label(self) -> dict[str, Entry]:
        """The entries of the reference list, by label."""
        return {entry.label: entry for entry in self.entries if entry.label}

    @cached_property
    def lists_a_source(self) -> bool:
        """Whether any entry of the reference list names a source."""
        return any(entry.sources for entry in self.entries)

    @cached_property
    def renumbers(self) -> bool:
        """Whether the reference list has numbers of its own, unlike the sources' ids."""
        listed = (entry for label, entry in self.by_label.items() if label.isdecimal() and entry.sources)
        return any(all(one.id != entry.label for one in entry.sources) for entry in listed)

    @cached_property
    def has_files(self) -> bool:
        """Whether every source is known by a file name."""
        return bool(self.sources) and all(map(_file, self.sources))

    @cached_property
    def has_urls(self) -> bool:
        """Whether every source is known by an address."""
        return bool(self.sources) and all(URL.match(address_of(one) or "") for one in self.sources)

    @cached_property
    def has_authors(self) -> bool:
        """Whether every source is known by its author and year."""
        return bool(self.sources) and all(one.author and one.year for one in self.sources)

    def at(self, address: str) -> list[Source]:
        """Find the sources with this URL or path, or else with its file name."""
        key = _address_key(address)
        return self._addresses.get(key) or self._file_names.get(key) or []

    def titled(self, title: str) -> list[Source]:
        """Find the sources with this title, or with this file name less its suffix."""
        return self._titles.get(_words(title), [])

    def by_author(self, citation: str) -> list[Source]:
        """Find the sources that "Smith et al., 2020" names: through the reference list, or by what they say."""
        if not (found := author_and_year(citation)):
            return []
        authors, year = found
        if listed := self.listed(citation):
            return [source for entry in listed for source in entry.sources]
        wanted = {word for word in (*_words(authors).split(), year) if len(word) > 1} - {"and", "et", "al", "n.d."}
        fits = ([one for one, words in known if wanted <= words] for known in self._bylines)
        return next(filter(None, fits), [])

    def listed(self, citation: str) -> list[Entry]:
        """Find the entries that open with a citation's first author and have its year, with any letter after it."""
        first, year = _words(citation).partition(" ")[0], citation.rstrip(")")[-5:].lstrip(" ,(")
        return [entry for entry in self._entries_by_word.get(first, ()) if year in entry.text]

    def in_entry(self, entry: str) -> list[Source]:
        """Find the sources that an entry of a reference list names, by the surest name in it."""
        if found := [one for url in URL.findall(entry) for one in self.at(url) or self.at(url.partition("#")[0])]:
            return found
        folded = unquote(entry).casefold()
        for paths in (self._addresses, self._file_names):
            within = (path for path in paths if path in folded and "." in path)
            if named := [one for one in within if re.search(rf"(?<![\w/-]){re.escape(one)}(?![\w/])", folded)]:
                return paths[max(named, key=len)]
        text = URL.sub(" ", entry)
        words, fields = f" {_words(text)} ", set(map(_words, _FIELD_BREAK.split(text)))
        titles = [t for t in self._titles if t in fields or (t.count(" ") + 1 >= _SHORTEST_TITLE and f" {t} " in words)]
        first, year = _WORD.search(text), YEAR.search(text)
        by_author = self.by_author(f"{first[0]} {year[0]}") if first and year else []
        titled = self._titles[max(titles, key=len)] if titles else []
        return [one for one in titled if one in by_author] or titled or by_author

    def write(self, source_id: str, form: Form) -> str:
        """Name a source in this form, or in another that leads to it alone. It is empty if only this form will do."""
        source = self.by_id.get(source_id)
        if form == "address":
            return quote(address_of(source) or "", safe="%/:=&?~#+!$,;'@*") if source else ""
        if form == "narrative":
            name, _, year = self.write(source_id, "author").rpartition(", ")
            return f"{name} ({year})" if YEAR.fullmatch(year) else ""
        if source is None or form == "id":
            return source_id
        labels = (label for label, entry in self.by_label.items() if source in entry.sources and not entry.pages)
        if form == "entry" and (label := next(labels, None if self.renumbers else source_id)):
            return label
        byline = f"{_short_byline(source.author)}, {source.year}" if source.author and source.year else ""
        file, title = _file(source), source.title
        names = (
            form in ("author", "label") and are_one_document(self.by_author(byline)) and byline,
            (form in ("title", "label") or not file) and are_one_document(self.titled(title)) and title,
            file or (form == "file" and address_of(source)),
        )
        return next((name for name in names if name and not set(name) & set("[]()\n")), source_id)

    @cached_property
    def _addresses(self) -> dict[str, list[Source]]:
        return _grouped((_address_key(name), one) for one in self.sources for name in (address_of(one), _file(one)))

    @cached_property
    def _file_names(self) -> dict[str, list[Source]]:
        return _grouped((_address_key(_file(one)).rpartition("/")[2], one) for one in self.sources)

    @cached_property
    def _titles(self) -> dict[str, list[Source]]:
        def titles(source: Source) -> Iterable[str]:
            opening = source.text[:200].lstrip().partition("\n")[0] if source.file else ""
            stem = _address_key(_file(source)).rpartition("/")[2].rpartition(".")[0]
            # A web page's title often ends with its site's name.
            short = re.split(r" [-–—|·] ", source.title)[0]
            return (source.title, stem, *(one for one in (short, opening) if one.count(" ") + 1 >= _SHORTEST_TITLE))

        named = ((_words(title), one) for one in self.sources for title in titles(one))
        return _grouped((title, one) for title, one in named if not title.isdecimal())

    @cached_property
    def _bylines(self) -> list[list[tuple[Source, set[str]]]]:
        """The words in which to seek an author and a year, surest first."""

        def known(source: Source) -> Iterable[str]:
            yield f"{_first_surname(source.author or '')} {source.year}"
            initials = "".join(word[0] for word in (source.author or "").split() if word[0].isupper())
            yield f"{source.author} {initials} {source.year}"
            yield f"{source.author or ''} {source.year or ''} {_file(source) or ''}"
            yield f"{source.year or ''} {source.text[:_FRONT_PAGE]}" if source.file and not source.author else ""

        words = ([(one, set(_words(text).split())) for text in known(one)] for one in self.sources)
        return list(map(list, zip(*words, strict=True)))

    @cached_property
    def _entries_by_word(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries:
            found[_words(entry.text[:100]).partition(" ")[0]].append(entry)
        return found


def author_and_year(text: str) -> tuple[str, str] | None:
    """Split "Smith et al., 2020", but not "March 2020"."""
    found = _AUTHOR_YEAR.fullmatch(text)
    return (found["authors"], found["year"]) if found and not _NO_AUTHOR.match(text) else None


def address_of(source: Source) -> str | None:
    """Give what a link to a source holds."""
    return source.url or next(filter(URL.fullmatch, (source.id, source.title)), None) or _file(source)


def are_one_document(sources: Iterable[Source]) -> bool:
    """Tell chunks of one document from different ones that share a name."""
    return len({_file(source) or address_of(source) or source.id for source in sources}) == 1


def _file(source: Source) -> str | None:
    named = (name for name in (source.id, source.title) if re.search(rf"{DOCUMENT_SUFFIX}\Z", name, re.IGNORECASE))
    return source.file or next((name for name in named if not URL.match(name)), None)


def _short_byline(authors: str) -> str:
    """Give "Orr", or "Orr et al.". A name of three words may be an organisation's, so it stays whole."""
    if re.search(r"[;&]| and | et al|,.*,", authors):
        return f"{_first_surname(authors)} et al."
    return authors if authors.count(" ") > 1 and "," not in authors else _first_surname(authors)


def _first_surname(authors: str) -> str:
    """Take "Orr" from "Ann Orr and Li Wu" or from "Orr, A."."""
    return "".join(re.split(r"[,;&]| and | et al", authors)[0].split()[-1:])


def _address_key(address: str | None) -> str:
    return _IDLE.sub("", unicodedata.normalize("NFC", unquote(address or "")).casefold().replace("\\", "/"))


def _words(text: str) -> str:
    """Reduce a name to its words, without case or accents."""
    return " ".join(_WORD.findall(regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFKD", text)).casefold()))


def _grouped(named: Iterable[tuple[str, Source]]) -> dict[str, list[Source]]:
    found: dict[str, dict[str, Source]] = defaultdict(dict)
    for name, source in named:
        found[name][source.id] = source
    return {name: list(sources.values()) for name, sources in found.items() if name}
