"""`citetrace serve`."""

import os
from typing import Annotated

import typer

from citetrace import defaults
from citetrace.cli import options
from citetrace.errors import CitetraceError, require

# Not an option, because other users of a machine can read a command line.
_KEY_VARIABLE = "CITETRACE_API_KEY"


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option("--host", metavar="HOST", help=f"Any but loopback needs a key in {_KEY_VARIABLE}.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8000,
    queue: Annotated[int, typer.Option(metavar="N", min=1, help="Checks that may wait; more get 429.")] = 64,
    max_body_mb: Annotated[float, typer.Option(metavar="MB", min=0.001, help="A larger request gets 413.")] = 4,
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
    """Serve checks and traces over HTTP, with a page to try them."""
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, "serve", extra="serve")

    from citetrace.server import run
    from citetrace.server.guards import Policy, is_loopback
    from citetrace.server.service import Service

    policy = Policy(is_loopback(host), os.environ.get(_KEY_VARIABLE) or None, int(max_body_mb * 2**20))
    if not policy.loopback and not policy.api_key:
        raise CitetraceError(f"to listen on {host}, set {_KEY_VARIABLE} to a secret that clients must send")
    how = options.checker_arguments(context.params)
    run.serve(lambda: Service(how, queue), policy, host, port)
