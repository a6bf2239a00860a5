"""A trace, and common causes, as pandas DataFrames."""

from typing import Any

from citetrace.io.notebooks import chosen, data_frame
from citetrace.trace.causes.fields import Cause, CausesFields, Confirmation, Group, Share, TracedError
from citetrace.trace.fields import Repair, TraceFields
from citetrace.trace.places import carrier_name, gains_of

Cells = dict[str, Any]

_OF_LAYERS = ["layer", "contextual", "associative", "dss", "harm", "contextual_tau", "associative_tau", "harm_tau"]
_OF_SHARES = ["errors", "share", "low", "high"]
_OF_CAUSES = ["failure_class", "words", "layer", "onset", "status", "untested"]
_OF_TESTS = [f"test_{name}" for name in Confirmation.model_fields]
# Every other column holds floats.
_TYPES = {
    "Int64": "layer head onset cause errors first_layer last_layer test_errors test_mended test_other_errors "
    "test_others_mended",
    "string": "id name text ending answer right example failure_class status untested method target window token",
    "boolean": "in_trigger changed repaired held_out",
    "object": "words trigger carriers",
}


def trace_frame(trace: TraceFields, by: str) -> Any:
    """Tabulate a trace's layers, words, carriers or repairs."""
    gains = gains_of(trace).items()
    tables = {
        "layer": (_OF_LAYERS, [dict(layer) for layer in trace.layers]),
        "word": (
            ["text", "effect", "tau", "in_trigger"],
            [dict(word) | {"in_trigger": word.text in trace.trigger} for word in trace.importance.words],
        ),
        "carrier": (
            ["name", "layer", "head", "gain"],
            [{"name": carrier_name(at, head), "layer": at, "head": head, "gain": gain} for (at, head), gain in gains],
        ),
        "repair": (list(Repair.model_fields), [dict(repair) for repair in trace.repairs]),
    }
    return _frame(tables, by)


def causes_frame(report: CausesFields, by: str) -> Any:
    """Tabulate the causes, the errors, or the groups of one kind."""

    def of_cause(index: int, cause: Cause) -> Cells:
        names = None if cause.carriers is None else [carrier_name(one.layer, one.head) for one in cause.carriers]
        test = {f"test_{name}": value for name, value in cause.confirmation or ()}
        own = {"cause": index, "carriers": names, "example": report.errors[cause.example].id}
        return dict(cause) | _share(cause.share) | test | own

    def of_group(group: Group) -> Cells:
        return {"name": group.name, **_share(group.share), "example": report.errors[group.example].id}

    columns = ["cause", *_OF_SHARES, *_OF_CAUSES, "carriers", "example", *_OF_TESTS]
    tables = {
        "cause": (columns, [of_cause(*one) for one in enumerate(report.causes)]),
        "error": (list(TracedError.model_fields), [dict(error) for error in report.errors]),
    }
    for kind in ("class", "trigger", "onset", "carrier"):
        tables[kind] = (["name", *_OF_SHARES, "example"], list(map(of_group, getattr(report, f"by_{kind}") or [])))
    return _frame(tables, by)


def _share(share: Share) -> Cells:
    return dict(zip(_OF_SHARES, dict(share).values(), strict=True))


def _frame(tables: dict[str, tuple[list[str], list[Cells]]], by: str) -> Any:
    columns, rows = chosen(by, tables, "table")
    kinds = {column: kind for kind, names in _TYPES.items() for column in names.split()}
    return data_frame(rows, {column: kinds.get(column, "float64") for column in columns})
