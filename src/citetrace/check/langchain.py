"""A LangChain step that guards the answer in a stream of dicts, and keeps streaming."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from langchain_core.runnables import AddableDict, Runnable, RunnableConfig, RunnableGenerator

from citetrace.check.guarded import AsyncStream, Stream
from citetrace.check.result import Result
from citetrace.errors import CitetraceError
from citetrace.io.chat import text_of
from citetrace.io.fields import get, plain_name
from citetrace.io.shapes import LAST_RESORT, ROLES

_LATE = "the chain gave its {role} after the answer had begun, too late for the check; assign the answer last"


class _Chunks:
    """Sorts a chain's chunks into the answer's text and everything else."""

    def __init__(self) -> None:
        self.key = ""  # of the answer
        self._fields, self._unsent, self._text = AddableDict(), AddableDict(), ""
        self._used: dict[str, Any] = {}

    def add(self, chunk: Any) -> bool:
        """Take a chunk, and say whether the sources are there and the answer has begun."""
        if not isinstance(chunk, Mapping):
            raise CitetraceError(f"the step takes dicts with sources and an answer, not {type(chunk).__name__}")
        names = [name for name in chunk if plain_name(name) in ROLES["answer"]]
        if not names and not self.key and {LAST_RESORT, "source_documents"} <= chunk.keys():  # RetrievalQA's
            names = [LAST_RESORT]
        for name in names:
            # The one that was not taken would reach the reader unguarded.
            if self.key not in ("", name):
                raise CitetraceError(f"both '{self.key}' and '{name}' could be the answer; rename one")
            if isinstance(chunk[name], Mapping) and "content" not in chunk[name]:
                raise CitetraceError(f"'{name}' must be text or a chat message, not a dict of other fields")
            self.key = name
        others = AddableDict({name: value for name, value in chunk.items() if name != self.key})
        self._fields, self._unsent = self._fields + others, self._unsent + others
        self._text += text_of(chunk.get(self.key))
        return bool(self.key) and self._field("sources") is not None

    def arguments(self) -> dict[str, Any]:
        if not self.key:
            raise CitetraceError("missing field 'answer'")
        self._used = {role: self._field(role) for role in ("sources", "question")}
        return self._used

    def take_text(self) -> str:
        text, self._text = self._text, ""
        return text

    def take_others(self) -> AddableDict:
        others, self._unsent = self._unsent, AddableDict()
        return others

    def last(self, result: Result | None) -> AddableDict:
        """Make the chunk that ends the stream."""
        assert result
        late = [_LATE.format(role=role) for role, used in self._used.items() if self._field(role) is not used]
        result = result.model_copy(update={"warnings": result.warnings + late})
        return self.take_others() + AddableDict({self.key: "", "citetrace": result})

    def _field(self, role: str) -> Any:
        return get({plain_name(name): value for name, value in self._fields.items()}, *ROLES[role])


class _Step(RunnableGenerator[Any, Any]):
    """Hides its input from LangChain, which reads that to its end, beside the guard's thread, if the reader leaves."""

    def __init__(
        self,
        transform: Callable[[Iterator[Any]], Iterator[Any]],
        atransform: Callable[[AsyncIterator[Any]], AsyncIterator[Any]],
    ) -> None:
        super().__init__(transform, atransform, name="citetrace")
        self._guard = transform

    def transform(self, input: Iterator[Any], config: RunnableConfig | None = None, **_: Any) -> Iterator[Any]:
        def guard(_: Iterator[Any]) -> Iterator[Any]:
            yield from self._guard(input)

        return RunnableGenerator(guard, name=self.name).stream({}, config)


def guarding_step(stream: Callable[..., Stream], astream: Callable[..., AsyncStream]) -> Runnable[Any, Any]:
    """Make the step from a checker's two methods."""

    def transform(chunks: Iterator[Any]) -> Iterator[AddableDict]:
        seen = _Chunks()
        any(map(seen.add, chunks))

        def deltas() -> Iterator[str]:
            yield seen.take_text()
            for chunk in chunks:
                seen.add(chunk)
                yield seen.take_text()

        with stream(deltas(), **seen.arguments()) as guarded:
            yield seen.take_others()
            yield from (AddableDict({seen.key: text}) for text in guarded)
        yield seen.last(guarded.result)

    async def atransform(chunks: AsyncIterator[Any]) -> AsyncIterator[AddableDict]:
        seen = _Chunks()
        async for chunk in chunks:
            if seen.add(chunk):
                break

        async def deltas() -> AsyncIterator[str]:
            yield seen.take_text()
            async for chunk in chunks:
                seen.add(chunk)
                yield seen.take_text()

        async with astream(deltas(), **seen.arguments()) as guarded:
            yield seen.take_others()
            async for text in guarded:
                yield AddableDict({seen.key: text})
        yield seen.last(guarded.result)

    return _Step(transform, atransform)
