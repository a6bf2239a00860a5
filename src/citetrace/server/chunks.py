"""Guard the text of a streamed chat completion, and leave all else in its chunks as it is."""

import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import suppress

import httpx2

from citetrace.io.fields import get
from citetrace.server.completions import Guarding, Json, attach, split_content
from citetrace.server.requests import cause_of

_DONE = "[DONE]"
_CUT = "the upstream's stream ended before the answer did"
_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")


async def until_none(queue: asyncio.Queue[str | None]) -> AsyncIterator[str]:
    """Yield what is put in a queue, up to None."""
    while (text := await queue.get()) is not None:
        yield text


class _Choice:
    """One choice's text on its way through the guard. The upstream is never kept waiting for it."""

    def __init__(self, how: Guarding, emit: Callable[[str], Awaitable[None]], tasks: asyncio.TaskGroup) -> None:
        self._how, self._emit, self._text, self._ended = how, emit, "", False
        self._half = ""  # of a character that an upstream in UTF-16 cut in two
        self._deltas: asyncio.Queue[str | None] = asyncio.Queue()
        self.report = tasks.create_task(self._guard())

    def add(self, delta: str) -> None:
        delta = (self._half + delta).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        self._half = delta[-1] if "\ud800" <= delta[-1] <= "\udbff" else ""
        delta = delta.removesuffix(self._half)
        self._text += delta
        self._deltas.put_nowait(delta)

    def end(self) -> None:
        self._ended = True
        self._deltas.put_nowait(None)

    async def _guard(self) -> Json:
        how, sent = self._how, 0
        try:
            deltas = until_none(self._deltas)
            async with how.checker.astream(
                deltas, sources=how.sources, question=how.question, on_flag=how.on_flag
            ) as out:
                try:
                    async for text in out:
                        await self._emit(text)
                finally:
                    sent = out.checked
            assert out.result
            return how.checked(out.result)
        except Exception as error:
            report = how.failed(error)
        while how.on_error == "pass" and (sent < len(self._text) or not self._ended):
            if text := self._text[sent:]:
                sent += len(text)
                await self._emit(text)
            else:
                await self._deltas.get()
        return report


class ChunkRelay:
    """Sends each chunk on at once without its text, which follows in chunks of its own once it is checked.

    The chunk that ends a choice, and all after it, wait for that text.
    """

    def __init__(self, how: Guarding, write: Callable[[bytes], Awaitable[None]]) -> None:
        self._how, self._write = how, write
        self._choices: dict[int, _Choice | None] = {}
        self._finished: set[int] = set()
        self._held: list[Json] = []
        self._envelope: Json = {}

    async def run(self, events: AsyncIterable[httpx2.ServerSentEvent]) -> None:
        """Relay a whole stream. One that is cut short ends with an error, after the text that it had."""
        try:
            await self._relay(events)
        except Exception as error:  # the status has been sent, and a silent end would look like a whole answer
            await self._send(json.dumps({"error": {"message": cause_of(error), "type": "server_error"}}))

    async def _relay(self, events: AsyncIterable[httpx2.ServerSentEvent]) -> None:
        async with asyncio.TaskGroup() as tasks:
            done = await self._read(events, tasks)
            for choice in filter(None, self._choices.values()):
                choice.end()
        reports = {i: one.report.result() if one else self._how.without_text() for i, one in self._choices.items()}
        if not done and not (self._finished and self._finished >= reports.keys()):
            for report in reports.values():
                report["warnings"] = [*report["warnings"], _CUT]
            if not any(chunk.get("error") for chunk in self._held):
                self._held.append({"error": {"message": _CUT, "type": "upstream_error"}})
        with_choices = [chunk for chunk in self._held if chunk.get("choices") and not chunk.get("error")]
        if not with_choices:
            with_choices.append(self._chunk(0, {}))
            self._held.insert(0, with_choices[0])
        for index in (index for index in reports.keys() - self._finished if done and self._how.blocks(reports[index])):
            with_choices.append(self._chunk(index, {}, "content_filter"))
            self._held.append(with_choices[-1])
        for choice in (choice for chunk in with_choices for choice in chunk["choices"]):
            self._how.finish(choice, reports.get(choice.get("index") or 0, {}))
        attach(with_choices[-1], reports or {0: self._how.without_text()})
        for data in [*map(json.dumps, self._held), *[_DONE] * done]:
            await self._send(data)

    async def _read(self, events: AsyncIterable[httpx2.ServerSentEvent], tasks: asyncio.TaskGroup) -> bool:
        """Take chunks until the stream ends, and say whether it ended with [DONE]."""
        try:
            async for event in events:
                if event.data.strip() == _DONE:
                    return True
                if _is_aside(event):
                    await self._send(event.data, event.event)
                elif event.data:
                    await self._take(json.loads(event.data), tasks)
        except (httpx2.RequestError, AttributeError, TypeError, ValueError):
            pass  # a broken connection, or what is no chunk; the caller reports both as a cut
        return False

    async def _take(self, chunk: Json, tasks: asyncio.TaskGroup) -> None:
        self._envelope |= {name: chunk[name] for name in _ENVELOPE if chunk.get(name)}
        texts: dict[int, str] = {}
        for choice in chunk.get("choices") or ():
            index, delta = int(choice.get("index") or 0), choice.get("delta") or {}
            text, others = ("", []) if self._how.unchecked else split_content(delta.get("content"))
            texts[index] = texts.get(index, "") + text
            delta |= {"content": others or ""} if text else {}
            self._finished |= {index} if choice.get("finish_reason") else set()
            self._how.finish(choice, {})
        if chunk.get("error") or (self._finished & texts.keys() if texts else self._held or chunk.get("usage")):
            self._held.append(chunk)
        else:
            await self._send(json.dumps(chunk))
        for index, text in texts.items():
            choice = self._choices.setdefault(index, None)
            if text:
                self._choices[index] = choice = choice or _Choice(self._how, self._emitter(index), tasks)
                choice.add(text)

    def _emitter(self, index: int) -> Callable[[str], Awaitable[None]]:
        return lambda text: self._send(json.dumps(self._chunk(index, {"content": text})))

    def _chunk(self, index: int, delta: Json, finish_reason: str | None = None) -> Json:
        return self._envelope | {"choices": [{"index": index, "delta": delta, "finish_reason": finish_reason}]}

    def _send(self, data: str, event: str | None = None) -> Awaitable[None]:
        lines = [f"event: {event}\n"] * bool(event) + [f"data: {line}\n" for line in data.split("\n")]
        return self._write("".join([*lines, "\n"]).encode())


def _is_aside(event: httpx2.ServerSentEvent) -> bool:
    """Say whether an event is no chunk and has a name of its own, as a ping or a report of progress does."""
    with suppress(ValueError):
        if get(json.loads(event.data), "choices", "error"):
            return False
    return event.event not in ("message", "error")
