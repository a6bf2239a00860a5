"""The labelled sets that the shipped detectors are fitted and measured on, and the quarter of each that is sealed."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import workplace

from citetrace.check.answers import Answer
from citetrace.check.training.dataset import LabelledQuery, cases_of
from citetrace.io.records import LabelledRecord

SEALED_SHARE = 0.25
# The shares of faulty and of good cases that are read, where a set is too large to read whole on two cores.
# Neither AUC nor the rate of false alarms depends on these shares.
READ = {
    "ragtruth_qa": (1.0, 0.3),
    "ragtruth_summary": (1.0, 0.2),
    "ragtruth_data2txt": (0.6, 0.11),
    "expertqa": (0.65, 0.65),
}


def draw(*names: object) -> float:
    """Give a number from 0 to 1 that depends on the names alone."""
    return int(hashlib.sha256(repr(names).encode()).hexdigest()[:8], 16) / 16**8


def is_sealed(group: str) -> bool:
    """Say whether a question is kept out of every choice of settings."""
    return draw("sealed", group) < SEALED_SHARE


def read(data: Path) -> dict[str, list[dict[str, Any]]]:
    """Read every set that has labels on citations or sentences."""
    sets = {name: _lines(data / f"{name}.jsonl") for name in ("spectrum", "expertqa", "wice")}
    for record in _lines(data / "ragtruth.jsonl"):
        sets.setdefault(f"ragtruth_{record['task']}", []).append(record)
    return sets | {f"workplace_{part}": list(workplace.records(part)) for part in ("fit", "test")}


def cases(name: str, records: list[dict[str, Any]]) -> list[LabelledQuery]:
    """List a set's labelled citations and sentences, or a fixed sample of them."""
    found = (
        case for batch in cases_of(list(map(LabelledRecord.model_validate, records)), planted=False) for case in batch
    )
    return [case for case in found if draw(case.record.id, case.query.claim) < share_read(name, case)]


def not_claims(name: str, records: list[dict[str, Any]]) -> Iterator[tuple[str, int]]:
    """Yield the group and label of the sentences that `check` passes over, sampled as the claims are."""
    for record in map(LabelledRecord.model_validate, records):
        answer = Answer.of(record)
        for index, span in enumerate(sentence.span for sentence in answer.parsed.sentences):
            bad = any(one.start < span.end and span.start < one.end for one in record.unsupported_spans)
            if index not in answer.claims and draw(record.id, index) < READ[name][not bad]:
                yield record.group, int(bad)


def share_read(name: str, case: LabelledQuery) -> float:
    faulty, good = READ.get(name, (1.0, 1.0))
    return faulty if 1 in (case.citation, case.claim) else good


def _lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))
