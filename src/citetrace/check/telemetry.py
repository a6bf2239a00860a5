"""Describe a check on its OpenTelemetry span. docs/observing.md lists the attributes."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager as Within
from contextlib import aclosing
from typing import TypeVar

from opentelemetry.trace import Span, StatusCode
from opentelemetry.util.types import AttributeValue

from citetrace.check.guarded import Release
from citetrace.check.result import Citation, Claim, Result
from citetrace.io.fields import present
from citetrace.io.records import Failure

_Step = TypeVar("_Step")
# OpenTelemetry's own switch for prompts and replies, and the values that put them on spans.
_TEXT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_TEXT_WANTED = ("true", "span_only", "span_and_event")


def describe(span: Span, outcome: Result | Failure) -> None:
    """Set a span's attributes: the status, score and counts, and text only if the environment asks for it."""
    fields: dict[str, AttributeValue | None] = {"id": outcome.id}
    if isinstance(outcome, Failure):
        _fail(span, "CitetraceError")
        texts: dict[str, AttributeValue | None] = {"error": outcome.error}
    else:
        fields |= {"status": outcome.status, "score": outcome.score, "warnings": len(outcome.warnings)}
        fields |= {"detector.name": outcome.detector.name, "detector.hash": outcome.detector.hash}
        fields |= _counts("citations", outcome.citations) | _counts("claims", outcome.claims)
        fields["claims.uncited"] = sum(not claim.cited for claim in outcome.claims)
        flagged = [claim.text or "" for claim in outcome.claims if _is_flagged(claim)]
        texts = {"marked": outcome.marked, "flagged_claims": flagged, "question": outcome.question}
    if os.environ.get(_TEXT_VARIABLE, "").lower() in _TEXT_WANTED:
        fields |= texts
        for key, value in (outcome.meta or {}).items():
            fields[f"meta.{key}"] = json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
    span.set_attributes({f"citetrace.{name}": value for name, value in present(fields).items()})


def describe_stop(span: Span, error: BaseException) -> None:
    """Say why a check gave no result. An error's message may quote the record, so only its type is given."""
    if isinstance(error, GeneratorExit | KeyboardInterrupt | CancelledError | asyncio.CancelledError):
        span.set_attribute("citetrace.status", "stopped")
    else:
        _fail(span, type(error).__name__)


def spanned(
    steps: Iterator[_Step], start: Callable[[], Within[Span]], final: Callable[[_Step], Result | None]
) -> Generator[_Step, None, None]:
    """Give all the steps of a check one span. It ends before the `final` one, since a reader need not ask for more."""
    try:
        with start() as span:
            while not (result := final(step := next(steps))):
                yield step
            describe(span, result)
        yield step
    finally:
        getattr(steps, "close", lambda: None)()


async def aspanned(
    releases: AsyncGenerator[Release, None], start: Callable[[], Within[Span]]
) -> AsyncGenerator[Release, None]:
    """Do `spanned` for an async stream."""
    async with aclosing(releases):
        with start() as span:
            while not (release := await anext(releases)).result:
                yield release
            describe(span, release.result)
        yield release


def _fail(span: Span, kind: str) -> None:
    span.set_attributes({"citetrace.status": "error", "error.type": kind})
    span.set_status(StatusCode.ERROR)


def _is_flagged(judged: Citation | Claim) -> bool:
    return judged.verdict not in (None, "ok", "unchecked")


def _counts(name: str, judged: Sequence[Citation | Claim]) -> dict[str, int]:
    unchecked = sum(one.verdict in (None, "unchecked") for one in judged)
    counts = {"total": len(judged), "flagged": sum(map(_is_flagged, judged)), "unchecked": unchecked}
    return {f"{name}.{kind}": count for kind, count in counts.items()}
