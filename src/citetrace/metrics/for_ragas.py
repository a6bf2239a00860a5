"""The metric for Ragas."""

import math
from typing import Any

from ragas.metrics.base import MetricType, SimpleBaseMetric, SingleTurnMetric
from ragas.metrics.result import MetricResult

from citetrace.check.result import Result
from citetrace.metrics.scoring import Checks, reason_for

_COLUMNS = {"response", "retrieved_contexts", "user_input:optional", "retrieved_context_ids:optional"}


class RagasMetric(SingleTurnMetric, SimpleBaseMetric):  # type: ignore[misc]
    """Has both of Ragas's interfaces: that of `evaluate`, and that of experiments."""

    def __init__(self, checker: Checks, name: str) -> None:
        super().__init__(_required_columns={MetricType.SINGLE_TURN: _COLUMNS}, name=name)
        self.checker, self.allowed_values = checker, (0.0, 1.0)

    def init(self, run_config: Any) -> None:
        """Do nothing: there is no LLM to set up."""

    def score(self, **sample: Any) -> Any:
        """Score one sample, given by its columns."""
        return _metric_result(self.checker.check(sample))

    async def ascore(self, **sample: Any) -> Any:
        """Do `score` without blocking the event loop."""
        return _metric_result(await self.checker.acheck(sample))

    async def _single_turn_ascore(self, sample: Any, callbacks: Any) -> Any:
        return (await self.ascore(**sample.to_dict())).value


def _metric_result(result: Result) -> Any:
    return MetricResult(math.nan if result.score is None else result.score, reason_for(result))
