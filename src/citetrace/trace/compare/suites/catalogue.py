"""Look up a suite by name, or read it from a file."""

from pathlib import Path

from citetrace.errors import CitetraceError
from citetrace.io.decoding import STANDARD_INPUT, Warn
from citetrace.trace.compare.suites.halogen import halogen
from citetrace.trace.compare.suites.items import Item, read_items
from citetrace.trace.compare.suites.planted import planted
from citetrace.trace.compare.suites.racing_thoughts import Form, racing_thoughts
from citetrace.trace.compare.suites.shortcuts import shortcuts


def load_suite(name: str, *, data: Path | None, form: Form | None, seed: int, warn: Warn) -> list[Item]:
    """Generate the named suite, or else read `name` as a file of items."""
    if (name == "halogen") != (data is not None):
        raise CitetraceError("the halogen suite and --data, the file of its prompts, go together")
    if form and name != "racing-thoughts":
        raise CitetraceError("--form goes with racing-thoughts")
    if data is not None:
        return halogen(data, seed, warn)
    if name == "racing-thoughts":
        return racing_thoughts(seed, form or "completion")
    if name in (generated := {"shortcuts": shortcuts, "planted": planted}):
        return generated[name](seed)
    if Path(name) != STANDARD_INPUT and not Path(name).exists():
        raise CitetraceError(f"{name}: neither a file nor one of racing-thoughts, shortcuts, planted and halogen")
    return read_items(Path(name), Item, warn)


def shipped_items() -> list[Item]:
    """List the items of every generated suite, to train an autoencoder on when no suite is named."""
    return [*racing_thoughts(0, "completion"), *racing_thoughts(0, "yes-no"), *shortcuts(0), *planted(0)]
