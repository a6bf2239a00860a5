"""The server's routes and error responses."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from citetrace.check.result import Result
from citetrace.errors import CitetraceError, DeviceMemoryError, describe_problems
from citetrace.server.bodies import Check, Explain, Health, Problem
from citetrace.server.guards import Guard, Policy, refusal_response
from citetrace.server.metrics import Metrics
from citetrace.server.proxy import Proxy, add_proxy
from citetrace.server.requests import JsonRoute, unless_disconnected
from citetrace.server.service import Service
from citetrace.server.websocket import guard_socket
from citetrace.server.workbench.routes import workbench_routes
from citetrace.trace.trace import Trace

_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"model": Problem, "description": "The API key is missing or wrong."},
    413: {"model": Problem, "description": "The body is too large."},
    422: {"model": Problem, "description": "Bad input; `detail` names the field."},
    429: {"model": Problem, "description": "The queue is full; see `Retry-After`."},
    503: {"model": Problem, "description": "The model is still loading."},
}
_LOADING: dict[int | str, dict[str, Any]] = {503: {"model": Health, "description": "The model is still loading."}}


def create_app(loaded: Callable[[], Service | None], policy: Policy, proxy: Proxy | None = None) -> FastAPI:
    """Build the app. `loaded` gives the service once its model is ready, and None until then."""
    # FastAPI's own documentation pages load scripts from elsewhere, so only the description is served.
    app = FastAPI(title="citetrace", version=version("citetrace"), docs_url=None, redoc_url=None)
    app.router.route_class, app.state.limits = JsonRoute, policy.limits
    metrics = Metrics()
    app.add_middleware(Guard, policy=policy)
    app.add_middleware(metrics.middleware)
    for kind in (HTTPException, RequestValidationError, CitetraceError):
        app.exception_handler(kind)(_refuse)

    def service() -> Service:
        if ready := loaded():
            return ready
        raise HTTPException(503, "the model is still loading", {"Retry-After": "5"})

    if proxy:
        add_proxy(app, service, proxy, metrics)

    @app.post("/v1/check", responses=_REFUSALS)
    async def check(record: Check, request: Request) -> Result:
        """Give a verdict on each citation and claim of one answer."""
        with service().checks.admitted():
            result = await unless_disconnected(service().checker.acheck(record), request)
        metrics.count(result)
        return result

    @app.websocket("/v1/stream")
    async def stream(socket: WebSocket) -> None:
        await guard_socket(socket, service, metrics)

    @app.post("/v1/explain", responses=_REFUSALS)
    async def explain(body: Explain, request: Request) -> Trace:
        """Trace why the served model gave its answer."""
        return await service().trace(await run_in_threadpool(body.job, service().parser), request)

    @app.get("/live")
    async def live() -> Health:
        """Answer with 200 for as long as the process serves."""
        return Health(status="ready", model=ready.model) if (ready := loaded()) else Health(status="loading")

    @app.get("/ready", responses=_LOADING)
    @app.get("/health", responses=_LOADING)
    async def health(response: Response) -> Health:
        """Answer with 200 once the model has loaded."""
        response.status_code = 200 if loaded() else 503
        return await live()

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        if ready := loaded():
            metrics.waiting.labels("check").set(ready.checks.waiting)
            metrics.waiting.labels("explain").set(ready.traces.waiting)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(workbench_routes(service, policy, metrics))
    return app


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return refusal_response(error)
    cause = _invalid_fields(error) if isinstance(error, RequestValidationError) else str(error)
    status = 503 if isinstance(error, DeviceMemoryError) else 422
    return refusal_response(HTTPException(status, cause.encode(errors="backslashreplace").decode()))


def _invalid_fields(error: RequestValidationError) -> str:
    problems = [{**problem, "loc": problem["loc"][1:]} for problem in error.errors()]
    if not problems[0]["loc"] and problems[0]["type"] != "value_error":
        return "send one JSON object, with Content-Type: application/json"
    return describe_problems(problems)
