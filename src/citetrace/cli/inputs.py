"""Options that say how to read a file of records."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from citetrace.cli import streams
from citetrace.errors import CitetraceError
from citetrace.formats.files import Options
from citetrace.formats.library import open_library
from citetrace.formats.shapes import ROLES, Layout
from citetrace.limits import Limits

if TYPE_CHECKING:
    from citetrace.check.intake import Intake

Marker = Annotated[
    str | None, typer.Option("--marker", metavar="REGEX", help="Markers in your own style; group 1 holds the ids.")
]
Sources = Annotated[
    Path | None,
    typer.Option("--sources", metavar="PATH", help="A file or folder of sources, for records that lack their texts."),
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
    library = open_library(sources, limits(most), streams.warn) if sources else None
    return Options(Layout(_pairs(fields or [], "--field", list(ROLES)), first_id, library), limits(most), streams.warn)


def intake(marker: str | None, most: list[str] | None) -> "Intake":
    from citetrace.check.intake import Intake

    return Intake.of(marker, 1, vars(limits(most)))


def limits(most: list[str] | None) -> Limits:
    amounts = _pairs(most or [], "--max", list(vars(Limits())))
    return Limits(**{name: int(text) if text.isdecimal() else 0 for name, text in amounts.items()})


def _pairs(given: Sequence[str], option: str, names: Sequence[str]) -> dict[str, str]:
    pairs = {}
    for text in given:
        name, _, value = text.partition("=")
        if name not in names or not value:
            raise CitetraceError(f"{option} takes NAME=VALUE, where NAME is one of {', '.join(names)}; not {text!r}")
        pairs[name] = value
    return pairs
