"""One report while it is written: its pen, its tape, and the citations checked so far."""

import re
from dataclasses import dataclass, replace

from torch import Tensor

from citetrace.check.answers import Answer
from citetrace.check.readings import Reading
from citetrace.check.replay import Replayer
from citetrace.model.tape import Feed, Tape
from citetrace.records import Record
from citetrace.results import Result
from citetrace.text.claims import Mention
from citetrace.text.ids import SUPERSCRIPTS
from citetrace.text.rewriting import mark
from citetrace.write.checking import Checking
from citetrace.write.pen import Finish, Pen

_MAY_OPEN_A_MARKER = re.compile(
    rf"[\[(（【［<{SUPERSCRIPTS}]|(?:(?<=ource |ssage |ument )|(?<=ources |ssages |uments ))\d"
)
_MAY_HOLD_AN_ID = re.compile(r"\[[^\]]*$|[【［<].{0,200}$|\((?:source|passage|doc)[^)]*$", re.IGNORECASE)
_LONGEST_MARKER = 510


@dataclass(frozen=True)
class Report:
    answer: Answer
    finish: Finish
    readings: list[Reading]
    result: Result | None


class Draft:
    def __init__(
        self, record: Record, prompt: list[int], pen: Pen, replayer: Replayer, checking: Checking | None, window: int
    ) -> None:
        self.record = record
        self.report: Report | None = None
        self._prompt, self._pen, self._replayer, self._checking = prompt, pen, replayer, checking
        self._window = window
        self._tape = Tape(len(prompt))
        self._doubtful: list[Mention] = []
        self._fed = self._settled = self._shown = 0  # offsets into the text

    def feed(self) -> Feed:
        """The residual stream is kept only for tokens that could be part of an id."""
        text, ids = self._pen.text, (self._prompt + self._pen.ids)[: self._window]
        new, before = text[self._fed :], text[max(0, self._fed - _LONGEST_MARKER) : self._fed]
        may_be_id = any(map(str.isdigit, new)) or bool(_MAY_OPEN_A_MARKER.search(new) or _MAY_HOLD_AN_ID.search(before))
        self._fed = len(text)
        one_more = ids[:-1] == self._tape.ids
        return Feed(self._tape, ids, keep_states=may_be_id or self._pen.choosing_id or not one_more)

    def step(self, logits: Tensor) -> None:
        """Once the last feed has been run."""
        if self._pen.finish:
            self._conclude(self._pen.finish)
        elif self._settle():
            self._pen.step(logits)
        else:
            self._pen.rewrite(self._pen.text)

    def take_text(self) -> str:
        """What is new and will not change. With a detector, a marker waits for its verdict."""
        text, end = self._pen.text, self._pen.certain
        if self._checking and (opening := _MAY_OPEN_A_MARKER.search(text, self._settled)):
            end = min(end, opening.start())
        start, self._shown = self._shown, max(end, self._shown)
        doubtful = [mention for mention in self._doubtful if start < mention.shown_at[1] <= end]
        return mark(text[:end], doubtful)[start:]

    def _settle(self) -> bool:
        """Check the citations of sentences that have just ended. False if their tokens must be respelled first."""
        text = self._pen.text
        if self._pen.inside_character or not _MAY_OPEN_A_MARKER.search(text, self._settled):
            return True
        answer = self._answer()
        claims = answer.parsed.claims
        closed = max(self._pen.closed, text.rfind("\n") + 1, claims[-1].span.start if claims else 0)
        waiting = [
            mention for mention in answer.parsed.mentions if mention.marker and mention.marker.end > self._settled
        ]
        ended = [
            mention
            for mention in waiting
            if mention.marker
            and mention.marker.end <= closed
            and (mention.claim is None or claims[mention.claim].span.end <= closed)
        ]
        if ended:
            answer = replace(answer, parsed=replace(answer.parsed, mentions=ended))
            plan = self._replayer.plan(answer)
            end = max((target.end for target in plan.targets), default=0)
            if plan.ids[:end] != self._tape.ids[:end]:
                return False
            if self._checking:
                self._note(answer, self._checking.sentence(answer, plan, self._tape))
        still_open = [mention.marker.start for mention in waiting if mention.marker and mention not in ended]
        self._settled = max(self._settled, min([closed, *still_open]))
        return True

    def _conclude(self, finish: Finish) -> None:
        """Every signal of every citation is recorded now, which is quicker than a sentence at a time."""
        answer = self._answer()
        readings = self._replayer.recall(self._replayer.plan(answer), self._tape)
        self._doubtful, self._settled = [], len(self._pen.text)
        result = self._note(answer, self._checking.whole(answer, readings)) if self._checking else None
        self.report = Report(answer, finish, readings, result)
        self._tape = Tape(0)  # a report may wait long for its turn

    def _answer(self) -> Answer:
        return Answer.of(self.record.model_copy(update={"answer": self._pen.text}))

    def _note(self, answer: Answer, result: Result) -> Result:
        pairs = zip(answer.parsed.mentions, result.citations, strict=True)
        self._doubtful += [mention for mention, citation in pairs if citation.verdict != "ok"]
        return result
