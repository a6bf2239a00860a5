"""The one OpenAI-compatible server that the proxy calls."""

import os
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress

import httpx2
from fastapi import HTTPException, Request

from citetrace.errors import CitetraceError

UPSTREAM_KEY_VARIABLE = "CITETRACE_UPSTREAM_API_KEY"
_TIMEOUT = httpx2.Timeout(600, connect=10)
# These describe one connection or one encoding of the body, or the server writes its own.
_NOT_PASSED = {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "upgrade"}
_NOT_PASSED |= {"transfer-encoding", "content-length", "content-encoding", "accept-encoding", "expect", "host"}
_NOT_PASSED |= {"date", "server", "alt-svc", "origin"}


def passed_on(headers: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes, bytes]]:
    """Leave out the headers that belong to one hop."""
    return ((name.lower(), value) for name, value in headers if name.decode("latin-1").lower() not in _NOT_PASSED)


class Upstream:
    """Forwards requests under `url`. `own_key` is this server's, and never leaves it."""

    def __init__(self, url: str, own_key: str | None) -> None:
        self._url, self._own_key = _base_url(url), own_key and own_key.encode()
        self._key = os.environ.get(UPSTREAM_KEY_VARIABLE)
        # A bare transport follows no redirect, keeps no cookies and takes no proxy from the environment.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2)
        self._transport = httpx2.AsyncHTTPTransport(verify=ssl.create_default_context(), limits=limits)

    @asynccontextmanager
    async def forward(self, request: Request, path: str, body: bytes = b"") -> AsyncIterator[httpx2.Response]:
        """Send a client's request on, and give the reply with its body unread."""
        query = b"&".join(filter(None, [self._url.query, request.scope["query_string"]]))
        url = self._url.copy_with(path=f"{self._url.path.rstrip('/')}/{path}", query=query or None)
        headers = {name: value for name, value in passed_on(request.headers.raw) if not self._is_own_key(value)}
        headers |= {b"authorization": f"Bearer {self._key}".encode()} if self._key else {}
        timeout = {"timeout": _TIMEOUT.as_dict()}
        sent = httpx2.Request(request.method, url, headers=list(headers.items()), content=body, extensions=timeout)
        try:
            reply = await self._transport.handle_async_request(sent)
            reply.request = sent
            try:
                if reply.has_redirect_location:  # the client would follow it, past the guard
                    raise HTTPException(502, "the upstream answered with a redirect; give --upstream its final URL")
                yield reply
            finally:
                await reply.aclose()
        except httpx2.RequestError as error:
            status = 504 if isinstance(error, httpx2.TimeoutException) else 502
            raise HTTPException(status, f"the upstream did not answer ({type(error).__name__})") from None

    def _is_own_key(self, value: bytes) -> bool:
        return bool(self._own_key) and self._own_key in (value, value.partition(b" ")[2].strip())


def _base_url(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        if (parsed := httpx2.URL(url)).userinfo:
            raise CitetraceError(f"put the upstream's key in {UPSTREAM_KEY_VARIABLE}, not in its URL")
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise CitetraceError("--upstream must be a base URL, such as http://localhost:8080/v1")
