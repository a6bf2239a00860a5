"""The records that make up the common causes of many errors. docs/formats.md describes their JSON form."""

from typing import Literal, Self

from pydantic import model_validator

from citetrace.trace.fields import FailureClass, Part

NO_MODEL = "no model was given to test it on"


class Share(Part):
    """A count of errors, and its share of all with Wilson's 95% interval."""

    errors: int
    value: float
    low: float
    high: float


class Group(Part):
    """The errors that have one class, trigger word, band of onset layers or leading carrier."""

    name: str
    share: Share
    example: int  # an index into the errors


class Carrier(Part):
    """An attention head or an FFN, and its mean gain in the margin on the errors from which it was found."""

    layer: int
    head: int | None  # null for the layer's FFN
    gain: float


class Confirmation(Part):
    """What swapping a cause's carriers does to held-out errors, beside swapping as many others in the same layers."""

    errors: int  # chosen by their trigger alone, never by their own carriers
    mended: int  # in which the right answer's token becomes the likeliest
    control_mended: float  # the mean over the controls
    gain: float
    control_gain: float
    low: float  # the 95% interval of `gain` - `control_gain`
    high: float
    other_errors: int  # the remaining held-out errors
    others_mended: int


class Cause(Part):
    """Errors that have like carriers and triggers. All but the share describes those from which it was found."""

    share: Share
    failure_class: FailureClass | None  # of at least half of them
    words: list[str]  # in the triggers of four in five of them, the strongest first
    triggered: bool  # whether they have triggers at all; if not, carriers are silenced rather than swapped
    layer: int | None  # of the strongest carrier
    onset: int | None  # the median, if at least half have one
    carriers: list[Carrier] | None
    example: int
    status: Literal["confirmed", "not_confirmed", "unconfirmed"] = "unconfirmed"  # the last means untested
    untested: str | None = None  # why
    confirmation: Confirmation | None = None


class TracedError(Part):
    """One error, and its place among the causes."""

    id: str
    ending: str  # of its prompt
    answer: str
    right: str
    failure_class: FailureClass | None
    trigger: list[str]
    onset: int | None
    margin: float
    held_out: bool
    cause: int | None  # an index into the causes


class CausesFields(Part):
    """The stored fields of `Causes`."""

    format_version: Literal[1] = 1
    model: str
    seed: int
    left_out: dict[str, int]  # traces that are not errors, by reason
    causes: list[Cause]
    unshared: Share  # the errors that belong to no cause
    by_class: list[Group]
    by_trigger: list[Group]
    by_onset: list[Group]
    by_carrier: list[Group] | None
    errors: list[TracedError]
    notes: list[str]

    @model_validator(mode="after")
    def _has_its_examples(self) -> Self:
        groups = [*self.by_class, *self.by_trigger, *self.by_onset, *(self.by_carrier or ())]
        examples = [cause.example for cause in self.causes] + [group.example for group in groups]
        if not all(0 <= example < len(self.errors) for example in examples):
            raise ValueError("an example is not among its errors")
        return self
