"""Prometheus metrics, and a log line for each request. Neither holds anything that a client wrote."""

import logging
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from citetrace.check.result import Result
from citetrace.server.guards import SCRIPTS_PATH

log = logging.getLogger("citetrace")

_UNLOGGED = ("/health", "/live", "/ready", "/metrics", SCRIPTS_PATH + "{name}")
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    """One app's metrics, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("citetrace_requests", "Requests answered.", ["route", "status"], registry=registry)
        timed = "Time to answer, waiting included."
        self._seconds = Histogram("citetrace_request_seconds", timed, ["route"], buckets=_SECONDS, registry=registry)
        self._verdicts = Counter("citetrace_citations", "Citations checked.", ["verdict"], registry=registry)
        self.waiting = Gauge("citetrace_waiting", "Requests in the queue.", ["lane"], registry=registry)

    def count(self, result: Result) -> None:
        """Count a result's verdicts."""
        for citation in result.citations:
            self._verdicts.labels(citation.verdict).inc()

    def middleware(self, app: ASGIApp) -> ASGIApp:
        """Wrap an app, so that each response is counted, timed and logged."""

        async def observed(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.monotonic()

            async def observing(message: Message) -> None:
                if message["type"] == "http.response.start":
                    route, seconds = getattr(scope.get("route"), "path", "other"), time.monotonic() - start
                    self._requests.labels(route, message["status"]).inc()
                    self._seconds.labels(route).observe(seconds)
                    if route not in _UNLOGGED:
                        log.info("%s %d %.2f s", route, message["status"], seconds)
                await send(message)

            await app(scope, receive, observing)

        return observed
