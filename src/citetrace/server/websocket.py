"""Guard a client's own stream, over a WebSocket. docs/guarding.md has the messages."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool

from citetrace.check.display import OnFlag
from citetrace.check.guarded import AsyncStream, Release
from citetrace.errors import CitetraceError, describe
from citetrace.server.chunks import until_none
from citetrace.server.metrics import Metrics
from citetrace.server.requests import cause_of, read_json
from citetrace.server.service import Service

_IDLE_SECONDS = 600
_DELTA: TypeAdapter[str | None] = TypeAdapter(str | None)


class _Opening(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sources: Any
    question: Any = ""
    on_flag: OnFlag = "mark"


async def guard_socket(socket: WebSocket, service: Callable[[], Service], metrics: Metrics) -> None:
    """Take the sources, then deltas up to null. Send each release, or the error that ends the stream."""
    await socket.accept()
    try:
        try:
            with service().checks.admitted():
                await _converse(socket, service(), metrics)
        except WebSocketDisconnect:
            return
        except Exception as error:
            await socket.send_json({"error": _cause(error)})
        await socket.close()
    except (WebSocketDisconnect, RuntimeError):
        pass  # the client has left


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return describe(error)
    return cause_of(error)


async def _converse(socket: WebSocket, service: Service, metrics: Metrics) -> None:
    deltas: asyncio.Queue[str | None] = asyncio.Queue()

    async def receive() -> Any:
        message = await socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return read_json(message.get("text") or message.get("bytes") or "", service.parser.limits)

    async def receive_in_time() -> Any:
        try:
            return await asyncio.wait_for(receive(), _IDLE_SECONDS)
        except TimeoutError:
            raise CitetraceError(f"nothing came for {_IDLE_SECONDS} seconds") from None

    async def listen() -> None:
        while (delta := _DELTA.validate_python(await receive_in_time())) is not None:
            deltas.put_nowait(delta)
        deltas.put_nowait(None)
        await receive()  # raises when the client leaves
        raise CitetraceError("a message came after the end of the answer")

    async def answer(stream: AsyncStream) -> None:
        async with stream:
            async for text in stream:
                await socket.send_text(Release(text=text, end=stream.checked).model_dump_json())
        assert stream.result
        metrics.count(stream.result)
        await socket.send_text(Release(text="", end=stream.checked, result=stream.result).model_dump_json())

    opening = _Opening.model_validate(await receive_in_time())
    stream = await run_in_threadpool(service.checker.astream, until_none(deltas), **dict(opening))
    tasks = [asyncio.create_task(answer(stream)), asyncio.create_task(listen())]
    try:
        await next(iter(asyncio.as_completed(tasks)))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
