"""The seeded samples that the benchmarks share."""

import random
from pathlib import Path

from citetrace.check.answers import Answer
from citetrace.formats.files import read_all, read_all_lines
from citetrace.records import LabelledRecord

SIZE = 400
TASKS = ("qa", "summary", "data2txt")


def sample(records: list[LabelledRecord], size: int = SIZE) -> list[LabelledRecord]:
    """Whole answers, until they hold this many labelled citations or, without those, claims."""
    chosen, total = [], 0
    for record in random.Random(0).sample(records, len(records)):
        if total < size:
            chosen.append(record)
            total += len(record.labels) or len(Answer.of(record).claims)
    return chosen


def citations(folder: Path, name: str) -> list[LabelledRecord]:
    return read_all(folder / f"{name}.jsonl", LabelledRecord)


def ragtruth(folder: Path) -> dict[str, list[LabelledRecord]]:
    """All of the question answering, and a sample of each other task."""
    lines = read_all_lines(folder / "ragtruth.jsonl", LabelledRecord)
    tasks = {task: [line.record for line in lines if line.data["task"] == task] for task in TASKS}
    return {task: records if task == "qa" else sample(records) for task, records in tasks.items()}
