"""Look up a suite by name, or read it from a file."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, cast, get_args

from citetrace.errors import CitetraceError
from citetrace.io.decoding import STANDARD_INPUT, Warn
from citetrace.trace.compare.suites.halogen import halogen
from citetrace.trace.compare.suites.items import Item, given_items, read_items
from citetrace.trace.compare.suites.racing_thoughts import Form, racing_thoughts
from citetrace.trace.compare.suites.shortcuts import shortcuts


def load_suite(
    suite: str | Path | Iterable[Any], *, data: Path | None, form: str | None, seed: int, warn: Warn
) -> list[Item]:
    """Generate the named suite, or else read a file of items, or the items themselves."""
    name = str(suite) if isinstance(suite, str | PathLike) else None
    if (name == "halogen") != (data is not None):
        raise CitetraceError("the halogen suite and --data, the file of its prompts, go together")
    if form and name != "racing-thoughts":
        raise CitetraceError("--form goes with racing-thoughts")
    if form and form not in get_args(Form):
        raise CitetraceError(f"unknown form '{form}'; use {' or '.join(get_args(Form))}")
    if name is None:
        return given_items(suite, warn)
    if data is not None:
        return halogen(data, seed, warn)
    if name == "racing-thoughts":
        return racing_thoughts(seed, cast(Form, form or "completion"))
    if name in (generated := {"shortcuts": shortcuts, "planted": _planted}):
        return generated[name](seed)
    if Path(name) != STANDARD_INPUT and not Path(name).exists():
        raise CitetraceError(f"{name}: neither a file nor one of racing-thoughts, shortcuts, planted and halogen")
    return read_items(Path(name), Item, warn)


def shipped_items() -> list[Item]:
    """List the items of every generated suite, to train an autoencoder on when no suite is named."""
    return [*racing_thoughts(0, "completion"), *racing_thoughts(0, "yes-no"), *shortcuts(0), *_planted(0)]


def _planted(seed: int) -> list[Item]:
    from citetrace.trace.compare.suites.planted import planted  # it edits models, so it imports torch

    return planted(seed)
