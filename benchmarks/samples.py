"""The seeded samples that the benchmarks share."""

import random

from citetrace.check.answers import Answer
from citetrace.io.records import LabelledRecord

SIZE = 400


def sample(records: list[LabelledRecord], size: int = SIZE) -> list[LabelledRecord]:
    """Whole answers, until they hold this many labelled citations or, without those, claims."""
    chosen, total = [], 0
    for record in random.Random(0).sample(records, len(records)):
        if total < size:
            chosen.append(record)
            total += len(record.labels) or len(Answer.of(record).claims)
    return chosen
