"""Read the results that `check` stored, one at a time and without a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from citetrace.check.result import Result
from citetrace.errors import CitetraceError, describe
from citetrace.io.decoding import Warn
from citetrace.io.files import read_rows
from citetrace.io.records import Failure, Limits, Record, as_id

# A result may keep its record's text beside two copies of the answer. Nesting is left to the JSON parser's own limit.
_LIMITS = Limits(characters=200_000_000, nesting=10**9)
_HOW = "`citetrace check FILE -o results.jsonl`"


def read_results(path: Path, warn: Warn = lambda _: None) -> Iterator[Result | Failure]:
    """Yield each result of a file, or the `Failure` that `check` left in its place. Anything else raises."""
    for row in read_rows(path, _LIMITS, warn, _is_header, f"results, as {_HOW} writes them"):
        try:
            if row.error:
                raise CitetraceError(row.error)
            yield _outcome(row.data)
        except CitetraceError as error:
            raise CitetraceError(f"{path}: {row.place}: {error}") from None


def kept_record(result: Result | Failure) -> Record | None:
    """Give the record that `--keep-text` kept in a result, unless its answer has been edited since."""
    if isinstance(result, Failure) or result.answer is None or result.sources is None:
        return None
    if not is_result_of(result, result.answer):
        return None
    return Record.model_construct(
        id=result.id, question=result.question or "", answer=result.answer, sources=result.sources
    )


def is_result_of(result: Result, answer: str) -> bool:
    """Say whether this is the answer that was checked, markers and all."""
    return answer.replace("*", "") == result.marked.replace("*", "")


def _is_header(names: Sequence[str]) -> bool:
    return {"detector", "citations"} <= set(names) or {"kind", "verdict", "risk"} <= set(names)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []


def _outcome(data: Any) -> Result | Failure:
    if not isinstance(data, dict):
        raise CitetraceError(f"not a result: expected an object, not {type(data).__name__}")
    if isinstance(data.get("id"), int | float):  # pandas takes "7" for a number
        data["id"] = as_id(data["id"])
    for holder, key in ((data, "origins"), *((one, "signals") for one in _objects(data.get("citations")))):
        if isinstance(pairs := holder.get(key), list) and all(isinstance(pair, tuple) for pair in pairs):
            holder[key] = dict(pairs)  # Parquet's maps
    failed = data.get("error") is not None and data.get("detector") is None
    if not failed and "detector" not in data:
        raise CitetraceError(f"not a result: it names no detector; results come from {_HOW}")
    if isinstance(version := data.get("format_version"), int | float) and version > 1:
        raise CitetraceError("made by a newer citetrace; upgrade to open it")
    try:
        outcome = (Failure if failed else Result).model_validate(data)
    except ValidationError as error:
        raise CitetraceError(f"not a result: {describe(error)}") from None
    if damage := _damage(outcome):
        raise CitetraceError(f"not a result: {damage}")
    return outcome


def _damage(outcome: Result | Failure) -> str | None:
    """Name what `check` never writes, and the types do not rule out."""
    try:
        outcome.to_json()
    except ValueError:
        return "some of its text is not valid UTF-8"
    if isinstance(outcome, Failure):
        return None
    if any(one.claim is not None and not 0 <= one.claim < len(outcome.claims) for one in outcome.citations):
        return "a citation belongs to a claim that it does not have"
    risks = [one.risk for one in outcome.citations] + [one.risk for one in outcome.claims]
    if not all(
        0 <= (risk or 0) <= 1 for risk in (*risks, outcome.detector.threshold, outcome.detector.claim_threshold)
    ):
        return "a risk or a threshold is not between 0 and 1"
    return (
        "a citation has signals and no risk"
        if any(one.signals and one.risk is None for one in outcome.citations)
        else None
    )
