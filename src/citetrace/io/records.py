"""The input records: a question or an answer with its sources, and labels for fitting."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from citetrace.errors import CitetraceError, describe

# The version of the records that `answer` and `label` write.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Limits:
    """Caps on the size of a record, which `--max` changes."""

    characters: int = 20_000_000  # of a record as it stands in a file, or of all its text
    sources: int = 2_000
    citations: int = 5_000
    sentences: int = 5_000
    range_width: int = 1_000  # a wider range is a malformed marker
    nesting: int = 50
    pages: int = 5_000  # of a PDF
    unpacked: int = 500_000_000  # bytes of a document or workbook, once unzipped

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is not int or value < 1:
                raise CitetraceError(f"the limit on {name} must be a whole number above 0")

    @classmethod
    def of(cls, changed: Mapping[str, int] | None) -> Self:
        """Build limits from the defaults and the `changed` ones."""
        known = [one.name for one in fields(cls)]
        if unknown := [name for name in changed or {} if name not in known]:
            raise CitetraceError(f"unknown limit '{unknown[0]}'; use {', '.join(known)}")
        return cls(**changed or {})

    def require(self, name: str, amount: int) -> None:
        """Raise if `amount` is over the named limit."""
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


def as_id(value: Any) -> str:
    """Turn an id into text, so that 7, 7.0 and "7" are the same."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _validate_id(value: Any) -> Any:
    is_number = type(value) in (int, float) or (isinstance(value, float) and value.is_integer())
    return as_id(value) if is_number else _encodable(value)


Support = Literal["full", "partial", "none"]
Text = Annotated[str, BeforeValidator(_encodable)]
OptionalText = Annotated[str, BeforeValidator(lambda value: "" if value is None else _encodable(value))]
Id = Annotated[str, BeforeValidator(_validate_id)]


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value) or None
    except ValidationError:
        return None


_Value = TypeVar("_Value")
# A log may keep anything under such a key, so a value of another type is ignored. None is not written.
_Detail = Annotated[_Value | None, WrapValidator(_or_none), Field(exclude_if=lambda value: value is None)]


class Frozen(BaseModel):
    """An immutable pydantic model."""

    model_config = ConfigDict(frozen=True)


class Span(Frozen):
    """text[start:end], in Unicode code points."""

    start: int
    end: int

    def of(self, text: str) -> str:
        """Return this span of `text`."""
        return text[self.start : self.end]


class Source(Frozen):
    """A retrieved document that an answer may cite."""

    id: Id
    title: OptionalText = ""
    text: OptionalText = ""
    # A citation may name it by these. They are never opened.
    file: _Detail[Text] = None
    url: _Detail[Text] = None
    author: _Detail[Text] = None
    year: _Detail[Id] = None
    page: _Detail[int] = None  # on which the text starts, counted from 1
    page_starts: _Detail[tuple[int, ...]] = None  # the offset in `text` of each page
    page_labels: _Detail[tuple[Text, ...]] = None  # the number printed on each, where a PDF gives it
    unreadable: _Detail[Text] = None  # why its file gave no text


class Attribution(Span):
    """A citation that is given beside the answer: this span of it cites that source."""

    source: Id
    marker: Span | None = None  # text that stands for the citation and is no part of a claim


def _as_candidates(passages: Any) -> Any:
    """Keep the passages that have text. One without an id is named by its place, so that it is taken for no source."""
    if not isinstance(passages, list | tuple):
        return passages
    given = (
        {"text": one} if isinstance(one, str) else dict(one) if isinstance(one, Source) else one for one in passages
    )
    return [
        {**one, "id": f"candidate {number}" if one.get("id") is None else one["id"]}
        for number, one in enumerate(given, start=1)
        if isinstance(one, Mapping) and isinstance(one.get("text"), str) and one["text"].strip()
    ]


class Record(Frozen):
    """An answer with its question and sources."""

    id: Id | None = None
    question: OptionalText = ""
    sources: list[Source]
    answer: Text
    attributions: list[Attribution] = []
    # Untyped, because only the replay scorer reads it and a log may keep something else under this key.
    prompt: Any = None
    # For blame: the right answer, and passages beside the sources that the model was not shown.
    reference: _Detail[Text] = None
    candidates: _Detail[Annotated[list[Source], BeforeValidator(_as_candidates)]] = None

    @field_validator("sources", mode="before")
    @classmethod
    def _number_sources(cls, sources: Any) -> Any:
        """Treat a bare string as one source, and number sources without ids from 1."""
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
        if twice := [name for name, count in Counter(source.id for source in sources).items() if count > 1]:
            raise ValueError(f"two sources have the id {twice[0]!r}")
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
        """Whether `prompt` is valid text or absent."""
        try:
            return isinstance(_encodable(self.prompt), str | None)
        except ValueError:
            return False

    def source(self, source_id: str) -> Source | None:
        """Find the source with this id."""
        return next((source for source in self.sources if source.id == source_id), None)


class KeptRecord(Record):
    """A record with those of the user's own fields that its result is to carry."""

    meta: dict[str, JsonValue]


class Question(Record):
    """A record that is still to be answered."""

    answer: OptionalText = ""

    @property
    def own_prompt(self) -> Any:
        """The prompt to answer with; None if it is blank or belongs to an earlier answer."""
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
    """A part of the answer that is labelled as not supported by the sources."""

    type: Any = None  # a claim's `kind`, or RAGTruth's "... Conflict"; anything else says only that it is unsupported


class AuthoredRecord(Record):
    """A record that may name the model that wrote its answer."""

    generator: Id | None = None
    finish: Any = None  # only `answer` writes it, and its `generator` is then a model that can be loaded


class LabelledRecord(AuthoredRecord):
    """A record with labels for fitting or evaluation."""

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
    """The error given in place of a record that could not be read or checked."""

    id: str | None
    error: str
    meta: Annotated[dict[str, JsonValue] | None, Field(exclude_if=lambda value: value is None)] = None

    def to_json(self) -> str:
        """Serialise as one line of JSON."""
        return self.model_dump_json()


AnyRecord = TypeVar("AnyRecord", bound=Record)


def validate(data: Any, shape: type[AnyRecord]) -> AnyRecord:
    """Build a record of type `shape`, or raise an error that names the bad fields."""
    if not isinstance(data, Mapping | shape):
        raise CitetraceError(f"expected an object with sources and an answer, not {type(data).__name__}")
    try:
        return shape.model_validate(dict(data) if isinstance(data, Mapping) else data)
    except ValidationError as error:
        raise CitetraceError(describe(error)) from None


def fail(data: Any, error: str) -> Failure:
    """Build a `Failure` with the record's id, if it has a usable one."""
    error = error.encode(errors="backslashreplace").decode()
    if isinstance(data, Record):
        return Failure(id=data.id, error=error, meta=data.meta if isinstance(data, KeptRecord) else None)
    try:
        return Failure(id=_validate_id(data["id"]), error=error)
    except (KeyError, TypeError, ValueError):
        return Failure(id=None, error=error)


@dataclass(frozen=True, slots=True)
class Row:
    """One unvalidated entry of a file, or the error from parsing it."""

    place: str  # as in "line 7"
    data: Any = None
    error: str | None = None
