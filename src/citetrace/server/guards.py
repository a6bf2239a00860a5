"""Refuse a request before it reaches a route: a foreign host or origin, a bad key, an oversized body."""

import ipaddress
import re
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from citetrace.io.records import DEFAULT_LIMITS, Limits

SCRIPTS_PATH = "/page/scripts/"
_OPEN_PATHS = ("/", "/health", "/live", "/ready")
_BEARER = re.compile(r"\Abearer +", re.IGNORECASE)


@dataclass(frozen=True)
class Policy:
    """Whether only local requests are served, the key if any, the largest body, and the limits on what it holds."""

    loopback: bool
    api_key: str | None
    body_bytes: int
    limits: Limits = DEFAULT_LIMITS


def is_loopback(host: str | None) -> bool:
    """Say whether a host name or address means this machine."""
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal_response(error: HTTPException) -> JSONResponse:
    """Give the cause as `detail`, and where an OpenAI client looks for it."""
    return JSONResponse({"detail": error.detail, "error": {"message": error.detail}}, error.status_code, error.headers)


class Guard:
    """ASGI middleware that enforces a `Policy`."""

    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            return await refusal_response(refusal)(scope, receive, send)
        received = 0

        async def counting() -> Message:  # a chunked body does not say its length
            nonlocal received
            message = await receive()
            received += len(message.get("body") or message.get("text") or message.get("bytes") or "")
            if received > self._policy.body_bytes:
                raise self._too_large()
            return message

        return await self._app(scope, counting, send)

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        policy, host = self._policy, headers.get("host", "")
        # On loopback there may be no key, so other sites' pages must not get in through the browser.
        if policy.loopback and not is_loopback(_host_name(f"//{host}")):
            return HTTPException(400, "the Host header must name this machine")
        if not policy.api_key and "origin" in headers and not is_loopback(_host_name(headers["origin"])):
            return HTTPException(403, "requests from other sites are refused")
        if policy.api_key and path not in _OPEN_PATHS and not path.startswith(SCRIPTS_PATH):
            given = headers.get("x-api-key") or _BEARER.sub("", headers.get("authorization", ""))
            if not secrets.compare_digest(given.encode("latin-1"), policy.api_key.encode()):
                cause = "wrong." if given else "missing. Send it as Authorization: Bearer KEY."
                return HTTPException(401, f"The API key is {cause}", {"WWW-Authenticate": "Bearer"})
        return self._too_large() if int(headers.get("content-length", 0)) > policy.body_bytes else None

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"the body is over the limit of {self._policy.body_bytes:,} bytes")


def _host_name(address: str) -> str | None:
    try:
        return urlsplit(address).hostname
    except ValueError:
        return None
