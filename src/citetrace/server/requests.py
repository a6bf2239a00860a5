"""What every route does with a request: read its JSON, drop its work if the client leaves, and name a failure."""

import asyncio
import json
import traceback
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from citetrace.errors import CitetraceError
from citetrace.io.json_rows import depth
from citetrace.io.records import Limits
from citetrace.server.metrics import log

_Done = TypeVar("_Done")
_CLIENT_LEFT = 499


def read_json(body: bytes | str, limits: Limits) -> Any:
    """Parse a body, or refuse it with 422."""
    try:
        data = json.loads(body)
        limits.require("nesting", depth(data))
    except json.JSONDecodeError as error:
        raise HTTPException(422, f"broken JSON at character {error.pos}") from None
    except UnicodeDecodeError as error:
        raise HTTPException(422, f"broken JSON: byte {error.start + 1} is not UTF-8") from None
    except CitetraceError as error:
        raise HTTPException(422, str(error)) from None
    except (RecursionError, ValueError):
        raise HTTPException(422, "the JSON is nested too deeply or has a huge number") from None
    return data


class JsonRoute(APIRoute):
    """Reads its body with `read_json`. FastAPI's own reading has no limit, and answers some faults with 400."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_strictly


class _JsonRequest(Request):
    async def json(self) -> Any:
        return read_json(await self.body(), self.app.state.limits)


async def unless_disconnected(work: Awaitable[_Done], request: Request) -> _Done:
    """Await work, or cancel it if the client leaves. The body is read, so any further message is a disconnect."""
    done, left = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        either: list[asyncio.Future[Any]] = [done, left]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not done.done():
            raise HTTPException(_CLIENT_LEFT)
        if (error := done.exception()) and not isinstance(error, CitetraceError | HTTPException):
            raise HTTPException(500, cause_of(error))
        return done.result()
    finally:
        left.cancel()
        done.cancel()


def cause_of(error: BaseException) -> str:
    """Say why work failed. An unforeseen error is logged without its message, which may quote the request."""
    if isinstance(error, CitetraceError):
        return str(error)
    if isinstance(error, HTTPException):
        return error.detail
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return "the request failed; the server's log says where"
