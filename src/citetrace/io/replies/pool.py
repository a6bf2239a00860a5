"""A record's sources, found by what a citation says of them: an id, an address, a file, a title or a quotation."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, count
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.fields import get_text
from citetrace.io.frameworks import joined
from citetrace.io.records import as_id

Source = dict[str, Any]

_MOST_SEARCHED = 2_000_000_000  # characters, over all the quotations of a record
_COST_OF_A_SEARCH = 1_000  # in characters


def names_of(source: Source) -> list[str]:
    """List a source's address, path, file name and title."""
    url, file, title = (value if isinstance(value := source.get(key), str) else "" for key in ("url", "file", "title"))
    return [name for name in dict.fromkeys([url, file, file.replace("\\", "/").rpartition("/")[2], title]) if name]


class Pool:
    """The sources that a record starts with, which can be searched, and those that its citations add."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = list(sources)
        self.by_id = {as_id(source.get("id")): source for source in self.sources}
        self._searchable = tuple(self.sources)
        self._by_name: dict[str, list[Source]] = defaultdict(list)
        for source in self.sources:
            for name in names_of(source):
                self._by_name[name].append(source)
        # Not bare numbers, which would give a marker past the last source something to point at.
        self._spare_ids = (f"cited {number}" for number in count(1))
        self._gathered: dict[str, Source | None] = {}
        self._quoting: dict[str, Source | None] = {}
        self._squeezed: dict[int, str] = {}
        self._searched = 0

    def add(self, source: Source, *wanted: str) -> Source:
        """Add a source, under the first of the `wanted` ids, or of its names, that is free."""
        name = next(one for one in chain(wanted, names_of(source), self._spare_ids) if one not in self.by_id)
        self.by_id[name] = source | {"id": name}
        self.sources.append(self.by_id[name])
        return self.by_id[name]

    def named(self, told: Source) -> Source | None:
        """Find the only source that has one of these names."""
        return next((found[0] for name in names_of(told) if len(found := self._by_name.get(name, [])) == 1), None)

    def gathered(self, told: Source) -> Source | None:
        """Make one source of all the chunks of the page or file that is named."""
        for name in names_of(told):
            if name not in self._gathered:
                chunks = self._by_name.get(name, [])
                is_one = any(len({get_text(one, by) for one in chunks} - {None}) == 1 for by in ("url", "file"))
                self._gathered[name] = self.add(joined(chunks), name) if is_one else None
            if found := self._gathered[name]:
                return found
        return None

    def quoting(self, quote: str | None) -> Source | None:
        """Find the first source that holds a quotation."""
        if quote and quote not in self._quoting:
            self._quoting[quote] = next((one for one in self._searchable if self.holds(one, quote)), None)
        return self._quoting.get(quote or "")

    def holds(self, source: Source, quote: str) -> bool:
        """Tell whether a source's text holds a quotation, however either is spaced."""
        if id(source) not in self._squeezed:
            self._squeezed[id(source)] = "".join((get_text(source, "text") or "").split())
        text = self._squeezed[id(source)]
        self._searched += len(text) + 10 * len(quote) + _COST_OF_A_SEARCH
        if self._searched > _MOST_SEARCHED:
            raise CitetraceError("too many citations name their source only by a quotation")
        return not quote.isspace() and "".join(quote.split()) in text
