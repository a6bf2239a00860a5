"""The result of `label`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citetrace.check.evaluation.report import LabelReport
from citetrace.check.labelling.labels import JudgedCitation
from citetrace.check.labelling.sheets import write_sheet
from citetrace.io.files import to_line
from citetrace.io.notebooks import data_frame
from citetrace.io.records import Support
from citetrace.io.terminal import count

_COLUMNS = ("id", "source", "support", "earlier", "sentence", "source_text", "key")


@dataclass(frozen=True, repr=False)
class Labelled:
    """What `label` found.

    `records` are the input's, as dicts with the new labels in place of their own; `fit` and `evaluate` take them.
    `report` has the counts and the agreement, as docs/formats.md describes.
    """

    records: Sequence[dict[str, Any]]
    report: LabelReport
    _citations: Sequence[JudgedCitation]
    _supports: Mapping[str, Support]

    def save(self, path: str | Path) -> None:
        """Write the records as JSON Lines."""
        with Path(path).open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(to_line(data) + "\n" for data in self.records)

    def save_sheet(self, path: str | Path) -> int:
        """Write the chosen citations as a CSV sheet for people, without any label. Returns its number of rows."""
        rows = {c.key: (c.key, c.claim, c.source.title, c.source.text, c.record.question) for c in self._citations}
        write_sheet(Path(path), rows.values())
        return len(rows)

    def to_frame(self) -> Any:
        """Make a pandas DataFrame of the chosen citations, with their new `support` and their `earlier` one."""
        rows = (
            {"id": one.record.id, "source": one.source.id, "support": self._supports.get(one.key), "key": one.key}
            | {"earlier": one.support, "sentence": one.claim, "source_text": one.source.text}
            for one in self._citations
        )
        return data_frame(rows, dict.fromkeys(_COLUMNS, "string"))

    def __repr__(self) -> str:
        given = [self._supports.get(citation.key) for citation in self._citations]
        counts = f"{len(given) - given.count(None):,} labelled, {given.count('none'):,} unsupported"
        return f"<Labelled: {count(len(given), 'citation')}, {counts}>"
