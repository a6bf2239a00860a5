"""The routes that stand in front of an OpenAI-compatible server."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

import httpx2
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from citetrace.check.display import OnFlag
from citetrace.errors import CitetraceError
from citetrace.io.chat import read_messages
from citetrace.io.fields import get
from citetrace.server.chunks import ChunkRelay
from citetrace.server.completions import Guarding, OnError, guard_completion
from citetrace.server.metrics import Metrics
from citetrace.server.requests import unless_disconnected
from citetrace.server.service import Service
from citetrace.server.upstream import Upstream, passed_on


@dataclass(frozen=True)
class Proxy:
    """The upstream, and what is done with flagged text and when checking fails."""

    upstream: Upstream
    on_flag: OnFlag
    on_error: OnError


class GuardOptions(BaseModel):
    """What a request tells the guard. It is not forwarded."""

    model_config = ConfigDict(extra="forbid")

    sources: Any = None
    on_flag: OnFlag | None = None


class ChatRequest(BaseModel):
    """A request for a chat completion. Its other fields are the upstream's."""

    model_config = ConfigDict(extra="allow")

    messages: list[dict[str, Any]]
    citetrace: GuardOptions | None = None


def add_proxy(app: FastAPI, service: Callable[[], Service], proxy: Proxy, metrics: Metrics) -> None:
    """Add the two routes."""

    def guarding(body: ChatRequest, ready: Service) -> Guarding:
        """Find the sources, and refuse bad ones before the upstream is paid for an answer."""
        options = body.citetrace or GuardOptions()
        how = Guarding(ready.checker, "", [], options.on_flag or proxy.on_flag, proxy.on_error, None, metrics.count)
        if get(get(body, "response_format"), "type") in ("json_object", "json_schema"):
            return replace(how, unchecked="the reply is JSON, which is not checked")
        try:
            question, found = read_messages(body.messages)
            sources = found if options.sources is None else options.sources
            record = ready.parser.answer({"question": question, "sources": sources, "answer": ""}).record
        except CitetraceError as error:
            # Messages that the guard cannot read may still be a good request for the upstream.
            if proxy.on_error == "block" or options.sources is not None:
                raise
            return replace(how, unchecked="the messages could not be read, so the text was passed", error=str(error))
        unchecked = None if record.sources else "no sources were given or found in the messages"
        return replace(how, question=question, sources=sources, unchecked=unchecked)

    @app.post("/v1/chat/completions")
    async def complete(body: ChatRequest, request: Request) -> Response:
        """Get a completion from the upstream, with its text guarded and the result under `citetrace`."""
        ready = service()
        how = await run_in_threadpool(guarding, body, ready)
        forwarded = json.dumps(body.model_dump(exclude={"citetrace"})).encode()

        async def respond(send: Send) -> None:
            with ready.checks.admitted():
                async with proxy.upstream.forward(request, "chat/completions", forwarded) as reply:
                    await _relay(reply, how, send)

        return _Deferred(respond)

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        """List the upstream's models."""
        async with proxy.upstream.forward(request, "models") as reply:
            response = Response(await reply.aread(), reply.status_code)
        response.raw_headers += passed_on(reply.headers.raw)
        return response


class _Deferred(Response):
    """A response that is made while it is sent, and given up when the client leaves."""

    def __init__(self, respond: Callable[[Send], Awaitable[None]]) -> None:
        super().__init__()
        self._respond = respond

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        begun = False

        async def noting(message: Any) -> None:
            nonlocal begun
            begun = True
            await send(message)

        try:
            await unless_disconnected(self._respond(noting), Request(scope, receive))
        except HTTPException:
            if not begun:
                raise
        if begun:
            await send({"type": "http.response.body"})


async def _relay(reply: httpx2.Response, how: Guarding, send: Send) -> None:
    """Send the upstream's status, headers and body on. A completion's text is guarded, and an error is untouched."""
    start = {"type": "http.response.start", "status": reply.status_code, "headers": list(passed_on(reply.headers.raw))}

    def write(body: bytes) -> Awaitable[None]:
        return send({"type": "http.response.body", "body": body, "more_body": True})

    if reply.is_success and reply.headers.get("content-type", "").lower().startswith("text/event-stream"):
        await send(start)
        return await ChunkRelay(how, write).run(httpx2.EventSource(reply))
    body = await reply.aread()
    try:
        if reply.is_success and not get(completion := json.loads(body), "error"):
            body = json.dumps(await guard_completion(completion, how)).encode()
    except (AttributeError, KeyError, TypeError, ValueError):
        raise HTTPException(502, "the upstream's reply is not a chat completion") from None
    await send(start)
    return await write(body)
