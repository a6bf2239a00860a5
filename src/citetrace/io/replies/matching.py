"""Match a reply's citations with sources: those that the caller gave, or else those that the reply carries."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from citetrace.io.fields import get_text, present
from citetrace.io.frameworks import joined, merged, read_document, read_documents
from citetrace.io.records import as_id
from citetrace.io.replies.pool import Pool, Source, names_of
from citetrace.io.replies.reply import Among, Citation, Reply

_COHERE_POSITION = re.compile(r"doc[:_](\d{1,9})")


@dataclass(frozen=True)
class Given:
    """The sources that a record has apart from its reply."""

    sources: list[Source]
    among: Sequence[Among | None] = ()  # of each, where it is a provider's block
    order: Sequence[str] = ()  # the ids that positions count in, where they are listed apart and may repeat


@dataclass(frozen=True)
class Matched:
    """A record's sources and attributions."""

    sources: list[Source]
    attributions: list[dict[str, Any]]


def match(reply: Reply, given: Given | None, first_id: int, look_up: Callable[[str], Any]) -> Matched:
    """Give each citation a source's id. One that points at nothing gets an id that no source has.

    A source with no text takes it from `look_up`, by any of its names, or else from what the citations quote.
    """
    matcher = _Matcher(reply, given, first_id)
    attributions = []
    for citation in reply.citations:
        span = {"start": citation.start, "end": citation.end}
        attributions.append(span | {"source": matcher.id_of(citation), "marker": span if citation.is_marker else None})
    return Matched([matcher.with_text(source, look_up) for source in matcher.pool.sources], attributions)


class _Matcher:
    def __init__(self, reply: Reply, given: Given | None, first_id: int) -> None:
        self._is_given, self._first_id = given is not None, first_id
        self._lists: dict[Among, list[Source]] = defaultdict(list)
        self._by_id: dict[str, Source] = {}  # the carried documents that state one
        carried = self._read_carried(reply)
        self.pool = Pool(carried if given is None else given.sources)
        self._order = given.order if given and given.order else [as_id(one.get("id")) for one in self.pool.sources]
        self._is_sure = self._count_given(reply, given) if given else reply.has_request
        self._placed: dict[object, Source | None] = {id(source): source for source in self.pool.sources}
        self._quotes: dict[str, list[Source]] = defaultdict(list)  # by the source's id

    def _read_carried(self, reply: Reply) -> list[Source]:
        """Convert the carried documents, number those without ids, and list each where its citations count."""
        read = [(one, read_document(one.document)) for one in reply.carried]
        self._by_id = {as_id(one["id"]): one for one in merged(source for _, source in read if "id" in source)}
        unnamed = [one.document for one, source in read if "id" not in source]
        numbered = read_documents(unnamed, reply.text, self._first_id)
        in_turn = iter(numbered)
        for one, source in read:
            source = self._by_id[as_id(source["id"])] if "id" in source else next(in_turn)
            if one.among:
                self._lists[one.among].append(source)
        return [*numbered, *self._by_id.values()]

    def _count_given(self, reply: Reply, given: Given) -> bool:
        """Put the given sources first in the lists that citations count in, and say whether that is beyond doubt."""
        kinds = list(given.among) or [None] * len(given.sources)
        cited = {citation.among for citation in reply.citations}
        results_unknown = "search_result" in cited and "search_result" not in {*kinds, *self._lists}
        plain: Among = "search_result" if results_unknown and "document" not in cited else "document"
        among: Among
        for among in ("document", "search_result"):
            own = [one for one, kind in zip(given.sources, kinds, strict=True) if (kind or plain) == among]
            self._lists[among][:0] = own
        return not (None in kinds and (results_unknown or reply.has_request))

    def id_of(self, citation: Citation) -> str:
        """Find a citation's source, and keep what it quotes."""
        name, told, pool = citation.source, citation.told, self.pool
        if isinstance(name, str) and name not in pool.by_id and (position := _COHERE_POSITION.fullmatch(name)):
            name = int(position[1])
        if isinstance(name, int):
            if citation.among is None:
                return self._order[name] if 0 <= name < len(self._order) else f"index {name}"
            source = self._counted(name, citation.among, told)
        elif name is None:
            source = self._described(told) or (None if self._is_given else self._own(told))
        else:
            source = pool.by_id.get(name) or (self._place(self._by_id[name]) if name in self._by_id else None)
        if source is None:
            return f"index {name}" if isinstance(name, int) else name or told.get("title") or "unnamed"
        self._quotes[key := as_id(source.get("id"))].append(told)
        return key

    def _counted(self, index: int, among: Among, told: Source) -> Source | None:
        """A position is trusted if the whole list is known. Otherwise what the citation quotes has to bear it out."""
        listed, quote = self._lists[among], told.get("text")
        there = listed[index] if 0 <= index < len(listed) else None
        if listed and (self._is_sure or among == "chunk"):
            return there and self._place(there)
        if there and (not quote or not get_text(there, "text") or self.pool.holds(there, quote)):
            return self._place(there)
        if found := self._described(told):
            return found
        if there and self._is_given:
            return self._place(there)
        return self._own(told, (among, index)) if quote or (told and among == "chunk") else None

    def _described(self, told: Source) -> Source | None:
        return self.pool.named(told) or self.pool.quoting(told.get("text")) or self.pool.gathered(told)

    def _place(self, carried: Source) -> Source | None:
        """Find the given source that a carried document is, or else add it, unless it is only a name."""
        if id(carried) not in self._placed:
            name = as_id(carried.get("id"))
            is_named = self._by_id.get(name) is carried
            if found := self._same_as(carried):
                self._quotes[as_id(found.get("id"))].append(carried)
            elif get_text(carried, "text") or not is_named:
                found = self.pool.add(carried, *[name] * is_named)
            self._placed[id(carried)] = found
        return self._placed[id(carried)]

    def _same_as(self, carried: Source) -> Source | None:
        """Chunks of one file share its name, so where both have text, the words decide. A web page is one source."""
        named, text = self.pool.named(carried), get_text(carried, "text")
        if not text:
            return named or self.pool.gathered(carried)
        is_page = named and carried.get("id") == named.get("url")
        if named and (is_page or not get_text(named, "text") or self.pool.holds(named, text)):
            return named
        return self.pool.quoting(text)

    def _own(self, told: Source, position: tuple[Among, int] | None = None) -> Source:
        """Make a source of what citations tell of it. Its text comes later, from all that they quote."""
        key = position or (*names_of(told), told.get("text"))[0]
        if (found := self._placed.get(key)) is None:
            is_numbered = position and position[0] != "search_result" and not self._is_given
            number = [str(position[1] + self._first_id)] if position and is_numbered else []
            found = self._placed[key] = self.pool.add(present(told | {"text": None, "page": None}), *number)
        return found

    def with_text(self, source: Source, look_up: Callable[[str], Any]) -> Source:
        """Give a source that lacks it the best text there is."""
        if source.get("text") not in (None, "") or source.get("unreadable"):
            return source
        key = as_id(source.get("id"))
        names = [key] * (key in self._by_id) + names_of(source)
        if (entry := next(filter(None, map(look_up, names)), None)) is not None:
            return source | read_document(entry) | {"id": key}
        quotes = [one for one in self._quotes[key] if get_text(one, "text")]
        return joined([source, *quotes]) if quotes else source
