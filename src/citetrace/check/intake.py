"""From records in any shape to batches of answers. Nothing here needs a model."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from citetrace.batching import batched
from citetrace.check.answers import Answer
from citetrace.errors import CitetraceError
from citetrace.formats.shapes import Layout, to_native
from citetrace.limits import Limits
from citetrace.records import Failure, Record, fail, validate
from citetrace.text.markers import compile_marker

# Enough text to fill several forward passes, and little enough that results keep flowing.
BATCH_CHARACTERS = 16_000
_RECORD_OVERHEAD = 200

_Item = TypeVar("_Item", bound=Answer | Record | Failure)


@dataclass(frozen=True)
class Intake:
    pattern: re.Pattern[str] | None = None
    layout: Layout = field(default_factory=Layout)
    limits: Limits = field(default_factory=Limits)

    @classmethod
    def of(cls, marker: str | None, first_id: int, limits: Mapping[str, int] | None) -> Self:
        return cls(compile_marker(marker), Layout(first_id=first_id), Limits.of(limits))

    def answer(self, data: Any) -> Answer:
        record = data if isinstance(data, Record) else validate(to_native(data, self.layout), Record)
        return Answer.of(record, self.pattern, self.limits)

    def answer_or_failure(self, data: Any, number: int) -> Answer | Failure:
        try:
            return data if isinstance(data, Failure) else self.answer(data)
        except CitetraceError as error:
            return fail(data, f"record {number}: {error}")


DEFAULT_INTAKE = Intake()


def batches(items: Iterable[_Item]) -> Iterator[list[_Item]]:
    """They depend on the records alone, so a resumed or distributed run makes the same ones."""
    return batched(items, size_of, BATCH_CHARACTERS)


def size_of(item: Answer | Record | Failure) -> int:
    if isinstance(item, Failure):
        return _RECORD_OVERHEAD
    record = item.record if isinstance(item, Answer) else item
    return _RECORD_OVERHEAD + len(record.answer) + sum(len(source.text) for source in record.sources)
