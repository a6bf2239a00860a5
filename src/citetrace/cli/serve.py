"""`citetrace serve`."""

import os
from typing import Annotated, Literal

import typer

from citetrace import defaults
from citetrace.cli import options
from citetrace.defaults import KEY_VARIABLE
from citetrace.errors import CitetraceError, require


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help=f"Any but loopback needs a key in {KEY_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8000,
    queue: Annotated[
        int, typer.Option(metavar="N", min=1, help="Checks and streams that may wait; more get 429.")
    ] = 64,
    max_body_mb: Annotated[float, typer.Option(metavar="MB", min=0.001, help="A larger request gets 413.")] = 4,
    upstream: Annotated[
        str | None, typer.Option(metavar="URL", help="Guard this OpenAI-compatible server, as in http://host:8080/v1.")
    ] = None,
    on_flag: Annotated[
        Literal["mark", "drop", "keep"] | None, typer.Option(help="For the upstream's flagged text. [default: mark]")
    ] = None,
    on_error: Annotated[
        Literal["pass", "block"] | None, typer.Option(help="For its text, if checking fails. [default: block]")
    ] = None,
    detector: options.Detector = "default",
    max_false_alarms: options.MaxFalseAlarms = None,
    citations_only: options.CitationsOnly = False,
    escalate: options.Escalate = None,
    escalate_model: options.EscalateModel = None,
    escalate_share: options.EscalateShare = None,
    marker: options.Marker = None,
    most: options.Most = None,
    model: options.DetectorModel = None,
    device: options.Device = "auto",
    precision: options.DetectorPrecision = None,
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
) -> None:
    """Serve checks and traces over HTTP, with a page to try them; or guard an LLM's answers."""
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, "serve", extra="serve")

    from citetrace.server import run
    from citetrace.server.guards import Policy, is_loopback
    from citetrace.server.proxy import Proxy
    from citetrace.server.service import Service
    from citetrace.server.upstream import Upstream

    key = os.environ.get(KEY_VARIABLE) or None
    policy = Policy(is_loopback(host), key, int(max_body_mb * 2**20), options.limits(most))
    if not policy.loopback and not policy.api_key:
        raise CitetraceError(f"to listen on {host}, set {KEY_VARIABLE} to a secret that clients must send")
    if upstream is None and (on_flag or on_error):
        raise CitetraceError("--on-flag and --on-error are for the answers of an --upstream")
    proxy = None if upstream is None else Proxy(Upstream(upstream, key), on_flag or "mark", on_error or "block")
    how = options.checker_arguments(context.params)
    run.serve(lambda: Service(how, queue), policy, proxy, host, port)
