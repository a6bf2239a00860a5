"""A LangChain step that guards the answer in a stream of dicts, and keeps streaming."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from langchain_core.runnables import AddableDict, Runnable, RunnableGenerator

from citetrace.check.guarded import AsyncStream, Stream
from citetrace.errors import CitetraceError
from citetrace.io.chat import text_of
from citetrace.io.frameworks import get
from citetrace.io.shapes import ROLES


class _Chunks:
    """Sorts a chain's chunks into the answer's text and everything else."""

    def __init__(self) -> None:
        self.key = ""  # of the answer
        self._fields, self._unsent, self._text = AddableDict(), AddableDict(), ""

    def add(self, chunk: Any) -> bool:
        """Take a chunk, and say whether the sources are there and the answer has begun."""
        if not isinstance(chunk, Mapping):
            raise CitetraceError(f"the step takes dicts with sources and an answer, not {type(chunk).__name__}")
        self.key = self.key or next((name for name in ROLES["answer"] if name in chunk), "")
        others = AddableDict({name: value for name, value in chunk.items() if name != self.key})
        self._fields, self._unsent = self._fields + others, self._unsent + others
        self._text += text_of(chunk.get(self.key))
        return bool(self.key) and get(self._fields, *ROLES["sources"]) is not None

    def arguments(self) -> dict[str, Any]:
        if not self.key:
            raise CitetraceError("missing field 'answer'")
        return {role: get(self._fields, *ROLES[role]) for role in ("sources", "question")}

    def take_text(self) -> str:
        text, self._text = self._text, ""
        return text

    def take_others(self) -> AddableDict:
        others, self._unsent = self._unsent, AddableDict()
        return others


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
        yield seen.take_others() + AddableDict({seen.key: "", "citetrace": guarded.result})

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
        yield seen.take_others() + AddableDict({seen.key: "", "citetrace": guarded.result})

    return RunnableGenerator(transform, atransform, name="citetrace")
