"""Options that mean the same on every command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from citetrace import defaults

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
    Literal["float32", "bfloat16", "float16"] | None,
    typer.Option("--precision", help="[default: float32; for the verifier, bfloat16 on a CPU that has it]"),
]
MaxFalseAlarms = Annotated[
    float | None,
    typer.Option(
        "--max-false-alarms",
        metavar="SHARE",
        help=f"Of good citations and claims, how many may be flagged. [default: {defaults.FALSE_ALARMS}]",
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
        help=f"Of claims, how many may be sent. [default: {defaults.ESCALATED_SHARE}]",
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
