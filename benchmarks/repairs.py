"""Is a citation that was moved to another of its answer's sources pointed back, and is a good one left alone?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sets

from citetrace.check.answers import Answer
from citetrace.check.checker import check_answers
from citetrace.check.detector import Detector
from citetrace.check.scorers.loading import Models
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.verdicts import Rules
from citetrace.io.records import Label, LabelledRecord


class OneSentence(Answer):
    """Checks only the sentence that has citations, in its context."""

    @cached_property
    def claims(self) -> list[int]:
        return list(self.citing)


@dataclass(frozen=True)
class Trial:
    record: LabelledRecord
    label: Label  # where the citation stands, and its right source
    swapped: bool

    @property
    def answer(self) -> Answer:
        whole = Answer.of(self.record)
        claim = next(one.claim for one in whole.parsed.mentions if one.span and one.span.start == self.label.start)
        return OneSentence(self.record, replace(whole.parsed, mentions=whole.citing[claim]))


def trials(records: Sequence[dict]) -> Iterator[Trial]:
    """Yield each good citation that could be moved; and, where it backs its whole sentence, a moved copy."""
    for record in map(LabelledRecord.model_validate, records):
        answer = Answer.of(record)
        claim_at = {
            one.span.start: one.claim
            for one in answer.parsed.mentions
            if one.span and not answer.unreadable_reason(one)
        }
        for label in (label for label in record.labels if label.support != "none" and label.start in claim_at):
            cited = {record.source(source).text for source in answer.cited_by(claim_at[label.start])}
            others = [source.id for source in record.sources if source.text not in cited]
            if others:
                yield Trial(record, label, swapped=False)
            if others and label.support == "full" and len(cited) == 1:
                other = min(others, key=lambda source: sets.draw(record.id, label.start, source))
                text = record.answer[: label.start] + other + record.answer[label.end :]
                yield Trial(record.model_copy(update={"answer": text}), label, swapped=True)


def outcome(trial: Trial, detector: Detector, scorers: Sequence[Scorer]) -> bool:
    """Say whether a swapped citation was pointed back, or a good one moved."""
    (result,) = check_answers([trial.answer], Rules(detector), Models(scorers))
    better = next(one.better_source for one in result.citations if one.start == trial.label.start)
    return better == trial.label.source if trial.swapped else better is not None
