"""Read the traces that `explain` stored, without a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.files import read_rows
from citetrace.io.records import Failure, Limits, Row, fail
from citetrace.io.stored import as_stored
from citetrace.trace.trace import Trace

# A trace of a long prompt is large, and its nesting is left to the JSON parser's own limit.
TRACE_LIMITS = Limits(characters=200_000_000, nesting=10**9)
_WANTED = "traces, as `citetrace explain --from FILE -o traces.jsonl` writes them"


def read_traces(path: str | Path) -> Iterator[Trace | Failure]:
    """Yield each trace of a file, or the `Failure` that `explain --from` left in its place. Anything else raises."""
    for row in read_rows(Path(path), TRACE_LIMITS, lambda _: None, lambda _: False, _WANTED):
        yield _outcome(row, Path(f"{path}: {row.place}"))


def _outcome(row: Row, place: Path) -> Trace | Failure:
    if row.error:
        raise CitetraceError(f"{place}: {row.error}")
    data: Any = row.data
    if isinstance(data, dict) and isinstance(data.get("error"), str) and "layers" not in data:
        return fail(data, data["error"])
    if not isinstance(data, dict) or "layers" not in data:
        raise CitetraceError(f"{place}: not a trace; give {_WANTED}")
    return as_stored(data, Trace, place, "a trace")
