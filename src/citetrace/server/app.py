"""The server's routes and error responses."""

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from importlib.metadata import version
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool

from citetrace.check.result import Result
from citetrace.check.views.pages import answer_fragment, served_page
from citetrace.errors import CitetraceError, DeviceMemoryError, describe_problems
from citetrace.io.records import Record
from citetrace.server.bodies import Explain, Health, Problem
from citetrace.server.guards import Guard, Policy
from citetrace.server.metrics import Metrics, log
from citetrace.server.queue import FullError
from citetrace.server.service import Service
from citetrace.trace.trace import Trace
from citetrace.trace.views.page import trace_page

_Done = TypeVar("_Done")
_CLIENT_LEFT = 499
_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"model": Problem, "description": "The API key is missing or wrong."},
    413: {"model": Problem, "description": "The body is too large."},
    422: {"model": Problem, "description": "Bad input; `detail` names the field."},
    429: {"model": Problem, "description": "The queue is full; see `Retry-After`."},
    503: {"model": Problem, "description": "The model is still loading."},
}


def create_app(loaded: Callable[[], Service | None], policy: Policy) -> FastAPI:
    """Build the app. `loaded` gives the service once its model is ready, and None until then."""
    # FastAPI's own documentation pages load scripts from elsewhere, so only the description is served.
    app = FastAPI(title="citetrace", version=version("citetrace"), docs_url=None, redoc_url=None)
    metrics = Metrics()
    app.add_middleware(Guard, policy=policy)
    app.add_middleware(metrics.middleware)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(CitetraceError)(_invalid)
    app.exception_handler(FullError)(_full)

    def service() -> Service:
        if ready := loaded():
            return ready
        raise HTTPException(503, "the model is still loading", {"Retry-After": "5"})

    @app.post("/v1/check", responses=_REFUSALS)
    async def check(record: Record, request: Request) -> Result:
        """Give a verdict on each citation and claim of one answer."""
        answer = await run_in_threadpool(service().parser.answer, record)
        result = await _unless_disconnected(service().check(answer), request)
        assert isinstance(result, Result)
        for citation in result.citations:
            metrics.verdicts.labels(citation.verdict).inc()
        return result

    @app.post("/v1/explain", responses=_REFUSALS)
    async def explain(body: Explain, request: Request) -> Trace:
        """Trace why the served model gave its answer."""
        job = await run_in_threadpool(body.job, service().parser)
        return await _unless_disconnected(service().traces.submit(job), request)

    @app.get("/health", responses={503: {"model": Health, "description": "The model is still loading."}})
    async def health(response: Response) -> Health:
        if ready := loaded():
            return Health(status="ready", model=ready.model)
        response.status_code = 503
        return Health(status="loading")

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        if ready := loaded():
            metrics.waiting.labels("check").set(len(ready.checks))
            metrics.waiting.labels("explain").set(len(ready.traces))
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    def page() -> HTMLResponse:
        return HTMLResponse(served_page(needs_key=bool(policy.api_key)), headers={"X-Frame-Options": "DENY"})

    # The page's own routes. They answer in HTML, from the reports' templates, and are no part of the API.
    @app.post("/page/check", include_in_schema=False)
    async def check_for_page(record: Record, request: Request) -> HTMLResponse:
        return HTMLResponse(await run_in_threadpool(answer_fragment, record, await check(record, request)))

    @app.post("/page/explain", include_in_schema=False)
    async def explain_for_page(body: Explain, request: Request) -> HTMLResponse:
        return HTMLResponse(await run_in_threadpool(trace_page, [await explain(body, request)]))

    return app


async def _unless_disconnected(job: Future[_Done], request: Request) -> _Done:
    """Await a job, or cancel it if the client leaves. The body is read, so any further message is a disconnect."""
    done, left = asyncio.wrap_future(job), asyncio.ensure_future(request.receive())
    try:
        either: list[asyncio.Future[Any]] = [done, left]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not done.done():
            raise HTTPException(_CLIENT_LEFT)
        if (error := done.exception()) and not isinstance(error, CitetraceError):
            # Without its message, which may quote the request.
            log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            raise HTTPException(500, "the request failed; the server's log says where")
        return done.result()
    finally:
        left.cancel()
        done.cancel()


async def _invalid(_: Request, error: Exception) -> JSONResponse:
    if not isinstance(error, RequestValidationError):
        return JSONResponse({"detail": str(error)}, 503 if isinstance(error, DeviceMemoryError) else 422)
    problems = [{**problem, "loc": problem["loc"][1:]} for problem in error.errors()]
    if problems[0]["type"] == "json_invalid":
        return JSONResponse({"detail": f"broken JSON at character {problems[0]['loc'][0]}"}, 422)
    if not problems[0]["loc"] and problems[0]["type"] != "value_error":
        return JSONResponse({"detail": "send one JSON object, with Content-Type: application/json"}, 422)
    return JSONResponse({"detail": describe_problems(problems).encode(errors="backslashreplace").decode()}, 422)


async def _full(_: Request, error: FullError) -> JSONResponse:
    return JSONResponse({"detail": "the queue is full"}, 429, {"Retry-After": str(error.retry_after)})
