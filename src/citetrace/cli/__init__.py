"""The `citetrace` command. Commands import the heavy parts only when they run, so `--help` is quick."""

import gc
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from citetrace.cli.answer import answer
from citetrace.cli.causes import causes
from citetrace.cli.check import check
from citetrace.cli.compare import compare
from citetrace.cli.doctor import doctor
from citetrace.cli.draw import draw
from citetrace.cli.evaluate import evaluate
from citetrace.cli.explain import explain
from citetrace.cli.fit import fit
from citetrace.cli.label import label
from citetrace.cli.report import diff, report
from citetrace.cli.review import review
from citetrace.cli.serve import serve
from citetrace.cli.signals import signals
from citetrace.cli.steer import steer
from citetrace.cli.streams import BAD_INPUT, report_error
from citetrace.errors import CitetraceError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    check,
    report,
    diff,
    review,
    explain,
    causes,
    steer,
    draw,
    answer,
    label,
    fit,
    evaluate,
    compare,
    signals,
    serve,
    doctor,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"citetrace {version('citetrace')}")
        raise typer.Exit


@app.callback()
def _citetrace(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the citations in a RAG answer that should not be trusted, and the cause of a wrong answer."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command. Bad input ends in a short message and status 2."""
    # Importing torch and transformers makes millions of lasting objects, which the collector would keep rescanning.
    gc.set_threshold(100_000)
    try:
        app(arguments, prog_name="citetrace")
    except CitetraceError as error:
        report_error(str(error))
        sys.exit(BAD_INPUT)
    except OSError as error:
        report_error(f"{error.filename or 'input or output'}: {(error.strerror or str(error)).lower()}")
        sys.exit(BAD_INPUT)
