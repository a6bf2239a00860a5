"""What a request may say. It can name no model, file or address."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from citetrace.check.answers import RecordParser
from citetrace.io.chat import question_of
from citetrace.io.records import AuthoredRecord, Id, OptionalText, Record, Text
from citetrace.trace.request import find_citation, make_request
from citetrace.trace.trace import Trace

if TYPE_CHECKING:
    from citetrace.trace.tracer import Tracer

Job = Callable[["Tracer"], Trace]

# A trace's time grows with the square of its prompt's length.
Prompt = Annotated[Text, Field(max_length=4000)]
Phrases = Annotated[list[Prompt], Field(max_length=20)]


class Check(Record):
    """A record, whose question may be a chat history."""

    question: Annotated[OptionalText, BeforeValidator(question_of, json_schema_input_type=str | list[Any])] = ""


class Written(AuthoredRecord):
    """A record that may name its writer. A log may keep anything under that key, so other values are ignored."""

    generator: Annotated[Text | None, BeforeValidator(lambda value: value if isinstance(value, str) else None)] = None


class Explain(BaseModel):
    """A `prompt`; or a `record` that the served model wrote, with the number of one `citation`, from 1."""

    model_config = ConfigDict(extra="forbid")

    prompt: Prompt | None = None
    expected: Annotated[Id, Field(max_length=200)] | None = None
    raw: bool = False
    trigger: Phrases = []
    context: Phrases = []
    senses: Annotated[dict[Prompt, Phrases], Field(max_length=20)] = {}
    paraphrases: Phrases = []
    source_pair: Phrases = []
    donor: Prompt | None = None
    record: Written | None = None
    citation: int | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @model_validator(mode="after")
    def _can_be_traced(self) -> Self:
        if self.prompt is not None and self.record is None and self.citation is None:
            make_request(**self.model_dump(exclude={"record", "citation", "seed"}))
        elif self.prompt is None and self.record and self.citation is not None:
            if self.model_dump(exclude={"record", "citation", "expected", "seed"}, exclude_defaults=True):
                raise ValueError("of the fields that describe a prompt, only 'expected' goes with 'record'")
        else:
            raise ValueError("give either 'prompt', or 'record' with 'citation'")
        return self

    def job(self, parser: RecordParser, result: Mapping[str, Any] | None = None) -> Job:
        """Make the work for the tracer. A citation that cannot be traced is refused before it has to wait."""
        record, citation = self.record, self.citation
        if record is None or citation is None:
            return lambda tracer: tracer.explain(**self.model_dump(exclude={"record", "citation"}))
        marker, limits = parser.pattern.pattern if parser.pattern else None, vars(parser.limits)
        find_citation(record, citation, self.expected, marker, limits, result)
        return lambda tracer: tracer.explain_citation(
            record, citation, self.expected, result=result, marker=marker, limits=limits, seed=self.seed
        )


class Health(BaseModel):
    """Whether the model has loaded, and its name."""

    status: Literal["loading", "ready"]
    model: str | None = None


class Problem(BaseModel):
    """Why a request was refused."""

    detail: str
