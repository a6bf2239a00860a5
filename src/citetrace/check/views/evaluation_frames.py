"""An evaluation's tables as pandas DataFrames."""

from collections.abc import Callable
from typing import Any

from citetrace.check.evaluation.report import METRICS, EvaluationFields
from citetrace.io.notebooks import bounded, data_frame, with_bounds

_METHOD = {"method": "string", "classifier": "string"}


def _methods(evaluation: EvaluationFields) -> Any:
    rows = (
        dict(row)
        | {f"{name}_low": low for name, (low, _) in row.intervals.items()}
        | {f"{name}_high": high for name, (_, high) in row.intervals.items()}
        for row in evaluation.rows
    )
    return data_frame(rows, _METHOD | bounded(*METRICS, "auc_within_generators") | {"kept_percent": "Int64"})


def _tests(evaluation: EvaluationFields) -> Any:
    names = dict.fromkeys(["against", "against_classifier", "metric"], "string")
    rows = (dict(test) | with_bounds("difference", test.difference) for test in evaluation.comparisons)
    return data_frame(rows, _METHOD | names | bounded("difference") | {"p": "float64", "q": "float64"})


def _signatures(evaluation: EvaluationFields) -> Any:
    names = dict.fromkeys(["score", "classifier", "feature", "direction"], "string")
    rows = map(dict, evaluation.signatures or [])
    return data_frame(rows, names | {"folds": "Int64", "auc": "float64", "p": "float64"})


def _positions(evaluation: EvaluationFields) -> Any:
    rows = (dict(at) | with_bounds("unsupported", at.unsupported) for at in evaluation.drift)
    return data_frame(rows, dict.fromkeys(["first", "last", "citations"], "Int64") | bounded("unsupported"))


TABLES: dict[str, Callable[[EvaluationFields], Any]] = {
    "method": _methods,
    "test": _tests,
    "signature": _signatures,
    "position": _positions,
}
