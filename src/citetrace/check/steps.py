"""Check a finished answer a few sentences at a time, so that its first verdicts can be shown early."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from citetrace.check.answers import Answer
from citetrace.check.result import Result
from citetrace.check.scorers.scorer import Findings

# Each step builds a whole result, so the steps must grow. That keeps the total cost linear.
_GROWTH = 1 / 4


def growing_results(answer: Answer, check: Callable[[Answer, Findings], Result]) -> Iterator[tuple[float, Result]]:
    """Yield the share of the sentences that is checked, and their result. The last, at 1, is the whole answer's."""
    total, count = len(answer.parsed.sentences), 0
    last, found = _first_sentences(answer, 0), Findings()
    while last is not answer:
        count += max(1, int(count * _GROWTH))
        draft = _first_sentences(answer, count) if count < total else answer
        last, found = draft, found.carried(last, draft)
        yield 1 if draft is answer else count / total, check(draft, found)


def _first_sentences(answer: Answer, count: int) -> Answer:
    mentions = [one for one in answer.parsed.mentions if one.claim is not None and one.claim < count]
    parsed = replace(answer.parsed, sentences=answer.parsed.sentences[:count], mentions=mentions)
    # Only the whole answer can be said to lack something of its reference.
    return replace(answer, record=answer.record.model_copy(update={"reference": None}), parsed=parsed)
