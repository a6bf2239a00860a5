"""`citetrace steer`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.errors import CitetraceError
from citetrace.io.decoding import read_text
from citetrace.trace.steering.report import KINDS, tensors_path
from citetrace.trace.steering.settings import MAX_BROKEN, MAX_PERPLEXITY, STEPS, make_settings

_LONGEST_TEXT = 10_000_000


def steer(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Traces, or lines of prompt and expected; right and wrong.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The fix's JSON file. Its tensors go beside it.")
    ],
    raw: Annotated[bool, typer.Option("--raw", help="Continue the lines' prompts without the chat template.")] = False,
    kind: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help=f"Try only this of {', '.join(KINDS)}. May be repeated.")
    ] = None,
    layers: Annotated[
        str | None, typer.Option(metavar="FIRST-LAST", help="The layers to change. [default: about the upper half]")
    ] = None,
    max_broken: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of right answers that may be broken.")
    ] = MAX_BROKEN,
    max_perplexity: Annotated[
        float, typer.Option(metavar="SHARE", help="The share by which perplexity on ordinary text may rise.")
    ] = MAX_PERPLEXITY,
    text: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own ordinary text. [default: a short English sample]")
    ] = None,
    steps: Annotated[int, typer.Option(metavar="N", min=1, help="Gradient steps for each kind.")] = STEPS,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"A Hub name or folder. [default: the traces' model, or {defaults.MODEL}]"),
    ] = None,
    device: options.Device = "auto",
    precision: options.Precision = "float32",
    seed: options.Seed = 0,
    named_format: Annotated[
        Literal["text", "json"], typer.Option("--format", help="Of the report on standard output.")
    ] = "text",
    overwrite: options.Overwrite = False,
) -> None:
    """Learn a fix for a model's errors, and test it on some that were held out. Exits with 1 if nothing helps."""
    from citetrace.trace.steering.examples import read_examples

    for path in (output, tensors_path(output)):
        streams.guard_output(path, [*files, *([text] if text else [])], overwrite=overwrite)
    ordinary = read_text(text, _LONGEST_TEXT, streams.warn) if text else None
    settings = make_settings(ordinary, kind or list(KINDS), _span(layers), max_broken, max_perplexity, steps, seed)
    examples = read_examples(files, raw=raw, warn=streams.warn)

    from citetrace.trace.steering.steer import learn, load_for
    from citetrace.trace.steering.terminal import show

    fix = learn(load_for(examples, model, None, device, precision), examples, settings, streams.progress)
    if fix.helps:
        fix.save(output)
    if named_format == "json":
        streams.write_line(fix.to_json(), sys.stdout)
    else:
        streams.console_for(sys.stdout).print(show(fix.report))
    for note in fix.report.notes:
        streams.report(f"note: {note}", "yellow")
    if not fix.helps:
        streams.report(f"{output} was not written.")
        raise typer.Exit(streams.FLAGGED)


def _span(layers: str | None) -> range | None:
    if layers is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", layers)) or int(match[2] or match[1]) < int(match[1]):
        raise CitetraceError(f"--layers takes a layer or a range, such as 10-20; not {layers!r}")
    return range(int(match[1]), int(match[2] or match[1]) + 1)
