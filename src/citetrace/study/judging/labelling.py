"""The citations of a file, the labels that they have, and the file again with new ones."""

import hashlib
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citetrace.check.intake import DEFAULT_INTAKE, Intake
from citetrace.formats.files import Line
from citetrace.judges.judge import Judge, Pair, Trial, consult
from citetrace.records import FORMAT_VERSION, Label, LabelledRecord, Source, Span, Support
from citetrace.study.dataset import group_of


@dataclass(frozen=True)
class Cited:
    """A citation that has a claim and a source with text."""

    line: int  # among the file's records
    record: LabelledRecord
    span: Span
    source: Source
    claim: str

    @property
    def key(self) -> str:
        """The same in any file that holds this citation. Its letter keeps spreadsheets from seeing a number."""
        content = repr((self.record.question, self.record.answer, self.span.start, self.source.text))
        return "c" + hashlib.sha256(content.encode()).hexdigest()[:12]

    @property
    def group(self) -> str:
        return group_of(self.record)

    @property
    def support(self) -> Support | None:
        return next((label.support for label in self.record.labels if label.start == self.span.start), None)


def find_citations(lines: Sequence[Line[LabelledRecord]], intake: Intake = DEFAULT_INTAKE) -> list[Cited]:
    found = []
    for index, record in enumerate(line.record for line in lines):
        if isinstance(record, LabelledRecord):
            parsed = intake.answer(record).parsed
            for mention in parsed.mentions:
                source = record.source(mention.source)
                if mention.span and mention.claim is not None and source and source.text.strip():
                    found.append(Cited(index, record, mention.span, source, parsed.claims[mention.claim].text))
    return found


def sample(citations: Sequence[Cited], size: int | None, seed: int) -> list[Cited]:
    """In the file's order. If the file has labels, only of labelled citations, so that the two can be compared."""
    if size is None:
        return list(citations)
    pool = [citation for citation in citations if citation.support] or citations
    return [pool[index] for index in sorted(random.Random(seed).sample(range(len(pool)), min(size, len(pool))))]


def judge_all(
    judge: Judge,
    citations: Sequence[Cited],
    trials: Sequence[Trial],
    cache: Path,
    progress: Callable[[Iterable[float | None]], Iterable[float | None]] = iter,
) -> list[list[bool | None]]:
    """Whether the source attests the claim: for each citation, in each trial."""
    pairs = [Pair.of(citation.source, citation.claim) for citation in citations]
    verdicts = []
    for trial in trials:
        answers = zip(pairs, progress(consult(judge, pairs, cache, trial)), strict=True)
        verdicts.append([judge.verdict(pair, probability, trial) for pair, probability in answers])
    return [list(of_one) for of_one in zip(*verdicts, strict=True)]


def relabel(
    lines: Sequence[Line[LabelledRecord]], citations: Sequence[Cited], supports: Mapping[str, Support], judge: str
) -> Iterator[Any]:
    """Each line with these labels, by the citations' keys, in place of its own."""
    labels: list[list[Label]] = [[] for _ in lines]
    for cited in citations:
        if support := supports.get(cited.key):
            label = Label(**cited.span.model_dump(), source=cited.source.id, support=support, judge=judge)
            labels[cited.line].append(label)
    for line, own in zip(lines, labels, strict=True):
        added = {"format_version": FORMAT_VERSION, "labels": [label.model_dump() for label in own]}
        yield line.data | (added if isinstance(line.record, LabelledRecord) else {})
