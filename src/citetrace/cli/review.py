"""`citetrace review`."""

import threading
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from citetrace.cli import options, streams
from citetrace.errors import CitetraceError, require


def review(
    results: Annotated[Path, typer.Argument(metavar="RESULTS", help="What `check` wrote, as JSON Lines.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="FILE",
            help="The decisions; an earlier review goes on. [default: NAME.review.jsonl]",
        ),
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file that was checked, if the results were made without --keep-text."),
    ] = None,
    sources: options.Sources = None,
    fields: options.Fields = None,
    first_id: options.FirstId = 1,
    most: options.Most = None,
    seed: options.Seed = 0,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="From a terminal, open the page in a browser.")] = True,
) -> None:
    """Decide a sample of claims on a local page, for `fit` and `evaluate` to learn from."""
    for module in ("fastapi", "uvicorn"):
        require(module, "review", extra="serve")
    if not log and (sources or fields or first_id != 1):
        raise CitetraceError("--sources, --field and --first-id say how to read the --log")
    output = output or results.parent / f"{Path(results.name.removesuffix('.gz')).stem}.review.jsonl"
    streams.guard_output(output, [results, log or Path(), sources or Path()], overwrite=True)

    from citetrace.check.review.session import Session
    from citetrace.check.views.reviewing import review_summary
    from citetrace.server.review import serve_review

    def ready(address: str) -> None:
        streams.report(f"Review at {address} and end with Finish or Ctrl-C. Decisions go to {output}.")
        if browser and streams.stderr.is_terminal:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    session = Session.open(results, output, log, options.input_options(sources, fields, first_id, most), seed)
    with closing(session.log):
        serve_review(session, port, ready)
    with streams.open_output(None) as stream:
        streams.console_for(stream).print(review_summary(session))
