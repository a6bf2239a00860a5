"""The workbench's page, its scripts, and the routes that they call."""

import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse
from starlette.exceptions import HTTPException

from citetrace import defaults
from citetrace.check.answers import Answer
from citetrace.check.checker import check_in_steps
from citetrace.io.pages import render
from citetrace.io.records import Record
from citetrace.model.interruption import in_thread
from citetrace.server.bodies import Explain, Job
from citetrace.server.guards import SCRIPTS_PATH, Policy
from citetrace.server.metrics import Metrics
from citetrace.server.requests import JsonRoute, cause_of, unless_disconnected
from citetrace.server.service import Service
from citetrace.server.workbench.flags import FlagToTrace, plan_trace
from citetrace.server.workbench.opening import Opened
from citetrace.server.workbench.uploads import read_upload
from citetrace.server.workbench.views import ShownTrace, shown_trace, shown_verdicts

_SCRIPTS = {path.name: path for path in (Path(__file__).parent / "scripts").glob("*.js")}


def workbench_routes(service: Callable[[], Service], policy: Policy, metrics: Metrics) -> APIRouter:
    """Make the routes. `service` refuses with 503 while the model loads."""
    router = APIRouter(route_class=JsonRoute, include_in_schema=False)

    @router.get("/")
    def page() -> HTMLResponse:
        settings = {
            "version": version("citetrace"),
            "needsKey": bool(policy.api_key),
            "bodyBytes": policy.body_bytes,
            "example": json.loads(defaults.EXAMPLE.read_text(encoding="utf-8").splitlines()[0]),
        }
        html = render("workbench.html", title="Workbench", settings=settings)
        return HTMLResponse(html, headers={"X-Frame-Options": "DENY"})

    @router.get(SCRIPTS_PATH + "{name}")
    def script(name: str) -> Response:
        if name not in _SCRIPTS:
            raise HTTPException(404)
        return Response(
            _SCRIPTS[name].read_bytes(), headers={"Cache-Control": "no-cache"}, media_type="text/javascript"
        )

    @router.get("/page/key", status_code=204)
    async def try_key() -> None:
        """Do nothing, since the guard has refused a wrong key by now."""

    @router.post("/page/open")
    async def open_files(request: Request) -> Opened:
        body = await request.body()
        with service().checks.admitted():
            return await unless_disconnected(in_thread(partial(read_upload, body, policy.limits)), request)

    @router.post("/page/check")
    async def check(record: Record) -> StreamingResponse:
        answer = await in_thread(partial(service().parser.answer, record))
        return StreamingResponse(_verdict_lines(service(), answer, metrics), media_type="application/x-ndjson")

    @router.post("/page/trace/prompt")
    async def trace_prompt(body: Explain, request: Request) -> ShownTrace:
        return await trace(await in_thread(partial(body.job, service().parser)), [], request)

    @router.post("/page/trace/flag")
    async def trace_flag(body: FlagToTrace, request: Request) -> ShownTrace:
        plan = await in_thread(partial(plan_trace, body, service().parser, service().traced_model))
        return await trace(plan.job, plan.notes, request)

    async def trace(job: Job, notes: list[str], request: Request) -> ShownTrace:
        return await in_thread(partial(shown_trace, await service().trace(job, request), notes))

    return router


async def _verdict_lines(service: Service, answer: Answer, metrics: Metrics) -> AsyncIterator[str]:
    """Yield a line of JSON with all the verdicts so far, until they are whole or a line gives an error."""
    steps = check_in_steps(service.checker, answer)
    try:
        with service.checks.admitted():
            while step := await in_thread(lambda: next(steps, None)):
                share, result = step
                verdicts = await in_thread(partial(shown_verdicts, answer.record, result, share))
                yield verdicts.model_dump_json() + "\n"
        metrics.count(result)
    except Exception as error:
        yield json.dumps({"detail": cause_of(error)}) + "\n"
