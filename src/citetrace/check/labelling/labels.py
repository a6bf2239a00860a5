"""The citations of a file, the labels that they have, and the file again with new ones."""

import hashlib
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from citetrace.check.answers import DEFAULT_PARSER, RecordParser
from citetrace.check.training.records import group_of
from citetrace.errors import CitetraceError
from citetrace.io.dataframes import records_in
from citetrace.io.files import Line, Options, is_failure, line_of, read_all_lines
from citetrace.io.records import FORMAT_VERSION, Failure, Label, LabelledRecord, Row, Source, Span, Support


@dataclass(frozen=True)
class JudgedCitation:
    """A citation that has a claim and a source with text."""

    line: int  # among the file's records
    record: LabelledRecord
    span: Span
    source: Source
    claim: str

    @property
    def key(self) -> str:
        """An id that is the same in any file. Its letter keeps spreadsheets from seeing a number."""
        content = repr((self.record.question, self.record.answer, self.span.start, self.source.text))
        return "c" + hashlib.sha256(content.encode()).hexdigest()[:12]

    @property
    def group(self) -> str:
        """The question that it belongs to."""
        return group_of(self.record)

    @property
    def support(self) -> Support | None:
        """Its label in the file."""
        return next((label.support for label in self.record.labels if label.start == self.span.start), None)


def read_given_lines(given: Any, name: str, options: Options | None = None) -> tuple[str, list[Line[LabelledRecord]]]:
    """Read a path, a DataFrame or an iterable of records. Gives the path, or else `name`, with the lines."""
    if isinstance(given, str | PathLike):
        return str(given), read_all_lines(Path(given), LabelledRecord, options)
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise CitetraceError(f"{name}: give a path or an iterable of records, not a {type(given).__name__}")
    rows = (Row(f"record {number}", data) for number, data in enumerate(records_in(given), start=1))
    lines = [line_of(row, LabelledRecord, (options or Options()).layout) for row in rows]
    for line in lines:
        if isinstance(line.record, Failure) and not is_failure(line.data):
            raise CitetraceError(f"{name}: {line.record.error}")
    return name, lines


def find_citations(
    lines: Sequence[Line[LabelledRecord]], parser: RecordParser = DEFAULT_PARSER
) -> list[JudgedCitation]:
    """List the citations that a judge can be asked about."""
    found = []
    for index, record in enumerate(line.record for line in lines):
        if isinstance(record, LabelledRecord):
            parsed = parser.answer(record).parsed
            for mention in parsed.mentions:
                source = record.source(mention.source)
                if mention.span and mention.claim is not None and source and source.text.strip():
                    found.append(
                        JudgedCitation(index, record, mention.span, source, parsed.sentences[mention.claim].text)
                    )
    return found


def sample(citations: Sequence[JudgedCitation], size: int | None, seed: int) -> list[JudgedCitation]:
    """Draw citations, in the file's order. If the file has labels, draw labelled ones, so that both can be compared."""
    if size is None:
        return list(citations)
    pool = [citation for citation in citations if citation.support] or citations
    return [pool[index] for index in sorted(random.Random(seed).sample(range(len(pool)), min(size, len(pool))))]


def relabel(
    lines: Sequence[Line[LabelledRecord]],
    citations: Sequence[JudgedCitation],
    supports: Mapping[str, Support],
    judge: str,
) -> Iterator[Any]:
    """Yield each line with these labels, by the citations' keys, in place of its own."""
    labels: list[list[Label]] = [[] for _ in lines]
    for cited in citations:
        if support := supports.get(cited.key):
            label = Label(**cited.span.model_dump(), source=cited.source.id, support=support, judge=judge)
            labels[cited.line].append(label)
    for line, own in zip(lines, labels, strict=True):
        added = {"format_version": FORMAT_VERSION, "labels": [label.model_dump() for label in own]}
        yield line.data | (added if isinstance(line.record, LabelledRecord) else {})
