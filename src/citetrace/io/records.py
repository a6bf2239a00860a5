"""What goes in: a question or an answer with its sources, and labels for fitting."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator, model_validator

from citetrace.errors import CitetraceError, describe

# Of the records that `answer` and `label` write.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Limits:
    characters: int = 20_000_000  # of a record as it stands in a file, or of all its text
    sources: int = 2_000
    citations: int = 5_000
    sentences: int = 5_000
    range_width: int = 1_000  # a wider range is a malformed marker
    nesting: int = 50

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or value < 1:
                raise CitetraceError(f"the limit on {field.name} must be a whole number above 0")

    @classmethod
    def of(cls, changed: Mapping[str, int] | None) -> Self:
        known = [one.name for one in fields(cls)]
        if unknown := [name for name in changed or {} if name not in known]:
            raise CitetraceError(f"unknown limit '{unknown[0]}'; use {', '.join(known)}")
        return cls(**changed or {})

    def require(self, name: str, amount: int) -> None:
        if amount > (limit := getattr(self, name)):
            raise CitetraceError(f"over the limit of {limit:,} for {name}; raise it with --max {name}=N")


DEFAULT_LIMITS = Limits()


def _encodable(value: Any) -> Any:
    if isinstance(value, str) and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"character {error.start + 1} is not valid UTF-8") from None
    return value


def _as_id(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if type(value) in (int, float) else _encodable(value)


Support = Literal["full", "partial", "none"]
Text = Annotated[str, BeforeValidator(_encodable)]
OptionalText = Annotated[str, BeforeValidator(lambda value: "" if value is None else _encodable(value))]
Id = Annotated[str, BeforeValidator(_as_id)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Span(Frozen):
    """text[start:end], in Unicode code points."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class Source(Frozen):
    id: Id
    title: OptionalText = ""
    text: OptionalText = ""


class Attribution(Span):
    """A citation that is given beside the answer: this span of it cites that source."""

    source: Id
    marker: Span | None = None  # text that stands for the citation and is no part of a claim


class Record(Frozen):
    id: Id | None = None
    question: OptionalText = ""
    sources: list[Source]
    answer: Text
    attributions: list[Attribution] = []
    # Only replay reads it, so a log that keeps something else under this key can still be reread.
    prompt: Any = None

    @field_validator("sources", mode="before")
    @classmethod
    def _number_sources(cls, sources: Any) -> Any:
        """A bare string is one source, and sources without ids count from 1."""
        if isinstance(sources, str):
            sources = [sources]
        if not isinstance(sources, list | tuple):
            return sources
        sources = [{"text": source} if isinstance(source, str) else source for source in sources]
        if all(isinstance(source, Mapping) and source.get("id") is None for source in sources):
            return [{**source, "id": number} for number, source in enumerate(sources, start=1)]
        return sources

    @field_validator("sources")
    @classmethod
    def _distinct_ids(cls, sources: list[Source]) -> list[Source]:
        seen = set()
        for source in sources:
            if source.id in seen:
                raise ValueError(f"two sources have the id {source.id!r}")
            seen.add(source.id)
        return sources

    @model_validator(mode="after")
    def _attributions_lie_in_the_answer(self) -> Self:
        for index, one in enumerate(self.attributions):
            if not all(0 <= span.start <= span.end <= len(self.answer) for span in (one, one.marker or one)):
                raise ValueError(f"citation {index + 1} lies outside the answer")
        markers = sorted({(one.marker.start, one.marker.end) for one in self.attributions if one.marker})
        if any(start == end for start, end in markers) or any(a[1] > b[0] for a, b in pairwise(markers)):
            raise ValueError("the citations' markers overlap or are empty")
        return self

    @property
    def prompt_is_usable(self) -> bool:
        try:
            return isinstance(_encodable(self.prompt), str | None)
        except ValueError:
            return False

    def source(self, source_id: str) -> Source | None:
        return next((source for source in self.sources if source.id == source_id), None)


class Question(Record):
    """A record that is still to be answered."""

    answer: OptionalText = ""

    @property
    def own_prompt(self) -> Any:
        """The prompt of an earlier answer was made for that answer's model, so it does not count."""
        blank = isinstance(self.prompt, str) and not self.prompt.strip()
        return None if self.answer or blank else self.prompt

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if not self.question.strip() and self.own_prompt is None:
            raise ValueError("missing field 'question'")
        if not any(source.text.strip() for source in self.sources):
            raise ValueError("no source has any text")
        return self


class Label(Span):
    """A judgement of one citation; the span is its id in the answer."""

    source: Id
    support: Support
    judge: Text | None = None


class UnsupportedSpan(Span):
    type: Any = None  # a claim's `kind`, or RAGTruth's "... Conflict"; anything else says only that it is unsupported


class AuthoredRecord(Record):
    generator: Id | None = None
    finish: Any = None  # only `answer` writes it, and its `generator` is then a model that can be loaded


class LabelledRecord(AuthoredRecord):
    labels: Annotated[list[Label], BeforeValidator(lambda value: [] if value is None else value)] = []
    # Every part of the answer that the sources do not support. An empty list says that there is none.
    unsupported_spans: list[UnsupportedSpan] | None = None
    group: Id | None = None

    @model_validator(mode="after")
    def _labels_point_at_ids(self) -> Self:
        for index, label in enumerate(self.labels):
            if label.of(self.answer) != label.source:
                raise ValueError(f"labels[{index}]: answer[{label.start}:{label.end}] is not its source's id")
        return self


class Failure(Frozen):
    """Stands in for a record that could not be read."""

    id: str | None
    error: str

    def to_json(self) -> str:
        return self.model_dump_json()


AnyRecord = TypeVar("AnyRecord", bound=Record)


def validate(data: Any, shape: type[AnyRecord]) -> AnyRecord:
    if not isinstance(data, Mapping | shape):
        raise CitetraceError(f"expected an object with sources and an answer, not {type(data).__name__}")
    try:
        return shape.model_validate(dict(data) if isinstance(data, Mapping) else data)
    except ValidationError as error:
        raise CitetraceError(describe(error)) from None


def validate_or_fail(data: Any, shape: type[AnyRecord], place: str) -> AnyRecord | Failure:
    """`place` says where the record stood, as in "line 7"."""
    try:
        return validate(data, shape)
    except CitetraceError as error:
        return fail(data, f"{place}: {error}")


def fail(data: Any, error: str) -> Failure:
    """Under the record's id, if it has a usable one."""
    error = error.encode(errors="backslashreplace").decode()
    try:
        return Failure(id=data.id if isinstance(data, Record) else _as_id(data["id"]), error=error)
    except (KeyError, TypeError, ValueError):
        return Failure(id=None, error=error)


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # as in "line 7"
    data: Any = None
    error: str | None = None
