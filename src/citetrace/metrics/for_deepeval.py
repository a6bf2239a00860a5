"""The metric for DeepEval."""

from typing import Any

from deepeval.errors import MissingTestCaseParamsError
from deepeval.metrics import BaseMetric

from citetrace.check.result import Result
from citetrace.metrics.scoring import Checks, reason_for


class DeepEvalMetric(BaseMetric):  # type: ignore[misc]
    """DeepEval copies it for each test case, from the attributes that `__init__` names. The copies share a checker."""

    score: float | None
    reason: str | None
    success: bool | None

    def __init__(self, checker: Checks, threshold: float) -> None:
        self.checker, self.threshold = checker, threshold
        self.include_reason, self.verbose_mode = True, False
        self.result: Result | None = None

    def measure(self, test_case: Any, *_: Any, **__: Any) -> float | None:
        """Check a test case, and keep its `score`, `reason`, `success` and `result`."""
        return self._keep(self.checker.check(self._record(test_case)))

    async def a_measure(self, test_case: Any, *_: Any, **__: Any) -> float | None:
        """Do `measure` without blocking the event loop."""
        return self._keep(await self.checker.acheck(self._record(test_case)))

    def is_successful(self) -> bool:
        """Say whether the last test case reached the threshold."""
        result = None if self.error else self.result
        if result is None or result.score is None:
            return False
        return result.passed if self.threshold == 1 else result.score >= self.threshold

    @property
    def __name__(self) -> str:
        return "citetrace"

    def _record(self, test_case: Any) -> dict[str, Any]:
        """Forget the last test case, and read this one. Its `context` is the ideal one, which the model never saw."""
        self.result = self.score = self.reason = self.success = self.error = None
        record = {name: getattr(test_case, name, None) for name in ("input", "actual_output", "retrieval_context")}
        if missing := [name for name, value in record.items() if value is None]:
            raise MissingTestCaseParamsError(f"the metric citetrace needs a test case's '{missing[0]}'")
        return record

    def _keep(self, result: Result) -> float | None:
        self.result, self.score, self.reason = result, result.score, reason_for(result)
        self.evaluation_model, self.success = f"{result.detector.name} {result.detector.hash}", self.is_successful()
        return result.score
