"""A judge behind any OpenAI-compatible endpoint."""

import os
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from citetrace import defaults
from citetrace.errors import CitetraceError, require
from citetrace.judges.judge import ATTESTATION, Judge, Pair, Trial, Wording

_REFUSED = (400, 413, 422)
_RESUME = ". Run again to go on from here"
_HARMLESS = Pair("The door is red.", "The door is red.")


@dataclass(frozen=True)
class Pacing:
    """How fast requests are sent, and how long and how often each is tried."""

    timeout: float = defaults.JUDGE_TIMEOUT
    retries: int = defaults.JUDGE_RETRIES
    requests_per_minute: float | None = None
    concurrency: int = defaults.JUDGE_CONCURRENCY


def endpoint_judge(
    model: str, url: str, pacing: Pacing, wording: Wording = ATTESTATION, *, advice: str = _RESUME
) -> Judge:
    """Make a judge that asks a chat endpoint, with $OPENAI_API_KEY if set. `advice` ends a failure's message."""
    openai = require("openai", "the endpoint judge", extra="endpoint")
    host = _host(url)
    pace = [_rate_limiter(pacing.requests_per_minute)] if pacing.requests_per_minute else []
    client = openai.OpenAI(
        base_url=url,
        api_key=os.environ.get("OPENAI_API_KEY") or "none",
        timeout=pacing.timeout,
        max_retries=pacing.retries,
        # A hook on the transport also paces the client's own retries.
        http_client=openai.DefaultHttpxClient(event_hooks={"request": pace}),
    )

    def ask_one(trial: Trial, pair: Pair) -> float | None:
        messages = [{"role": "user", "content": wording.message(pair)}]
        try:
            completion = client.chat.completions.create(model=model, messages=messages, temperature=trial.temperature)
            reply = completion.choices[0].message.content
        except openai.APIError as error:
            if getattr(error, "status_code", None) in _REFUSED and pair is not _HARMLESS:
                ask_one(trial, _HARMLESS)  # raises if the fault is in every request, and not in this document
                return None
            cause = textwrap.shorten(error.message, 200).rstrip(".")
            raise CitetraceError(f"the judge at {host} failed: {cause}{advice}") from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise CitetraceError(f"the judge at {host} did not reply with a chat completion; check its URL") from None
        verdict = wording.read(reply) if isinstance(reply, str) else None
        return None if verdict is None else float(verdict)

    def ask(pairs: Sequence[Pair], trial: Trial) -> Iterator[float | None]:
        with ThreadPoolExecutor(pacing.concurrency) as pool:
            yield from pool.map(partial(ask_one, trial), pairs)

    return Judge(f"endpoint:{model}", [url, wording.before, wording.after], ask, "replies")


def _host(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return parts.hostname + (f":{parts.port}" if parts.port else "")
    raise CitetraceError("the endpoint's URL must look like http://localhost:8000/v1")


def _rate_limiter(per_minute: float) -> Callable[[Any], None]:
    lock, earliest = threading.Lock(), 0.0

    def wait(_request: Any) -> None:
        nonlocal earliest
        with lock:
            time.sleep(max(0.0, earliest - time.monotonic()))
            earliest = time.monotonic() + 60 / per_minute

    return wait
