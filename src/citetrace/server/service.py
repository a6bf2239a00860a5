"""A checker and a tracer, with a bound on the requests that each has in hand. A long trace never holds up a check."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

import citetrace
from citetrace import defaults
from citetrace.check.answers import RecordParser
from citetrace.model.interruption import in_thread
from citetrace.server.bodies import Job
from citetrace.server.requests import unless_disconnected
from citetrace.trace.trace import Trace

_WAITING_TRACES = 4


class Admission:
    """Counts the requests in hand, on the event loop. One runs, and `capacity` may wait."""

    def __init__(self, capacity: int, retry_after: int) -> None:
        self._capacity, self._retry_after, self._count = capacity, retry_after, 0

    @property
    def waiting(self) -> int:
        """The number of requests that wait."""
        return max(0, self._count - 1)

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Count a request within the block, or refuse it with 429."""
        if self._count > self._capacity:
            raise HTTPException(429, "the queue is full", {"Retry-After": str(self._retry_after)})
        self._count += 1
        try:
            yield
        finally:
            self._count -= 1


class Service:
    """Loads a `Checker` with these arguments. `queue` checks may wait."""

    def __init__(self, arguments: dict[str, Any], queue: int) -> None:
        from citetrace.check.checker import served_model

        self.parser = RecordParser.of(arguments["marker"], 1, arguments["limits"])
        self.checker = citetrace.Checker(**arguments)
        self.model, shared = served_model(self.checker)
        self.traced_model = self.model if shared else defaults.MODEL

        @cache
        def tracer() -> citetrace.Tracer:
            """Share the weights of the detector's language model; without one, load the default for the first trace."""
            if shared:
                return citetrace.Tracer(shared.stock, tokenizer=shared.stock_tokenizer)
            precision = "float32" if arguments["precision"] in (None, "int8") else arguments["precision"]
            return citetrace.Tracer(defaults.MODEL, device=arguments["device"], precision=precision)

        if shared:
            tracer()
        self._tracer, self._tracing = tracer, ThreadPoolExecutor(1)
        self._revision = {"revision": shared.revision} if shared else {}
        self.checks = Admission(queue, retry_after=1)
        self.traces = Admission(min(queue, _WAITING_TRACES), retry_after=30)

    async def trace(self, job: Job, request: Request) -> Trace:
        """Make a trace, once those before it are done, unless its client leaves."""
        with self.traces.admitted():
            work = in_thread(lambda: job(self._tracer()).model_copy(update=self._revision), self._tracing)
            return await unless_disconnected(work, request)
