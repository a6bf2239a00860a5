"""Run the HTTP server."""

import gc
import logging
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future

import uvicorn

from citetrace.errors import CitetraceError
from citetrace.server.app import create_app
from citetrace.server.guards import Policy
from citetrace.server.metrics import log
from citetrace.server.proxy import Proxy
from citetrace.server.service import Service

_CONNECTIONS = 1000  # bounded, because each may hold a body in memory


def serve(load: Callable[[], Service], policy: Policy, proxy: Proxy | None, host: str, port: int) -> None:
    """Listen at once, load the model meanwhile, and on a signal finish the accepted requests."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CitetraceError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    loading: Future[Service] = Future()
    app = create_app(lambda: loading.result() if loading.done() and not loading.exception() else None, policy, proxy)
    # uvicorn's access log would hold the addresses that clients ask for.
    config = uvicorn.Config(
        app, access_log=False, log_level="warning", limit_concurrency=_CONNECTIONS, ws_max_size=policy.body_bytes
    )
    server = uvicorn.Server(config)

    def load_meanwhile() -> None:
        try:
            service = load()
            # A full collection over all that torch and transformers have made would stop every request for a while.
            gc.freeze()
            loading.set_result(service)
            log.info("%s is ready", service.model)
        except Exception as error:
            loading.set_exception(error)
            server.should_exit = True

    log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    threading.Thread(target=load_meanwhile, daemon=True).start()
    # uvicorn raises the signal again once it has stopped, which would turn a clean stop into a failure.
    signal.signal(signal.SIGTERM, lambda *_: None)
    server.run([listener])
    if loading.done():
        loading.result()  # raises if loading failed
