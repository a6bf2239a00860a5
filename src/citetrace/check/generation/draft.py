"""One report while it is written: its pen, its tape, and the citations checked so far."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from citetrace.check.answers import Answer
from citetrace.check.detector import Detector
from citetrace.check.generation.decoder import Decoder, Finish
from citetrace.check.repair import mark
from citetrace.check.result import Result
from citetrace.check.scorers.loading import Models, Reader, ReplayScorer, scorer_of
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.replay import Replayer, ReplayPlan
from citetrace.check.scorers.reread import _Pair
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.verdicts import Verdicts
from citetrace.io.records import Record
from citetrace.model.kv_cache import Feed, KVCache
from citetrace.text.claims import Mention
from citetrace.text.markers import SUPERSCRIPTS

_REREADINGS_KEPT = 1024

_MAY_OPEN_A_MARKER = re.compile(
    rf"[\[(（【［<{SUPERSCRIPTS}]|(?:(?<=ource |ssage |ument )|(?<=ources |ssages |uments ))\d"
)
_MAY_HOLD_AN_ID = re.compile(r"\[[^\]]*$|[【［<].{0,200}$|\((?:source|passage|doc)[^)]*$", re.IGNORECASE)
_LONGEST_MARKER = 510


class Checking:
    """For a replay detector, its language model is also the writer, whose own signals are then used."""

    def __init__(self, detector: Detector, models: Models, max_false_alarms: float | None = None) -> None:
        self._reread: dict[_Pair, Reading] = {}
        reader = models.reader and Reader(
            models.reader.model, models.reader.settings, models.reader.extras, self._reread
        )
        self._models = replace(models, reader=reader)
        self._quickly = Verdicts(detector, max_false_alarms=max_false_alarms, citations_only=True)
        self._fully = Verdicts(detector, max_false_alarms=max_false_alarms)

    def sentence(self, answer: Answer, plan: ReplayPlan, kv_cache: KVCache) -> Result:
        """For the few citations that have just become readable, measuring only what the detector needs."""
        return self._result(self._quickly, answer, lambda replayer: replayer.recall(plan, kv_cache))

    def whole(self, answer: Answer, recorded: list[Reading]) -> Result:
        result = self._result(self._fully, answer, lambda _: recorded)
        for pair in list(self._reread)[:-_REREADINGS_KEPT]:
            del self._reread[pair]
        return result

    def _result(self, verdicts: Verdicts, answer: Answer, recall: Callable[[Replayer], list[Reading]]) -> Result:
        def scorer(reader: Reader) -> Scorer:
            way = reader.way
            return ReplayScorer(lambda _: [recall(way)]) if isinstance(way, Replayer) else scorer_of(reader)

        return verdicts.results([answer], self._models.scorers(scorer), self._models.warnings)[0]


@dataclass(frozen=True)
class Report:
    answer: Answer
    finish: Finish
    readings: list[Reading]
    result: Result | None


class Draft:
    def __init__(
        self,
        record: Record,
        prompt: list[int],
        decoder: Decoder,
        replayer: Replayer,
        checking: Checking | None,
        window: int,
    ) -> None:
        self.record = record
        self.report: Report | None = None
        self._prompt, self._decoder, self._replayer, self._checking = prompt, decoder, replayer, checking
        self._window = window
        self._kv_cache = KVCache(len(prompt))
        self._doubtful: list[Mention] = []
        self._fed = self._settled = self._shown = 0  # offsets into the text

    def feed(self) -> Feed:
        """The residual stream is kept only for tokens that could be part of an id."""
        text, ids = self._decoder.text, (self._prompt + self._decoder.ids)[: self._window]
        new, before = text[self._fed :], text[max(0, self._fed - _LONGEST_MARKER) : self._fed]
        may_be_id = any(map(str.isdigit, new)) or bool(_MAY_OPEN_A_MARKER.search(new) or _MAY_HOLD_AN_ID.search(before))
        self._fed = len(text)
        one_more = ids[:-1] == self._kv_cache.ids
        return Feed(self._kv_cache, ids, keep_states=may_be_id or self._decoder.choosing_id or not one_more)

    def step(self, logits: Tensor) -> None:
        """Once the last feed has been run."""
        if self._decoder.finish:
            self._conclude(self._decoder.finish)
        elif self._settle():
            self._decoder.step(logits)
        else:
            self._decoder.rewrite(self._decoder.text)

    def take_text(self) -> str:
        """What is new and will not change. With a detector, a marker waits for its verdict."""
        text, end = self._decoder.text, self._decoder.certain
        if self._checking and (opening := _MAY_OPEN_A_MARKER.search(text, self._settled)):
            end = min(end, opening.start())
        start, self._shown = self._shown, max(end, self._shown)
        doubtful = [mention for mention in self._doubtful if start < mention.shown_at[1] <= end]
        return mark(text[:end], doubtful)[start:]

    def _settle(self) -> bool:
        """Check the citations of sentences that have just ended. False if their tokens must be respelled first."""
        text = self._decoder.text
        if self._decoder.inside_character or not _MAY_OPEN_A_MARKER.search(text, self._settled):
            return True
        answer = self._answer()
        claims = answer.parsed.claims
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
            answer = replace(answer, parsed=replace(answer.parsed, mentions=ended))
            plan = self._replayer.plan(answer)
            end = max((target.end for target in plan.targets), default=0)
            if plan.ids[:end] != self._kv_cache.ids[:end]:
                return False
            if self._checking:
                self._note(answer, self._checking.sentence(answer, plan, self._kv_cache))
        still_open = [mention.marker.start for mention in waiting if mention.marker and mention not in ended]
        self._settled = max(self._settled, min([closed, *still_open]))
        return True

    def _conclude(self, finish: Finish) -> None:
        """Every signal of every citation is recorded now, which is quicker than a sentence at a time."""
        answer = self._answer()
        readings = self._replayer.recall(self._replayer.plan(answer), self._kv_cache)
        self._doubtful, self._settled = [], len(self._decoder.text)
        result = self._note(answer, self._checking.whole(answer, readings)) if self._checking else None
        self.report = Report(answer, finish, readings, result)
        self._kv_cache = KVCache(0)  # a report may wait long for its turn

    def _answer(self) -> Answer:
        return Answer.of(self.record.model_copy(update={"answer": self._decoder.text}))

    def _note(self, answer: Answer, result: Result) -> Result:
        pairs = zip(answer.parsed.mentions, result.citations, strict=True)
        self._doubtful += [mention for mention, citation in pairs if citation.verdict != "ok"]
        return result
