"""Serve a review's page, to this machine alone."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import uvicorn
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel

from citetrace.check.review.decisions import Verdict
from citetrace.check.review.session import Session
from citetrace.check.views.reviewing import review_page, review_step
from citetrace.errors import CitetraceError
from citetrace.server.guards import Guard, Policy

_POLICY = Policy(loopback=True, api_key=None, body_bytes=2**20)
_HEADERS = {"X-Frame-Options": "DENY", "Cache-Control": "no-store"}
_STALE = "Not saved: the review has moved on, perhaps in another tab. This is where it stands."


class Step(BaseModel):
    """What the reviewer did, and to which claim."""

    action: Verdict | Literal["undo", "finish"]
    pool: str
    position: int
    idle: list[str] = []


def review_app(session: Session, stop: Callable[[], None]) -> FastAPI:
    """Build the app. Its routes never wait, so they run one at a time."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, policy=_POLICY)

    @app.get("/")
    async def page() -> HTMLResponse:
        return HTMLResponse(review_page(session), headers=_HEADERS)

    @app.post("/step")
    async def take(step: Step) -> JSONResponse:
        # Only the page knows the pool's name, so no other page on this machine can take a step.
        if step.pool != session.pool.name:
            return JSONResponse({"detail": "Not saved: other results are under review now. Load the page again."}, 409)
        try:
            if step.action == "finish":
                stop()
            elif step.position != session.position:
                return JSONResponse({"page": review_step(session), "detail": _STALE}, 409)
            elif step.action == "undo":
                session.undo()
            else:
                session.decide(step.action, step.idle)
        except CitetraceError as error:
            return JSONResponse({"detail": f"Not saved: {error}."}, 422)
        return JSONResponse({"page": review_step(session, finished=step.action == "finish")})

    return app


def serve_review(session: Session, port: int, ready: Callable[[str], None]) -> None:
    """Serve until the reviewer finishes, or a signal comes. `ready` is given the page's address."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise CitetraceError(f"cannot listen on port {port}: {error.strerror}") from None

    def stop() -> None:
        server.should_exit = True

    server = uvicorn.Server(uvicorn.Config(review_app(session, stop), access_log=False, log_level="warning"))
    with listener, suppress(KeyboardInterrupt):
        ready(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        server.run([listener])
