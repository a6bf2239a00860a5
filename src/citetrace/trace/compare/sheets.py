"""Write a CSV sheet of explanations for people to score, without methods or faithfulness, and read it back."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import TextIO

from citetrace.errors import CitetraceError
from citetrace.io.decoding import Warn
from citetrace.io.files import read_column
from citetrace.io.tables import write_rows
from citetrace.trace.compare.report import ComparisonFields, Explanation, Measured, in_words

_SCORE = re.compile(r"10(?:[.,]0+)?|\d(?:[.,]\d+)?")


def sheet_key(item: Measured, explanation: Explanation) -> str:
    """Hash an explanation to its row's key. The leading letter keeps spreadsheets from reading a number."""
    return "e" + hashlib.sha256(repr((item.model, item.id, explanation.words)).encode()).hexdigest()[:12]


def write_scores(comparison: ComparisonFields, stream: TextIO) -> None:
    """Write the sheet. An item's rows are sorted by their hashed keys, which hides the order of the methods."""
    write_rows(stream, [["key", "score", "text", "explanation"]])
    for item in comparison.items:
        text = f"{item.behaviour.prompt} {item.behaviour.forced}".strip()
        rows = {sheet_key(item, one): in_words(item.behaviour, one) for one in item.explanations}
        write_rows(stream, ([key, "", text, rows[key]] for key in sorted(rows)))


def read_scores(path: Path, warn: Warn) -> dict[str, list[float]]:
    """Read the scores by key. A key may come once for each person; a row with no score is skipped."""
    scores = defaultdict(list)
    for place, key, score in read_column(path, "score", warn):
        if not _SCORE.fullmatch(score):
            raise CitetraceError(f"{place}: the score must be from 0 to 10")
        scores[key].append(float(score.replace(",", ".")))
    if not scores:
        raise CitetraceError(f"{path}: no row has a score")
    return dict(scores)
