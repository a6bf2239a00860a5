"""Verdicts on a report's citations while it is being written."""

from collections.abc import Callable
from dataclasses import replace

from citetrace.check.answers import Answer
from citetrace.check.detector import Detector
from citetrace.check.matching import Models
from citetrace.check.plans import Plan
from citetrace.check.reader import Reader
from citetrace.check.readings import Reading
from citetrace.check.replay import Replayer
from citetrace.check.reread import Pair
from citetrace.check.scorers.internal import ReplayScorer, scorer_of
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.verdicts import Verdicts
from citetrace.model.tape import Tape
from citetrace.results import Result

_REREADINGS_KEPT = 1024


class Checking:
    """For a replay detector, its language model is also the writer, whose own signals are then used."""

    def __init__(self, detector: Detector, models: Models, max_false_alarms: float | None = None) -> None:
        self._reread: dict[Pair, Reading] = {}
        reader = models.reader and Reader(
            models.reader.model, models.reader.settings, models.reader.extras, self._reread
        )
        self._models = replace(models, reader=reader)
        self._quickly = Verdicts(detector, max_false_alarms=max_false_alarms, citations_only=True)
        self._fully = Verdicts(detector, max_false_alarms=max_false_alarms)

    def sentence(self, answer: Answer, plan: Plan, tape: Tape) -> Result:
        """For the few citations that have just become readable, measuring only what the detector needs."""
        return self._result(self._quickly, answer, lambda replayer: replayer.recall(plan, tape))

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
