"""Check a file as numbered batches, which any engine may run anywhere."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, tee
from typing import Any

import citetrace
from citetrace.check.answers import batches
from citetrace.check.result import Checked, Result
from citetrace.io.records import Failure, KeptRecord, Record

Outcome = Result | Failure


@dataclass(frozen=True)
class Batch:
    """Records that are checked together."""

    first: int  # the number of its first record, from 1
    records: list[KeptRecord | Record | Failure]  # each kind is named, so that it survives JSON


Engine = Callable[[Iterable[Batch]], Iterator[Outcome]]


def local_engine(arguments: dict[str, Any]) -> Engine:
    """Load a `Checker` with these arguments, and check batches in this process."""
    checker = citetrace.Checker(**arguments)
    return lambda work: chain.from_iterable(checker.check_many(one.records, start=one.first) for one in work)


def checked_after(
    stored: Iterable[Outcome],
    records: Iterable[Record | Failure],
    engine: Engine,
    keep: Callable[[Outcome], None] | None = None,
) -> Iterator[Checked]:
    """Yield every record with its outcome: `stored` ones first, then fresh ones, each given to `keep`.

    The batch that was under way is checked whole again, so that its results are those of an unbroken run.
    """
    stored, work = iter(stored), _numbered(batches(records))
    for batch in work:
        known = list(islice(stored, len(batch.records)))
        yield from zip(batch.records, known, strict=False)
        if len(known) < len(batch.records):
            shown, to_check = tee(chain([batch], work))
            rest = (record for one in shown for record in one.records)
            for record, outcome in islice(zip(rest, engine(to_check), strict=True), len(known), None):
                if keep:
                    keep(outcome)
                yield record, outcome


def _numbered(work: Iterable[list[Record | Failure]]) -> Iterator[Batch]:
    first = 1
    for records in work:
        yield Batch(first, records)
        first += len(records)
