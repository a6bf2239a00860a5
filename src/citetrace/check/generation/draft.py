"""One report while it is written, with its citations checked as their sentences end."""

import re
from dataclasses import dataclass, replace

from torch import Tensor

from citetrace.check.answers import Answer
from citetrace.check.checker import check_answers
from citetrace.check.detector import Detector
from citetrace.check.generation.decoder import Decoder, Finish
from citetrace.check.repair import mark, repoint
from citetrace.check.result import Result
from citetrace.check.scorers.loading import Models
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.replay import ReplayPlan, ReplayScorer
from citetrace.check.verdicts import Rules
from citetrace.io.records import Frozen, Record
from citetrace.model.kv_cache import Feed, KVCache
from citetrace.text.claims import Mention
from citetrace.text.styles import SUPERSCRIPTS

_READINGS_KEPT = 1024

_MAY_OPEN_A_MARKER = re.compile(
    rf"[\[(（【［<{SUPERSCRIPTS}]|(?:(?<=ource |ssage |ument )|(?<=ources |ssages |uments ))\d"
)
_MAY_HOLD_AN_ID = re.compile(r"\[[^\]]*$|[【［<].{0,200}$|\((?:source|passage|doc)[^)]*$", re.IGNORECASE)
_LONGEST_MARKER = 510


class LiveChecker:
    """Checks a report's citations while it is written. A replay detector uses the writer's own signals."""

    def __init__(
        self, detector: Detector, models: Models, max_false_alarms: float | None = None, *, rechoose: bool = False
    ) -> None:
        self.rechooses = rechoose
        self._models, self._readings = models, dict[str, list[Reading]]()
        if models.internal:
            models.internal.store = self._readings
        self._replay = models.internal if isinstance(models.internal, ReplayScorer) else None
        self._quickly = Rules(detector, max_false_alarms, citations_only=True)
        self._fully = Rules(detector, max_false_alarms)

    def check_sentence(self, answer: Answer, plan: ReplayPlan, kv_cache: KVCache) -> Result:
        """Check the citations of a sentence that has just ended, measuring only what the detector needs."""
        if self._replay:
            self._replay.remember(answer, self._replay.recall(plan, kv_cache))
        return check_answers([answer], self._quickly, self._models)[0]

    def seek_better_sources(self, answer: Answer) -> Result:
        """Check the finished sentences of a report, and read other sources for what is flagged."""
        return check_answers([answer], self._fully, self._models)[0]

    def check_report(self, answer: Answer, recorded: list[Reading]) -> Result:
        """Check a finished report, with its claims and repairs."""
        if self._replay:
            self._replay.remember(answer, recorded)
        (result,) = check_answers([answer], self._fully, self._models)
        for key in list(self._readings)[:-_READINGS_KEPT]:
            del self._readings[key]
        return result


class Rechoice(Frozen):
    """A citation that was changed while the report was written."""

    claim: int | None  # an index into the result's claims
    written: str
    chosen: str


@dataclass(frozen=True)
class Report:
    """A finished answer, with its citations' readings and any verdicts."""

    answer: Answer
    finish: Finish
    readings: list[Reading]
    result: Result | None
    rechosen: list[Rechoice] | None = None


