"""citetrace as a metric for Ragas and for DeepEval. Each package is imported only when its metric is made."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import citetrace
from citetrace.errors import CitetraceError

if TYPE_CHECKING:
    from citetrace.metrics.scoring import Checks

__all__ = ["deepeval_metric", "ragas_metric"]


def ragas_metric(checker: "Checks | None" = None, *, name: str = "citetrace") -> Any:
    """Make a Ragas metric whose value is a result's `score`, or NaN if no claim was judged.

    It goes in `ragas.evaluate`, and has `score` and `ascore` for experiments.

    Args:
        checker: A `Checker` or a `Client`; by default `Checker()`.
        name: Of its column.
    """
    return _adapter("ragas").RagasMetric(checker or citetrace.Checker(), name)


def deepeval_metric(checker: "Checks | None" = None, *, threshold: float = 1.0) -> Any:
    """Make a DeepEval metric whose score is a result's `score`. An answer with no judged claim has none, and fails.

    Args:
        checker: A `Checker` or a `Client`; by default `Checker()`.
        threshold: The lowest score that succeeds. At 1, the result must have `passed`, citations and all.
    """
    if not 0 <= threshold <= 1:
        raise CitetraceError("the threshold is a share of claims, from 0 to 1")
    return _adapter("deepeval").DeepEvalMetric(checker or citetrace.Checker(), threshold)


def _adapter(package: str) -> Any:
    try:
        return import_module(f"citetrace.metrics.for_{package}")
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise CitetraceError(f"this metric needs its package: pip install {package}") from None
