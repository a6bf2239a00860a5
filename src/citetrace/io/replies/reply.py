"""What is collected from a reply, and how its offsets become places in the answer."""

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

from citetrace.errors import CitetraceError

# The lists that a citation may count in. Anthropic and Bedrock count documents and search results apart, through the
# request and then the reply. Chunks are what a provider retrieved by itself.
Among = Literal["document", "search_result", "chunk"]

_REACH = 10_000  # characters either side of an offset, within which the words that it should point at are sought


@dataclass(frozen=True)
class Citation:
    """answer[start:end] cites a source: by its id, by its position from 0, or only by what is told of it."""

    start: int
    end: int
    source: str | int | None
    among: Among | None = None
    told: dict[str, Any] = field(default_factory=dict)  # fields of a source; its `text` is the passage quoted
    is_marker: bool = False


@dataclass(frozen=True)
class Carried:
    """A document that comes with a reply or its request."""

    document: Any
    among: Among | None = None


@dataclass
class Reply:
    """An answer whose citations or sources are given beside its text."""

    text: str = ""
    citations: list[Citation] = field(default_factory=list)
    carried: list[Carried] = field(default_factory=list)
    listed: list[dict[str, Any]] | None = None  # all the sources, if the product lists them, numbered as it does
    tool_output: list[str] = field(default_factory=list)
    shows_every_key: bool = False  # as Cohere does of a document
    has_request: bool = False  # whether `carried` opens with the documents of the request
    _chunks: dict[object, int] = field(default_factory=dict)

    def add_chunk(self, source: dict[str, Any], *, once: bool = False) -> int:
        """Carry a chunk, and give its position. With `once`, one that came before keeps the position that it has."""
        key = repr(source) if once else len(self._chunks)
        if key not in self._chunks:
            self._chunks[key] = len(self._chunks)
            self.carried.append(Carried(source, "chunk"))
        return self._chunks[key]


@dataclass(frozen=True)
class Block:
    """A piece of the answer that offsets count in, and the parts that it is made of."""

    text: str
    start: int  # in the answer
    parts: tuple["Block", ...] = ()
    counts_bytes: bool = False

    @property
    def whole(self) -> tuple[int, int]:
        """Its span in the answer."""
        return self.start, self.start + len(self.text)

    def part(self, index: Any) -> "Block":
        """Pick a part; with no index, or no such part, it is the whole."""
        return self if index is None or not 0 <= whole_number(index) < len(self.parts) else self.parts[int(index)]

    def span(self, start: Any, end: Any, words: Any = None, *, in_bytes: bool = False) -> tuple[int, int]:
        """Place offsets in the answer. If the reply repeats the `words` that it means, the nearest such words win."""
        start, end = whole_number(start), whole_number(end)
        if (in_bytes or self.counts_bytes) and not self.text.isascii():
            start, end = (self._character_at(offset) for offset in (start, end))
        if isinstance(words, str) and words and (found := self._nearest(words, start)) is not None:
            start, end = found, found + len(words)
        return self.start + start, self.start + end

    def _nearest(self, words: str, at: int) -> int | None:
        at = min(max(at, 0), len(self.text))
        if self.text.startswith(words, at):
            return at
        before = self.text.rfind(words, max(0, at - _REACH), at + len(words))
        after = self.text.find(words, at, at + _REACH + len(words))
        return min((one for one in (before, after) if one >= 0), key=lambda one: abs(one - at), default=None)

    def _character_at(self, offset: int) -> int:
        """An offset outside the text stays outside it."""
        starts = self._byte_starts
        return bisect_left(starts, offset) if 0 <= offset <= starts[-1] else offset

    @cached_property
    def _byte_starts(self) -> list[int]:
        return list(accumulate((len(one.encode(errors="replace")) for one in self.text), initial=0))


def whole_number(value: Any) -> int:
    """Read a citation's offset or index, which JSON may hold as a float."""
    if type(value) is not int and not (isinstance(value, float) and value.is_integer()):
        raise CitetraceError("a citation's position is not a whole number")
    return int(value)
