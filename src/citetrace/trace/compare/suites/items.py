"""The items of a suite, and reading them. Only `stage` imports torch, so that a bad item is refused at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, ValidationError

from citetrace.errors import CitetraceError, describe
from citetrace.io.dataframes import records_in
from citetrace.io.decoding import Warn
from citetrace.io.files import read_rows
from citetrace.io.records import DEFAULT_LIMITS, Frozen, Id, Row, Text
from citetrace.trace.compare.report import Verdict
from citetrace.trace.request import Request, make_request

if TYPE_CHECKING:
    from citetrace.model.transformer import Transformer
    from citetrace.trace.case import Case

# Whether a statement is true; None if the judge's reply could not be read.
FactCheck = Callable[[str], bool | None]
_Phrases = Annotated[tuple[Text, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


@dataclass(frozen=True)
class Staged:
    """An item's case and verdict, with the model that answers it: an edited one for a planted fault."""

    model: "Transformer"
    case: "Case"
    verdict: Verdict


class Item(Frozen):
    """One prompt of a suite. The hints are those of `explain`; they shape its trace, but no explainer sees them."""

    id: Id
    prompt: Text
    expected: Id | None = None
    foil: Id | None = None  # the tempting answer; with it, the model's answer is the likelier of the two
    raw: bool = False
    task: Text = "prompts"
    group: Id | None = None  # items of one group are not independent
    pair: Id | None = None  # items of one pair count as right only together
    trigger: _Phrases = ()
    context: _Phrases = ()
    senses: dict[Text, list[Text]] | None = None
    paraphrases: _Phrases = ()
    source_pair: _Phrases = ()
    donor: Text | None = None

    def request(self) -> Request:
        """Validate the item as a request to trace."""
        if self.foil is not None and self.expected is None:
            raise CitetraceError("a foil needs an expected answer")
        hints = {"raw", "trigger", "context", "senses", "paraphrases", "source_pair", "donor"}
        return make_request(self.prompt, self.expected, **self.model_dump(include=hints))

    def stage(self, model: "Transformer", fact_check: FactCheck | None) -> Staged:
        """Run the model on the prompt, and judge its answer."""
        from citetrace.trace.answers import closed_answer_pair
        from citetrace.trace.case import prepare

        # A spreadsheet drops the space that a completion begins with.
        expected, foil = (text and " " * (self.raw and text[0].isalnum()) + text for text in (self.expected, self.foil))
        closed = (lambda ids: closed_answer_pair(model, ids, expected, foil)) if expected and foil else None
        case = prepare(model, self.request(), closed)
        return Staged(model, case, "unverified" if case.answers.outcome == "contest" else case.answers.outcome)


def read_items(path: Path, shape: type[Item], warn: Warn) -> list[Item]:
    """Read items from a file. One bad row fails it, because a comparison on part of a file would mislead."""

    def is_header(names: Sequence[str]) -> bool:
        return "prompt" in (name.strip().casefold() for name in names)

    return _validated(read_rows(path, DEFAULT_LIMITS, warn, is_header, "a prompt"), str(path), shape, warn)


def given_items(items: Any, warn: Warn) -> list[Item]:
    """Validate a DataFrame or an iterable of items, of which each may be just a prompt."""
    if isinstance(items, Mapping) or not isinstance(items, Iterable):
        raise CitetraceError(f"give a suite's name, a path or an iterable of items, not a {type(items).__name__}")
    given = ({"prompt": one} if isinstance(one, str) else one for one in records_in(items))
    rows = (Row(f"item {number}", one) for number, one in enumerate(given, start=1))
    if not (found := _validated(rows, "prompts", Item, warn)):
        raise CitetraceError("there are no items to compare on")
    return found


def _validated(rows: Iterable[Row], name: str, shape: type[Item], warn: Warn) -> list[Item]:
    items: dict[str, Item] = {}
    unknown: set[str] = set()
    for row in rows:
        try:
            if row.error or not isinstance(row.data, Mapping):
                raise CitetraceError(row.error or "expected an object with a prompt")
            given = {str(key).casefold(): value for key, value in row.data.items() if value is not None}
            item = shape.model_validate({"id": row.place} | given)
            item.request()
            unknown |= given.keys() - {*shape.model_fields, "domain"}
            if items.setdefault(item.id, item) is not item:
                raise CitetraceError("an earlier item has the same id")
        except ValidationError as error:
            raise CitetraceError(f"{name}: {row.place}: {describe(error)}") from None
        except CitetraceError as error:
            raise CitetraceError(f"{name}: {row.place}: {error}") from None
    if unknown:
        warn(f"{name}: these fields are not used: {', '.join(sorted(unknown))[:200]}")
    return list(items.values())
