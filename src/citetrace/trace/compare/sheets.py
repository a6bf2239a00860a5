"""A CSV sheet of explanations for people to score, which shows neither their methods nor their F."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.files import read_rows
from citetrace.io.records import DEFAULT_LIMITS
from citetrace.io.tables import as_text
from citetrace.trace.compare.report import Comparison, Explanation, Measured, in_words

_SCORE = re.compile(r"10(?:[.,]0+)?|\d(?:[.,]\d+)?")


def sheet_key(item: Measured, explanation: Explanation) -> str:
    """Its letter keeps spreadsheets from seeing a number."""
    return "e" + hashlib.sha256(repr((item.model, item.id, explanation.words)).encode()).hexdigest()[:12]


def write_scores(comparison: Comparison, stream: TextIO) -> None:
    """An item's rows stand in the order of their keys, which is as good as random."""
    writer = csv.writer(stream)
    writer.writerow(["key", "score", "text", "explanation"])
    for item in comparison.items:
        said = item.behaviour
        rows = {sheet_key(item, one): in_words(said, one) for one in item.explanations}
        writer.writerows([key, "", as_text(f"{said.prompt} {said.forced}".strip()), rows[key]] for key in sorted(rows))


def read_scores(path: Path, warn: Warn) -> dict[str, list[float]]:
    """By key, which may come once for each person. A row with no score is passed over."""

    def is_header(names: Sequence[str]) -> bool:
        return {"key", "score"} <= {name.strip().casefold() for name in names}

    scores = defaultdict(list)
    for row in read_rows(path, DEFAULT_LIMITS, warn, is_header, "key and score"):
        if row.error or not isinstance(row.data, dict):
            raise CitetraceError(f"{path}: {row.place}: {row.error or 'expected a key and a score'}")
        cells = {name.casefold(): str(cell).strip() for name, cell in row.data.items() if cell is not None}
        if score := cells.get("score"):
            if not _SCORE.fullmatch(score):
                raise CitetraceError(f"{path}: {row.place}: the score must be from 0 to 10")
            scores[cells.get("key", "")].append(float(score.replace(",", ".")))
    if not scores:
        raise CitetraceError(f"{path}: no row has a score")
    return dict(scores)
