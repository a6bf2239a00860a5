"""Verdicts on a report's citations while it is being written."""

from dataclasses import replace

from citetrace.check.detector import Detector
from citetrace.check.plans import Plan
from citetrace.check.reader import Reader
from citetrace.check.readings import Answer, Reading
from citetrace.check.replay import Replayer
from citetrace.check.settings import Extras, Replay
from citetrace.check.verdicts import Verdicts
from citetrace.model.tape import Tape
from citetrace.model.transformer import Transformer
from citetrace.records import Source
from citetrace.results import Result
from citetrace.text.claims import Mention

_REREADINGS_KEPT = 1024


class Checking:
    """`model` is the detector's. For a replay detector it is also the writer, whose own signals are then used."""

    def __init__(self, detector: Detector, model: Transformer) -> None:
        self._verdicts = Verdicts(detector, model)
        self._replayer = Replayer(model, Replay(), Extras.needed_for(detector.classifier.signals))
        self._rereader = None if isinstance(detector.reading, Replay) else Reader(model, detector.reading)
        self._reread: dict[tuple[Source, str], Reading] = {}

    def sentence(self, answer: Answer, plan: Plan, tape: Tape) -> Result:
        """For the few citations that have just become readable, measuring only what the detector needs."""
        return self.whole(answer, [] if self._rereader else self._replayer.recall(plan, tape))

    def whole(self, answer: Answer, recorded: list[Reading]) -> Result:
        if rereader := self._rereader:
            recorded = [self._read_again(rereader, answer, mention) for mention in answer.parsed.mentions]
        return self._verdicts.result(answer, recorded)

    def _read_again(self, rereader: Reader, answer: Answer, mention: Mention) -> Reading:
        if reason := answer.obstacle(mention):
            return Reading(reason=reason)
        pair = answer.pair(mention)
        if pair not in self._reread:
            if len(self._reread) == _REREADINGS_KEPT:
                del self._reread[next(iter(self._reread))]
            alone = replace(answer, parsed=replace(answer.parsed, mentions=[mention]))
            self._reread[pair] = rereader.read([alone])[0][0]
        return self._reread[pair]
