"""Options that mean the same on every command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from citetrace import defaults
from citetrace.cli import streams
from citetrace.errors import CitetraceError
from citetrace.io.files import Options
from citetrace.io.library import open_library
from citetrace.io.records import Limits
from citetrace.io.shapes import ROLES, Layout

if TYPE_CHECKING:
    from citetrace.check.answers import RecordParser


_FOR_CHECKER = ["detector", "max_false_alarms", "citations_only", "marker", "model", "device", "precision"]
_FOR_CHECKER += ["attention_mb", "escalate", "escalate_model", "escalate_share"]

Model = Annotated[str, typer.Option("--model", metavar="NAME", help="A Hugging Face Hub name or a folder.")]
ReadingModel = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        help=f"A Hub name or folder. [default: to replay reports from `answer`, their writer; else {defaults.MODEL}]",
    ),
]
Detector = Annotated[
    str,
    typer.Option(
        "--detector", metavar="NAME", help="default, fast, reread, reread-fast, factum, or a file from `fit`."
    ),
]
DetectorModel = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        help="A Hub name or folder that holds the detector's language model. It makes reread the default detector.",
    ),
]
DetectorPrecision = Annotated[
    Literal["float32", "bfloat16", "float16", "int8"] | None,
    typer.Option("--precision", help="[default: for a verifier, the quickest here; for a language model, float32]"),
]
MaxFalseAlarms = Annotated[
    float | None,
    typer.Option(
        "--max-false-alarms",
        metavar="SHARE",
        help=f"The share of good citations and claims that may be flagged. [default: {defaults.FALSE_ALARMS}]",
    ),
]
CitationsOnly = Annotated[
    bool, typer.Option("--citations-only", help="Give no verdicts on claims, and repair nothing.")
]
Escalate = Annotated[
    str | None,
    typer.Option(
        "--escalate", metavar="URL", help="An OpenAI-compatible endpoint to decide claims near the threshold."
    ),
]
EscalateModel = Annotated[str | None, typer.Option("--escalate-model", metavar="NAME", help="The model to ask there.")]
EscalateShare = Annotated[
    float | None,
    typer.Option(
        "--escalate-share",
        metavar="SHARE",
        help=f"The share of claims that may be sent. [default: {defaults.ESCALATED_SHARE}]",
    ),
]
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[
    Literal["float32", "bfloat16", "float16"],
    typer.Option("--precision", help="Few CPUs are quick in any but float32."),
]
AttentionMb = Annotated[
    int, typer.Option("--attention-mb", metavar="MB", min=1, help="The most memory for attention weights.")
]
Reading = Annotated[
    Literal["reread", "replay"],
    typer.Option("--reading", help="reread: any system's answers. replay: answers that this model wrote."),
]
Cache = Annotated[
    Path | None,
    typer.Option("--cache", metavar="FOLDER", help="Where finished work is kept. [default: ~/.cache/citetrace]"),
]
Output = Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")]
PageFormat = Annotated[
    Literal["text", "json", "html"] | None, typer.Option("--format", help="By default, from -o's ending, or text.")
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="For every random choice.")]
Resamples = Annotated[int, typer.Option("--resamples", metavar="N", min=2, help="More gives less noise.")]
Autoencoder = Annotated[
    Path | None,
    typer.Option("--autoencoder", metavar="FILE", help="A sparse autoencoder's safetensors. [default: train one]"),
]
ReportFormat = Annotated[
    Literal["text", "json"] | None, typer.Option("--format", help="By default, from -o's ending, or text.")
]

Marker = Annotated[
    str | None, typer.Option("--marker", metavar="REGEX", help="Markers in your own style; group 1 holds the ids.")
]
Sources = Annotated[
    Path | None,
    typer.Option("--sources", metavar="PATH", help="A corpus, a document or a folder of documents, as the sources."),
]
Fields = Annotated[
    list[str] | None,
    typer.Option("--field", metavar="ROLE=NAME", help=f"The column for one of {', '.join(ROLES)}. May be repeated."),
]
FirstId = Annotated[
    int, typer.Option("--first-id", metavar="N", help="The number of the first source, where sources have no ids.")
]
Most = Annotated[
    list[str] | None,
    typer.Option("--max", metavar="LIMIT=N", help=f"Change a limit on one record: {', '.join(vars(Limits()))}."),
]


def input_options(sources: Path | None, fields: list[str] | None, first_id: int, most: list[str] | None) -> Options:
    """Collect the options that say how to read a file of records."""
    library = open_library(sources, limits(most), streams.warn) if sources else None
    return Options(Layout(_pairs(fields or [], "--field", list(ROLES)), first_id, library), limits(most), streams.warn)


def parser(marker: str | None, most: list[str] | None) -> "RecordParser":
    """Make the parser for records that have been read from a file."""
    from citetrace.check.answers import RecordParser

    return RecordParser.of(marker, 1, vars(limits(most)))


def limits(most: list[str] | None) -> Limits:
    """Read the values of --max."""
    amounts = _pairs(most or [], "--max", list(vars(Limits())))
    return Limits(**{name: int(text) if text.isdecimal() else 0 for name, text in amounts.items()})


def checker_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the arguments of `Checker` from a command's own."""
    return {name: given[name] for name in _FOR_CHECKER} | {"limits": vars(limits(given["most"]))}


def _pairs(given: Sequence[str], option: str, names: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, _, value = text.partition("=")
        if name not in names or not value:
            raise CitetraceError(f"{option} takes NAME=VALUE, where NAME is one of {', '.join(names)}; not {text!r}")
        pairs[name] = value
    return pairs
