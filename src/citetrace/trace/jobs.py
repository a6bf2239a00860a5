"""Turn the lines of a file, or a list of errors, into requests to trace. No model is needed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ValidationError

from citetrace.errors import CitetraceError, describe
from citetrace.io.cells import from_cell
from citetrace.io.fields import get, plain_name
from citetrace.io.files import Options, read_lines, read_rows
from citetrace.io.records import Failure, Frozen, Id, Record, Row, fail
from citetrace.trace.request import (
    CitationRequest,
    CitedRecord,
    Request,
    cited_record,
    find_citation,
    flagged_citations,
    make_request,
    own_result,
)

PROMPT_NAMES = ("prompt", "question", "input")
EXPECTED_NAMES = ("expected", "expected_answer", "expected_output", "target")
_WANTED = "a prompt and its expected answer, or a record and its citation"


def _as_list(cell: Any) -> Any:
    value = from_cell(cell, "a hint")
    return [value] if isinstance(value, str) else value


_Words = Annotated[list[str], BeforeValidator(_as_list)]


class _Line(Frozen):
    """What any line may say, beside its prompt or its record."""

    id: Id
    expected: Id | None = None
    citation: int | None = None
    group: Id | None = None


class _Hints(BaseModel):
    raw: bool
    trigger: _Words = []
    context: _Words = []
    senses: Annotated[dict[str, list[str]], BeforeValidator(lambda cell: from_cell(cell, "senses"))] = {}
    paraphrases: _Words = []
    source_pair: _Words = []
    donor: str | None = None


@dataclass(frozen=True)
class Job:
    """One thing to trace, validated."""

    id: str
    place: str  # as in "line 7"
    request: Request | CitationRequest
    group: str | None = None


@dataclass(frozen=True)
class JobReader:
    """How to read lines. `results` holds check results by their record's id."""

    raw: bool = False
    marker: str | None = None
    options: Options = field(default_factory=Options)
    results: Mapping[str | None, Any] | None = None

    def read(self, path: Path) -> Iterator[Job | Failure]:
        """Yield the jobs of a JSON, JSON Lines, CSV, Excel or Parquet file."""

        def is_header(cells: Sequence[str]) -> bool:
            return not set(PROMPT_NAMES).isdisjoint(map(plain_name, cells)) or self.options.layout.is_header(cells)

        return self.jobs(read_rows(path, self.options.limits, self.options.warn, is_header, _WANTED))

    def find(self, path: Path, record_id: str | None) -> tuple[Record, Any]:
        """Find the record with this id, and its result if there is one. Without an id, the file must hold just one."""
        lines = read_lines(path, CitedRecord, self.options)
        found = list(islice((line for line in lines if record_id in (None, line.record.id)), 2))
        if not found:
            raise CitetraceError(f"{path}: no readable record has the id {record_id!r}")
        if len(found) > 1:
            cause = "choose one with --id" if record_id is None else f"they share the id {record_id!r}"
            raise CitetraceError(f"{path}: there are several records; {cause}")
        data, record = found[0].data, found[0].record
        if data is not None and own_result(data) is data:
            return cited_record(data), data
        if isinstance(record, Failure):
            raise CitetraceError(f"{path}: {record.error}")
        return record, self._result(record.id, data)

    def jobs(self, rows: Iterable[Row]) -> Iterator[Job | Failure]:
        """Yield a job for each prompt or citation, and a `Failure` in place of one that cannot be traced."""
        for row in rows:
            if isinstance(row.data, Job | Failure):
                yield row.data
                continue
            try:
                yield from self._of(row)
            except (CitetraceError, ValidationError) as error:
                cause = describe(error) if isinstance(error, ValidationError) else error
                yield fail({"id": self._id(row)}, f"{row.place}: {cause}")

    def _id(self, row: Row) -> Any:
        given = get(row.data, *self.options.layout.names("id"))
        return row.place if given is None else given

    def _of(self, row: Row) -> Iterator[Job | Failure]:
        if row.error:
            raise CitetraceError(row.error)
        data = row.data.model_dump() if isinstance(row.data, BaseModel) else row.data
        data = {"prompt": data} if isinstance(data, str) else data
        if not isinstance(data, Mapping):
            raise CitetraceError(f"expected an object with a prompt, not {type(data).__name__}")
        given = {plain_name(name): value for name, value in data.items() if value is not None}
        if isinstance(given.get("error"), str) and given.keys() <= {"id", "error", "meta"}:
            raise CitetraceError(given["error"])  # an earlier command's failure
        group = given.get("group", get(given.get("meta"), "group"))  # a result holds it in `meta`
        line = _Line(
            id=self._id(row), expected=get(given, *EXPECTED_NAMES), citation=given.get("citation"), group=group
        )
        # "context" may name a record's sources, but beside a prompt it is a hint.
        of_records = {"citation", "check", "detector", *self.options.layout.names("sources")} - {"context"}
        if not of_records.isdisjoint(given) or self.results is not None:
            yield from self._citations(row.place, line, data)
            return
        if (prompt := get(given, *PROMPT_NAMES)) is None:
            raise CitetraceError("missing field 'prompt'")
        if "prompt" not in given and "context" in given:
            raise CitetraceError("put the context and the question together, under 'prompt'")
        hints = _Hints.model_validate({"raw": self.raw} | given)
        yield Job(line.id, row.place, make_request(prompt, line.expected, **dict(hints)), line.group)

    def _result(self, record_id: str | None, data: Any) -> Any:
        if self.results is None:
            return own_result(data)
        if record_id not in self.results:
            raise CitetraceError(f"no result has the id {record_id!r}")
        return self.results[record_id]

    def _citations(self, place: str, line: _Line, data: Mapping[str, Any]) -> Iterator[Job | Failure]:
        record = cited_record(data, self.options.layout).model_copy(update={"id": line.id})
        result = self._result(line.id, data)
        if line.citation is not None:
            numbers = {line.id: line.citation}
        elif result is not None and line.expected is None:
            numbers = {f"{line.id}#{number}": number for number in flagged_citations(result)}
        else:
            raise CitetraceError("missing field 'citation': say which to trace, from 1, or give the record's result")
        for name, number in numbers.items():
            try:
                limits = vars(self.options.limits)
                request = find_citation(record, number, line.expected, self.marker, limits, result)
                yield Job(name, place, request, line.group)
            except CitetraceError as error:
                yield fail({"id": name}, f"{place}: {error}")
