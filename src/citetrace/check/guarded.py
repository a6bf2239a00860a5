"""What `stream` and `astream` give back: text as it is released, and then the result."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from typing import Any, Self

from citetrace.check.result import Result
from citetrace.io.records import Frozen


class Release(Frozen):
    """The text to show for the answer up to `end`. The last release has the result."""

    text: str
    end: int
    result: Result | None = None


async def close_deltas(deltas: AsyncIterable[Any] | None) -> None:
    """Close an async generator, or an API's stream, that is no longer read."""
    close = getattr(deltas, "aclose", None) or getattr(deltas, "close", None)
    if close and inspect.isawaitable(closing := close()):
        await closing


class _Progress:
    result: Result | None = None  # once the stream has ended
    checked = 0  # the characters of the answer that were dealt with

    def _note(self, release: Release) -> str:
        self.result, self.checked = release.result, release.end
        return release.text


class Stream(_Progress):
    """An iterator of guarded text. Close it, or leave its `with` block, to stop the work."""

    def __init__(self, releases: Generator[Release, None, None], deltas: Iterable[Any] = ()) -> None:
        self._releases, self._unread = releases, deltas  # once the releases have begun, they close the deltas

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        self._unread = ()
        return next(filter(None, map(self._note, self._releases)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop checking, and close the deltas."""
        self._releases.close()
        getattr(self._unread, "close", lambda: None)()


class AsyncStream(_Progress):
    """An async iterator of guarded text. Cancel its task, or leave its `async with` block, to stop the work."""

    def __init__(self, releases: AsyncGenerator[Release, None], deltas: AsyncIterable[Any] | None = None) -> None:
        self._releases, self._unread = releases, deltas

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        self._unread = None
        async for release in self._releases:
            if text := self._note(release):
                return text
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop checking, and close the deltas."""
        await self._releases.aclose()
        await close_deltas(self._unread)