class Draft:
    """A report in progress: its decoder, its key-value cache, and the citations checked so far."""

    def __init__(
        self,
        record: Record,
        prompt: list[int],
        decoder: Decoder,
        replayer: ReplayScorer,
        checker: LiveChecker | None,
        window: int,
    ) -> None:
        self.record = record
        self.report: Report | None = None
        self._prompt, self._decoder, self._replayer, self._checker = prompt, decoder, replayer, checker
        self._window = window
        self._kv_cache = KVCache(len(prompt))
        self._doubtful: list[Mention] = []
        self._rechosen: list[Rechoice] | None = [] if checker and checker.rechooses else None
        self._fed = self._settled = self._shown = 0  # offsets into the text

    def feed(self) -> Feed:
        """Ask for the next forward pass. It keeps the residual stream only for tokens that could be part of an id."""
        text, ids = self._decoder.text, (self._prompt + self._decoder.ids)[: self._window]
        new, before = text[self._fed :], text[max(0, self._fed - _LONGEST_MARKER) : self._fed]
        may_be_id = any(map(str.isdigit, new)) or bool(_MAY_OPEN_A_MARKER.search(new) or _MAY_HOLD_AN_ID.search(before))
        self._fed = len(text)
        one_more = ids[:-1] == self._kv_cache.ids
        return Feed(self._kv_cache, ids, keep_states=may_be_id or self._decoder.choosing_id or not one_more)

    def step(self, logits: Tensor) -> None:
        """Choose the next token from the logits of that pass, or finish the report."""
        if self._decoder.finish:
            if not self._rechoose(len(self._decoder.text)):
                self._conclude(self._decoder.finish)
        elif self._settle():
            self._decoder.step(logits)
        else:
            self._decoder.rewrite(self._decoder.text)

    def take_text(self) -> str:
        """Give the new text that will not change. With a detector, a marker waits for its verdict."""
        text, end = self._decoder.text, self._decoder.certain
        if self._checker and (opening := _MAY_OPEN_A_MARKER.search(text, self._settled)):
            end = min(end, opening.start())
        start, self._shown = self._shown, max(end, self._shown)
        doubtful = [mention for mention in self._doubtful if start < mention.shown_at[1] <= end]
        return mark(text[:end], doubtful)[start:]

    def _settle(self) -> bool:
        """Check the citations of sentences that have just ended. False if their tokens must be read again first."""
        text = self._decoder.text
        if self._decoder.inside_character or not _MAY_OPEN_A_MARKER.search(text, self._settled):
            return True
        answer = self._answer()
        claims = answer.parsed.sentences
        closed = max(self._decoder.closed, text.rfind("\n") + 1, claims[-1].span.start if claims else 0)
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
            if self._rechoose(closed):
                return False
            answer = replace(answer, parsed=replace(answer.parsed, mentions=ended))
            plan = self._replayer.plan(answer)
            end = max((target.end for target in plan.targets), default=0)
            if plan.ids[:end] != self._kv_cache.ids[:end]:
                return False
            if self._checker:
                self._note(answer, self._checker.check_sentence(answer, plan, self._kv_cache))
        still_open = [mention.marker.start for mention in waiting if mention.marker and mention not in ended]
        self._settled = max(self._settled, min([closed, *still_open]))
        return True

    def _rechoose(self, end: int) -> bool:
        """Point the unsettled citations before `end` to better sources, so that the model writes on from those."""
        text = self._decoder.text
        if self._checker is None or self._rechosen is None or end <= self._settled:
            return False
        answer = Answer.of(self.record.model_copy(update={"answer": text[:end]}))
        done = {one.claim for one in self._rechosen}  # each sentence once, so that it ends
        citations = [
            one
            if one.marker and one.marker.start >= self._settled and one.claim not in done
            else one.model_copy(update={"better_source": None})
            for one in self._checker.seek_better_sources(answer).citations
        ]
        if (amended := repoint(answer, citations) + text[end:]) == text:
            return False
        self._rechosen += [
            Rechoice(claim=one.claim, written=one.source, chosen=one.better_source)
            for one in citations
            if one.better_source
        ]
        self._decoder.amend(amended)
        return True

    def _conclude(self, finish: Finish) -> None:
        """Every signal of every citation is recorded now, which is quicker than a sentence at a time."""
        answer = self._answer()
        readings = self._replayer.recall(self._replayer.plan(answer), self._kv_cache)
        self._doubtful, self._settled = [], len(self._decoder.text)
        result = self._note(answer, self._checker.check_report(answer, readings)) if self._checker else None
        self.report = Report(answer, finish, readings, result, self._rechosen)
        self._kv_cache = KVCache(0)  # a report may wait long for its turn

    def _answer(self) -> Answer:
        return Answer.of(self.record.model_copy(update={"answer": self._decoder.text}))

    def _note(self, answer: Answer, result: Result) -> Result:
        pairs = zip(answer.parsed.mentions, result.citations, strict=True)
        self._doubtful += [mention for mention, citation in pairs if citation.verdict != "ok"]
        return result
