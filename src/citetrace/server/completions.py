"""Guard the text of a chat completion, whole or as a stream of chunks, and leave all else in it as it is."""

import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

import httpx2

import citetrace
from citetrace.check.display import OnFlag
from citetrace.io.chat import text_of
from citetrace.server.requests import cause_of

Json = dict[str, Any]
OnError = Literal["pass", "block"]

_DONE = "[DONE]"
_CUT = "the upstream's stream ended before the answer did"
_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint")


@dataclass(frozen=True)
class Guarding:
    """How one request's reply is guarded. With an `unchecked` reason it is passed through."""

    checker: "citetrace.Checker"
    question: Any
    sources: Any
    on_flag: OnFlag
    on_error: OnError
    unchecked: str | None
    count: Callable[["citetrace.Result"], None]

    def without_text(self) -> Json:
        """Report on a choice that is not checked."""
        return _unchecked(self.unchecked or "the reply has no text")

    def checked(self, result: "citetrace.Result") -> Json:
        """Report on a choice that was checked."""
        self.count(result)
        return result.model_dump()

    def failed(self, error: Exception) -> Json:
        """Report on a choice whose check failed."""
        fate = "withheld" if self.on_error == "block" else "passed unchecked"
        return _unchecked(f"checking failed, so the text was {fate}") | {"error": cause_of(error)}

    def finish(self, choice: Json, report: Json) -> None:
        """Make a choice say that its text was withheld, and take out the tokens that would show what was dropped."""
        blocked = "error" in report and self.on_error == "block"
        if blocked and choice.get("finish_reason"):
            choice["finish_reason"] = "content_filter"
        if (blocked or self.on_flag == "drop") and not self.unchecked and choice.get("logprobs"):
            choice["logprobs"] = None


def _unchecked(why: str) -> Json:
    return {"status": "unchecked", "score": None, "warnings": [why]}


def _attach(holder: Json, reports: dict[int, Json]) -> None:
    """Put the first choice's report under "citetrace", and with several choices all of them too."""
    ordered = [reports[index] for index in sorted(reports)]
    holder |= {"citetrace": ordered[0]} | ({"citetrace_choices": ordered} if len(ordered) > 1 else {})


async def guard_completion(completion: Json, how: Guarding) -> Json:
    """Guard each choice of a whole completion, in place."""
    reports = {0: how.without_text()}
    for index, choice in enumerate(completion["choices"]):
        message, reports[index] = choice["message"], how.without_text()
        if not how.unchecked and (answer := text_of(message.get("content"))):
            try:
                result = await how.checker.acheck(question=how.question, sources=how.sources, answer=answer)
                message["content"], reports[index] = result.text(how.on_flag), how.checked(result)
            except Exception as error:
                message["content"], reports[index] = answer * (how.on_error == "pass"), how.failed(error)
        how.finish(choice, reports[index])
    _attach(completion, reports)
    return completion


async def until_none(queue: asyncio.Queue[str | None]) -> AsyncIterator[str]:
    """Yield what is put in a queue, up to None."""
    while (text := await queue.get()) is not None:
        yield text


class _Choice:
    """One choice's text on its way through the guard. The upstream is never kept waiting for it."""

    def __init__(self, how: Guarding, emit: Callable[[str], Awaitable[None]], tasks: asyncio.TaskGroup) -> None:
        self._how, self._emit, self._text, self._ended = how, emit, "", False
        self._deltas: asyncio.Queue[str | None] = asyncio.Queue()
        self.report = tasks.create_task(self._guard())

    def add(self, delta: str) -> None:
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

    def __init__(self, how: Guarding, send: Callable[[str], Awaitable[None]]) -> None:
        self._how, self._send = how, send
        self._choices: dict[int, _Choice | None] = {}
        self._finished: set[int] = set()
        self._held: list[Json] = []
        self._envelope: Json = {}

    async def run(self, events: AsyncIterable[httpx2.ServerSentEvent]) -> None:
        """Relay a whole stream. One that is cut short ends with an error, after the text that it had."""
        async with asyncio.TaskGroup() as tasks:
            done = await self._read(events, tasks)
            for choice in filter(None, self._choices.values()):
                choice.end()
        reports = {i: one.report.result() if one else self._how.without_text() for i, one in self._choices.items()}
        if not done and not (self._finished and self._finished >= reports.keys()):
            for report in reports.values():
                report["warnings"] = [*report["warnings"], _CUT]
            if not any("error" in chunk for chunk in self._held):
                self._held.append({"error": {"message": _CUT, "type": "upstream_error"}})
        with_choices = [chunk for chunk in self._held if chunk.get("choices") and "error" not in chunk]
        if not with_choices:
            with_choices.append(self._chunk(0, {}))
            self._held.insert(0, with_choices[0])
        for choice in (choice for chunk in with_choices for choice in chunk["choices"]):
            self._how.finish(choice, reports[choice.get("index", 0)] if reports else {})
        _attach(with_choices[-1], reports or {0: self._how.without_text()})
        for data in [*map(json.dumps, self._held), *[_DONE] * done]:
            await self._send(data)

    async def _read(self, events: AsyncIterable[httpx2.ServerSentEvent], tasks: asyncio.TaskGroup) -> bool:
        """Take chunks until the stream ends, and say whether it ended with [DONE]."""
        try:
            async for event in events:
                if event.data == _DONE:
                    return True
                if event.data:
                    await self._take(json.loads(event.data), tasks)
        except (httpx2.RequestError, AttributeError, TypeError, ValueError):
            pass  # a broken connection, or what is no chunk; the caller reports both as a cut
        return False

    async def _take(self, chunk: Json, tasks: asyncio.TaskGroup) -> None:
        self._envelope |= {name: chunk[name] for name in _ENVELOPE if chunk.get(name)}
        texts: dict[int, str] = {}
        for choice in chunk.get("choices") or ():
            index, delta = choice.get("index", 0), choice.get("delta") or {}
            texts[index] = "" if self._how.unchecked else text_of(delta.get("content"))
            delta |= {"content": ""} if texts[index] else {}
            self._finished |= {index} if choice.get("finish_reason") else set()
            self._how.finish(choice, {})
        if "error" in chunk or (self._finished & texts.keys() if texts else self._held or chunk.get("usage")):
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

    def _chunk(self, index: int, delta: Json) -> Json:
        return self._envelope | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]}
