"""Verdicts on a report's citations while it is being written."""

from citetrace.check.answers import Answer
from citetrace.check.detector import Detector
from citetrace.check.plans import Plan
from citetrace.check.reader import Reader
from citetrace.check.readings import Reading
from citetrace.check.replay import Replayer
from citetrace.check.reread import Pair
from citetrace.check.settings import Extras
from citetrace.check.verdicts import Verdicts
from citetrace.model.tape import Tape
from citetrace.model.transformer import Transformer
from citetrace.results import Result

_REREADINGS_KEPT = 1024


class Checking:
    """`model` is the detector's. For a replay detector it is also the writer, whose own signals are then used."""

    def __init__(self, detector: Detector, model: Transformer, max_false_alarms: float | None = None) -> None:
        self._reread: dict[Pair, Reading] = {}
        self._reader = Reader(model, detector.reading, Extras.needed_for(detector.signals), self._reread)
        self._quickly = Verdicts(detector, self._reader, max_false_alarms=max_false_alarms, citations_only=True)
        self._fully = Verdicts(detector, self._reader, max_false_alarms=max_false_alarms)

    def sentence(self, answer: Answer, plan: Plan, tape: Tape) -> Result:
        """For the few citations that have just become readable, measuring only what the detector needs."""
        way = self._reader.way
        return self._quickly.results([answer], [way.recall(plan, tape)] if isinstance(way, Replayer) else None)[0]

    def whole(self, answer: Answer, recorded: list[Reading]) -> Result:
        (result,) = self._fully.results([answer], [recorded])
        for pair in list(self._reread)[:-_REREADINGS_KEPT]:
            del self._reread[pair]
        return result
