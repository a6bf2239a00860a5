"""A comparison's tables as pandas DataFrames."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from citetrace.io.notebooks import bounded, data_frame, with_bounds
from citetrace.trace.compare.report import ComparisonFields
from citetrace.trace.fields import LANDMARKS

_OF_METHODS = ("faithfulness", "evidence", "agreement", "behind", "relevance")
_OF_FAULTS = ("word_found", "word_behind", "word_and_layer_found", "word_and_layer_behind")
_OF_TASKS = ("wrong", "pairs_right", "dss", "sense_dss")


def _typed(kind: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, kind)


def _spread(row: BaseModel, figures: Sequence[str]) -> dict[str, Any]:
    return dict(row) | {key: cell for name in figures for key, cell in with_bounds(name, getattr(row, name)).items()}


def _methods(comparison: ComparisonFields) -> Any:
    rows = (_spread(row, _OF_METHODS + _OF_FAULTS) | {"items": row.faithfulness.n} for row in comparison.methods)
    types = _typed("string", "model", "method") | {"items": "Int64"} | bounded(*_OF_METHODS, *_OF_FAULTS)
    return data_frame(rows, types | _typed("float64", "tukey_p", "seconds", "passes"))


def _tasks(comparison: ComparisonFields) -> Any:
    rows = (_spread(row, _OF_TASKS) for row in comparison.tasks)
    return data_frame(rows, _typed("string", "model", "task") | {"items": "Int64"} | bounded(*_OF_TASKS))


def _findings(comparison: ComparisonFields) -> Any:
    rows = (dict(one) | dict(one.figure) for one in comparison.findings)
    types = _typed("string", "section", "model", "name") | _typed("float64", "value", "low", "high")
    return data_frame(rows, types | {"n": "Int64"})


def _items(comparison: ComparisonFields) -> Any:
    """An item that failed has a row too, with its `error`."""
    rows = [dict(item) | dict(item.behaviour) | dict(item.course or {}) for item in comparison.items]
    types = _typed("string", "id", "model", "task", "group", "prompt", "answer", "rival", "verdict")
    types |= _typed("float64", "lead", "prior_lead", "dss", "sense_dss")
    types |= {"trigger": "object", "failure_class": "string"} | _typed("Int64", *LANDMARKS)
    return data_frame([*rows, *map(dict, comparison.skipped)], types | {"error": "string"})


def _explanations(comparison: ComparisonFields) -> Any:
    rows = (
        dict(item) | dict(one) | {"faithfulness": one.faithfulness}
        for item in comparison.items
        for one in item.explanations
    )
    types = _typed("string", "id", "model", "task", "method") | {"words": "object", "layer": "Int64"}
    return data_frame(rows, types | _typed("float64", "faithfulness", "evidence", "seconds") | {"agreement": "boolean"})


TABLES: dict[str, Callable[[ComparisonFields], Any]] = {
    "method": _methods,
    "task": _tasks,
    "finding": _findings,
    "item": _items,
    "explanation": _explanations,
}
