"""Read what a fix is learnt from: traces, or plain lines of a prompt and its expected answer. No model is needed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from citetrace.errors import CitetraceError, describe
from citetrace.io.decoding import Warn
from citetrace.io.fields import get, plain_name
from citetrace.io.files import read_rows
from citetrace.io.records import Failure, Frozen, Id, Row
from citetrace.io.shapes import ROLES
from citetrace.io.stored import as_stored
from citetrace.trace.jobs import EXPECTED_NAMES, PROMPT_NAMES
from citetrace.trace.request import make_request
from citetrace.trace.stored import TRACE_LIMITS
from citetrace.trace.trace import Trace

Source: TypeAlias = str | Path | Iterable[Trace | Failure | Mapping[str, Any]]

_WANTED = "a prompt and its expected answer"


@dataclass(frozen=True)
class Example:
    """A prompt with its right answer, which the model may or may not give."""

    place: str  # as in "errors.jsonl: line 7"
    prompt: str
    raw: bool
    forced: str | None  # the reply up to the answer; None if the model's own reply must show where that is
    right: str
    group: str  # the examples of one group are held out together
    wrong: str = ""
    trace: Trace | None = None


@dataclass(frozen=True)
class Examples:
    """The usable examples of some sources."""

    found: list[Example]
    skipped: int  # failures, and traces with no expected answer

    @property
    def traces(self) -> list[Trace]:
        """The traces among them."""
        return [example.trace for example in self.found if example.trace]


class _Line(Frozen):
    prompt: str
    expected: Id
    raw: bool
    forced: str | None = None
    group: Id | None = None


def read_examples(sources: Iterable[Source], *, raw: bool, warn: Warn) -> Examples:
    """Read files, lists and DataFrames. `raw` holds for the plain lines that do not say."""
    read = [_example(row, raw) for source in sources for row in _rows(source, warn)]
    found = {(one.prompt, one.raw, one.forced, one.right): one for one in read if one}
    if not found:
        raise CitetraceError("there is nothing to learn from: no trace or line has an expected answer")
    return Examples(list(found.values()), read.count(None))


def _is_header(cells: Iterable[str]) -> bool:
    return not set(PROMPT_NAMES).isdisjoint(map(plain_name, cells))


def _rows(source: Any, warn: Warn) -> Iterator[Row]:
    if isinstance(source, str | Path):
        rows = read_rows(Path(source), TRACE_LIMITS, warn, _is_header, _WANTED)
        yield from (Row(f"{source}: {row.place}", row.data, row.error) for row in rows)
        return
    if hasattr(source, "columns") and hasattr(source, "to_dict"):
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if isinstance(source, Trace | Mapping) or not isinstance(source, Iterable):
        raise CitetraceError(f"give a file or a list of traces, not one {type(source).__name__}")
    yield from (Row(f"example {number}", item) for number, item in enumerate(source, start=1))


def _example(row: Row, raw: bool) -> Example | None:
    data = row.data
    if isinstance(data, Mapping) and "layers" in data:
        data = as_stored(dict(data), Trace, Path(row.place), "a trace")
    if isinstance(data, Trace):
        return None if data.outcome == "contest" else _of_trace(data, row.place)
    if isinstance(data, Failure) or (isinstance(data, Mapping) and "error" in data and "prompt" not in data):
        return None
    try:
        if row.error or not isinstance(data, Mapping):
            raise CitetraceError(row.error or f"expected a trace, or {_WANTED}")
        given = {plain_name(name): value for name, value in data.items() if value is not None}
        if "prompt" not in given and given.keys() & {"context", *ROLES["sources"]}:
            raise CitetraceError("put the context and the question together, under 'prompt'")
        named = {"prompt": get(given, *PROMPT_NAMES), "expected": get(given, *EXPECTED_NAMES)}
        line = _Line.model_validate(
            {"raw": raw} | given | {name: one for name, one in named.items() if one is not None}
        )
        make_request(line.prompt + (line.forced or ""), line.expected, raw=line.raw and line.forced is None)
    except (CitetraceError, ValidationError) as error:
        cause = describe(error) if isinstance(error, ValidationError) else error
        raise CitetraceError(f"{row.place}: {cause}") from None
    return Example(row.place, line.prompt, line.raw, line.forced, line.expected, line.group or line.prompt)


def _of_trace(trace: Trace, place: str) -> Example:
    forced = trace.forced if trace.citation else before_answers(trace.forced, trace.right, trace.wrong)
    return Example(place, trace.prompt, trace.raw, forced, trace.right, trace.group or trace.prompt, trace.wrong, trace)


def before_answers(forced: str, right: str, wrong: str) -> str:
    """Cut from a forced reply the start that its two answers share, which they hold themselves."""
    starts = (wrong[:length] for length in range(len(wrong), 0, -1))
    shared = (start for start in starts if right.lower().startswith(start.lower()) and forced.endswith(start))
    return forced.removesuffix(next(shared, ""))
