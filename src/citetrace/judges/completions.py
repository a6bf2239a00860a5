"""Send one message to an OpenAI-compatible endpoint, and get its reply or the cause of its failure."""

import json
import os
import textwrap
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

from citetrace import defaults
from citetrace.errors import CitetraceError, require
from citetrace.io.fields import get

_BAD_GATEWAY = 502


@dataclass(frozen=True)
class Pacing:
    """How fast requests are sent, and how long and how often each is tried."""

    timeout: float = defaults.JUDGE_TIMEOUT
    retries: int = defaults.JUDGE_RETRIES
    requests_per_minute: float | None = None
    concurrency: int = defaults.JUDGE_CONCURRENCY
    stop_on_timeout: bool = False  # without asking whether only that document is slow


@dataclass(frozen=True)
class Reply:
    """The text of a completion, and why it ended."""

    text: str
    finish_reason: str | None
    reasoned_apart: bool  # the server took the thoughts out of the text


@dataclass(frozen=True)
class Fault:
    """Why a request got no completion."""

    cause: str
    status: int | None = None
    timed_out: bool = False


class Endpoint:
    """One model at a base URL, or at the whole URL of its chat completions, asked with $OPENAI_API_KEY if set."""

    def __init__(self, model: str, url: str, pacing: Pacing) -> None:
        self._openai = openai = require("openai", "the endpoint judge", extra="endpoint")
        self._model, self._key = model, os.environ.get("OPENAI_API_KEY", "")
        parts, self.host = _split(url)
        path, query = parts.path.rstrip("/").removesuffix("/chat/completions"), dict(parse_qsl(parts.query, True))
        pace = [_rate_limiter(pacing.requests_per_minute)] if pacing.requests_per_minute else []
        self._client = openai.OpenAI(
            # The client would put its path after the query.
            base_url=parts._replace(path=path, query="", fragment="").geturl(),
            default_query=query,
            api_key=self._key or "none",
            default_headers={"api-key": self._key} if self._key and "api-version" in query else {},  # Azure's
            timeout=pacing.timeout,
            max_retries=pacing.retries,
            # Hooks on the transport also act on the client's own retries.
            http_client=openai.DefaultHttpxClient(event_hooks={"request": pace, "response": [_correct_status]}),
        )

    def complete(self, message: str, temperature: float | None) -> Reply | Fault:
        """Ask, with the client's retries. With no temperature the model samples at its own."""
        settings = {} if temperature is None else {"temperature": temperature}
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=[{"role": "user", "content": message}], **settings
            )
        except self._openai.APIStatusError as error:
            body = _json(error.response.content)
            said = _error_in(body) or body or error.response.text
            cause = self._short(get(said, "message", "detail") or said or "no cause was given")
            return Fault(f"{cause} (status {error.status_code})", error.status_code)
        except self._openai.APIError as error:
            return Fault(self._short(error.message), timed_out=isinstance(error, self._openai.APITimeoutError))
        return _reply(_json(response.content)) or Fault("it did not reply with a chat completion; check its URL")

    def _short(self, cause: object) -> str:
        text = str(cause).replace(self._key, "[key]") if len(self._key) > 8 else str(cause)
        return textwrap.shorten(text[:2000], 200).rstrip(".")


def _split(url: str) -> tuple[SplitResult, str]:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return parts, parts.hostname + (f":{parts.port}" if parts.port else "")
    raise CitetraceError("the endpoint's URL must look like http://localhost:8000/v1")


def _json(content: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(content)
    return None


def _first(listed: Any) -> Any:
    return next(iter(listed), None) if isinstance(listed, list) else listed


def _error_in(body: Any) -> Any:
    """Find the error that a body reports: as a whole, under "error", or in its choice."""
    body = _first(body)
    choice = _first(get(body, "choices"))
    if error := get(body, "error") or get(choice, "error"):
        return error
    if get(choice, "finish_reason") == "error":
        return "the model failed while it wrote"
    return body if get(body, "object") == "error" else None


def _correct_status(response: Any) -> None:
    """Give a success that carries an error that error's status, so that it is retried and reported like any other."""
    if response.is_success and (error := _error_in(_json(response.read()))):
        code = str(get(error, "code"))
        response.status_code = int(code) if code in map(str, range(400, 600)) else _BAD_GATEWAY


def _reply(body: Any) -> Reply | None:
    choice = _first(get(body, "choices"))
    message, finish_reason = get(choice, "message"), get(choice, "finish_reason")
    if not isinstance(message, dict) and finish_reason != "content_filter":
        return None
    content = get(message, "content")
    parts = content if isinstance(content, list) else [content]
    spoken = [part for part in parts if get(part, "type") in (None, "text", "output_text") and not get(part, "thought")]
    texts = (get(part, "text") if isinstance(part, dict) else part for part in spoken)
    return Reply(
        "".join(text for text in texts if isinstance(text, str)),
        "content_filter" if get(message, "refusal") else finish_reason,
        len(spoken) < len(parts) or bool(get(message, "reasoning_content") or get(message, "reasoning")),
    )


def _rate_limiter(per_minute: float) -> Callable[[Any], None]:
    lock, earliest = threading.Lock(), 0.0

    def wait(_request: Any) -> None:
        nonlocal earliest
        with lock:
            time.sleep(max(0.0, earliest - time.monotonic()))
            earliest = time.monotonic() + 60 / per_minute

    return wait
