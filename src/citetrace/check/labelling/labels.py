"""The citations of a file, the labels that they have, and the file again with new ones."""

import hashlib
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from citetrace.check.answers import DEFAULT_PARSER, RecordParser
from citetrace.check.detector import load_detector
from citetrace.check.scorers.loading import load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import score_together
from citetrace.check.training.records import group_of
from citetrace.check.verdicts import Rules
from citetrace.errors import CitetraceError
from citetrace.io.files import Line
from citetrace.io.records import FORMAT_VERSION, Label, LabelledRecord, Source, Span, Support
from citetrace.judges.judge import Judge, Pair, Trial, consult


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


def judge_all(
    judge: Judge,
    citations: Sequence[JudgedCitation],
    trials: Sequence[Trial],
    cache: Path,
    progress: Callable[[Iterable[float | None]], Iterable[float | None]] = iter,
    unanswered: Callable[[str], None] = lambda _: None,
) -> list[list[bool | None]]:
    """Ask whether the source attests the claim, for each citation in each trial.

    `unanswered` is told the cause of each verdict that the first trial lacks.
    """
    pairs = [Pair.of(citation.source, citation.claim) for citation in citations]
    verdicts: list[list[bool | None]] = []
    for trial in trials:
        said = consult(judge, pairs, cache, trial, (lambda _: None) if verdicts else unanswered)
        answers = zip(pairs, progress(said), strict=True)
        verdicts.append([judge.verdict(pair, probability, trial) for pair, probability in answers])
    return [list(of_one) for of_one in zip(*verdicts, strict=True)]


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


def verifier_supports(
    citations: Sequence[JudgedCitation], name: str, parser: RecordParser, runtime: Runtime
) -> Iterator[Support | None]:
    """Give `none` to what `check` flags, `full` where it flags nothing, and None to what it cannot read."""
    if not (detector := load_detector(name)).verifier:
        raise CitetraceError(f"detector '{name}' has no verifier, so it cannot be a judge")
    rules, scorers = Rules(detector), load_models(detector, runtime).scorers
    for cited in citations:
        answer = parser.answer(cited.record)
        mention = next(one for one in answer.parsed.mentions if one.span == cited.span)
        query = answer.about_citation(mention)
        one = answer.unreadable_reason(mention) or rules.assess(query, score_together(scorers, [query])[0])
        if isinstance(one, str):
            yield None
        else:
            yield "none" if one.flags_citation else "partial" if one.flags_claim or query.co_cited else "full"
