"""`citetrace check`."""

from collections.abc import Iterable, Iterator
from itertools import chain, tee
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from citetrace import defaults
from citetrace.cli import options, streams
from citetrace.errors import CitetraceError
from citetrace.formats.jsonl import count_records, read_records
from citetrace.records import Failure, Record
from citetrace.render.answers import Tally
from citetrace.render.pages import check_page
from citetrace.render.terminal import answer_view, failure_view
from citetrace.results import Result

_EXAMPLE = Path(__file__).parent.parent / "data" / "example.jsonl"
_FORMAT_BY_SUFFIX = {".jsonl": "jsonl", ".json": "jsonl", ".ndjson": "jsonl", ".html": "html", ".htm": "html"}

_Checked = tuple[Record | Failure, Result | Failure]


def check(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Answers with sources, one JSON object a line.")
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Check the bundled example instead of a file.")] = False,
    detector: Annotated[
        str, typer.Option(metavar="NAME", help="A shipped detector, or a file from `fit`.")
    ] = "default",
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Hub name or folder that holds the detector's model.")
    ] = None,
    device: options.Device = "auto",
    attention_mb: options.AttentionMb = defaults.ATTENTION_MB,
    named_format: Annotated[
        Literal["text", "jsonl", "html"] | None,
        typer.Option("--format", help="By default, from -o's ending, or text."),
    ] = None,
    output: options.Output = None,
    overwrite: options.Overwrite = False,
    fail_on_flag: Annotated[
        bool, typer.Option("--fail-on-flag", help="Exit with 1 if anything is flagged or unchecked.")
    ] = False,
) -> None:
    """Say which citations should not be trusted."""
    if example == (file is not None):
        raise CitetraceError("give either a FILE of answers or --example")
    file = file or _EXAMPLE
    total = count_records(file)
    streams.guard_output(output, [file, Path(detector)], overwrite=overwrite)
    chosen = streams.choose_format(named_format, output, _FORMAT_BY_SUFFIX)
    records = read_records(file, Record)
    shown, to_check = tee(chain([next(records)], records))  # a missing file fails before torch is imported

    from citetrace.check.checker import Checker

    checker = Checker(detector, model=model, device=device, attention_mb=attention_mb)
    tally = Tally()
    outcomes = _counted(streams.progress(checker.check_many(to_check), total, "Checking"), tally, file)
    with streams.open_output(output) as stream:
        _WRITERS[chosen](zip(shown, outcomes, strict=True), stream, file)
        if chosen == "text":
            print(tally, file=stream)
    if chosen != "text" or output:
        streams.report(str(tally))
    if tally.unreadable:
        raise typer.Exit(streams.BAD_INPUT)
    if fail_on_flag and tally.not_passed:
        raise typer.Exit(streams.FLAGGED)


def _counted(outcomes: Iterable[Result | Failure], tally: Tally, file: Path) -> Iterator[Result | Failure]:
    for outcome in outcomes:
        tally.add(outcome)
        if isinstance(outcome, Failure):
            streams.report_error(f"{file}: {outcome.error}")
        yield outcome


def _write_text(checked: Iterable[_Checked], stream: TextIO, _: Path) -> None:
    console = streams.console_for(stream)
    for record, outcome in checked:
        if isinstance(outcome, Failure):
            console.print(failure_view(outcome))
        elif isinstance(record, Record):
            console.print(answer_view(record, outcome))


def _write_jsonl(checked: Iterable[_Checked], stream: TextIO, _: Path) -> None:
    for _record, outcome in checked:
        streams.write_line(outcome.to_json(), stream)


def _write_html(checked: Iterable[_Checked], stream: TextIO, file: Path) -> None:
    stream.write(check_page(file.name, checked))


_WRITERS = {"text": _write_text, "jsonl": _write_jsonl, "html": _write_html}
