"""Check answers on a running `citetrace serve`, with no model in this process."""

import asyncio
import json
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Generator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import copy_context
from typing import Any

import httpx2
from websockets.asyncio.client import connect as aconnect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import connect

from citetrace.check.display import OnFlag, require_on_flag
from citetrace.check.guarded import AsyncStream, Release, Stream, close_deltas
from citetrace.check.result import Result
from citetrace.defaults import KEY_VARIABLE
from citetrace.errors import CitetraceError
from citetrace.io.chat import text_of
from citetrace.io.shapes import Layout, gather_record


class Client:
    """Has `Checker`'s `check`, `acheck`, `stream` and `astream`, which a server carries out. It imports no torch.

    Args:
        url: Where `citetrace serve` listens, as in "http://localhost:8000".
        api_key: The server's key; by default `$CITETRACE_API_KEY`.
        timeout: The seconds to wait for a result, or for a stream's connection.

    Whatever the server refuses, and a server that cannot be reached, raise `CitetraceError`.
    """

    def __init__(self, url: str, *, api_key: str | None = None, timeout: float = 600) -> None:
        if not url.startswith(("http://", "https://")):
            raise CitetraceError("the server's URL must look like http://localhost:8000")
        key = api_key or os.environ.get(KEY_VARIABLE)
        self._url, self._timeout = url.rstrip("/").removesuffix("/v1"), timeout
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._socket: dict[str, Any] = {"uri": f"ws{self._url.removeprefix('http')}/v1/stream", "max_size": None}
        self._socket |= {"additional_headers": self._headers, "open_timeout": timeout}
        self._socket["max_queue"] = None  # a full queue would leave pings unanswered while the reader is slow
        self._tls = httpx2.create_ssl_context()  # slow to make

    def check(
        self,
        record: Any = None,
        /,
        *,
        question: Any = "",
        sources: Any = None,
        answer: Any = None,
        prompt: str | None = None,
        id: str | None = None,
    ) -> Result:
        """Check one answer, as `Checker.check` does."""
        given = {"id": id, "question": question, "sources": sources, "answer": answer, "prompt": prompt}
        with _reaching(), httpx2.Client(verify=self._tls) as http:
            return _result(http.post(**self._request(record, given)))

    async def acheck(self, record: Any = None, /, **fields: Any) -> Result:
        """Do `check` without blocking the event loop. Cancelling the task stops the server's work."""
        with _reaching():
            async with httpx2.AsyncClient(verify=self._tls) as http:
                return _result(await http.post(**self._request(record, fields)))

    def stream(self, deltas: Iterable[Any], *, sources: Any, question: Any = "", on_flag: OnFlag = "mark") -> Stream:
        """Guard an answer while it is written, as `Checker.stream` does. Sources without ids count from 1."""
        return Stream(self._releases(deltas, _opening(sources, question, on_flag)), deltas)

    def astream(
        self, deltas: AsyncIterable[Any], *, sources: Any, question: Any = "", on_flag: OnFlag = "mark"
    ) -> AsyncStream:
        """Do `stream` for `async for`."""
        return AsyncStream(self._areleases(deltas, _opening(sources, question, on_flag)), deltas)

    def _request(self, record: Any, given: dict[str, Any]) -> dict[str, Any]:
        fields = gather_record(record, given, Layout())
        body = fields.model_dump_json(exclude=None if isinstance(fields.prompt, str) else {"prompt"})
        headers = self._headers | {"Content-Type": "application/json"}
        return {"url": f"{self._url}/v1/check", "content": body, "headers": headers, "timeout": self._timeout}

    def _releases(self, deltas: Iterable[Any], opening: str) -> Generator[Release, None, None]:
        raised: list[BaseException] = []

        def send() -> None:
            try:
                with _closed_on_failure(deltas):
                    socket.send(opening)
                    for delta in deltas:
                        socket.send(json.dumps(text_of(delta)))
                socket.send("null")
            except BaseException as error:
                raised.append(error)
                socket.close()

        with _closed_on_failure(deltas), _reaching():
            socket = connect(**self._socket)
        with socket, suppress(ConnectionClosed):
            threading.Thread(target=copy_context().run, args=[send], daemon=True).start()
            for release in map(_release, socket):
                yield release
                if release.result:
                    return
        raise _why_cut(raised, socket.close_reason)

    async def _areleases(self, deltas: AsyncIterable[Any], opening: str) -> AsyncGenerator[Release, None]:
        raised: list[BaseException] = []

        async def send() -> None:
            try:
                async with _aclosed_on_failure(deltas):
                    await socket.send(opening)
                    async for delta in deltas:
                        await socket.send(json.dumps(text_of(delta)))
                await socket.send("null")
            except BaseException as error:
                raised.append(error)
                await socket.close()

        async with _aclosed_on_failure(deltas):
            with _reaching():
                socket = await aconnect(**self._socket)
        sending = asyncio.create_task(send())
        try:
            with suppress(ConnectionClosed):
                async for message in socket:
                    yield (release := _release(message))
                    if release.result:
                        return
            raise _why_cut(raised, socket.close_reason)
        finally:
            if not raised:  # or it is closing the socket already
                sending.cancel()
            await asyncio.wait([sending, asyncio.create_task(socket.close())])


@contextmanager
def _closed_on_failure(deltas: Iterable[Any]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        getattr(deltas, "close", lambda: None)()
        raise


@asynccontextmanager
async def _aclosed_on_failure(deltas: AsyncIterable[Any]) -> AsyncIterator[None]:
    try:
        yield
    except BaseException:
        await close_deltas(deltas)
        raise


def _why_cut(raised: list[BaseException], reason: str | None) -> BaseException:
    if raised and not isinstance(raised[0], ConnectionClosed):
        return raised[0]
    # A server that refuses a long message may reset the connection before its reason is read.
    return CitetraceError(f"the server closed the stream: {reason or 'it stopped, or the sources are over its limit'}")


def _opening(sources: Any, question: Any, on_flag: OnFlag) -> str:
    require_on_flag(on_flag)
    record = gather_record(None, {"question": question, "sources": sources, "answer": ""}, Layout())
    return json.dumps(record.model_dump(include={"sources", "question"}) | {"on_flag": on_flag})


def _release(message: str | bytes) -> Release:
    if "error" in (data := json.loads(message)):
        raise CitetraceError(data["error"])
    return Release.model_validate(data)


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except InvalidStatus as error:
        raise _refusal(error.response.status_code, bytes(error.response.body)) from None
    except (httpx2.RequestError, httpx2.InvalidURL, WebSocketException, OSError) as error:
        raise CitetraceError(f"the server did not answer: {str(error) or type(error).__name__}") from None


def _result(response: httpx2.Response) -> Result:
    with suppress(ValueError):
        if response.is_success:
            return Result.model_validate_json(response.content)
    raise _refusal(response.status_code, response.content)


def _refusal(status: int, body: bytes) -> CitetraceError:
    with suppress(KeyError, TypeError, ValueError):
        return CitetraceError(f"the server answered {status}: {json.loads(body)['detail']}")
    return CitetraceError(f"the server answered {status}, and not as citetrace does; check its URL")
