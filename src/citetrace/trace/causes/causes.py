"""`causes`: from many traces to what their errors have in common."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from citetrace.errors import CitetraceError
from citetrace.io.records import Failure
from citetrace.trace.causes import grouping
from citetrace.trace.causes.fields import NO_MODEL, Cause, Group, TracedError
from citetrace.trace.causes.report import Causes
from citetrace.trace.fields import TraceFields
from citetrace.trace.places import carrier_name, gains_of, leading
from citetrace.trace.stored import read_traces
from citetrace.trace.trace import Trace

_ENDING = 160
_CUT_WORD = re.compile(r"^\S{0,30} ")
_BANDS = 10
_NO_GROUPS = "No error has a group, so those held out may be near copies of the rest. Give each line its `group`."
# Beyond this, the table of every two errors' likeness no longer fits in a laptop's memory.
_MOST_ERRORS = 10_000


def causes(
    traces: Iterable[Trace | Failure] | str | os.PathLike[str],
    model: Any = None,
    *,
    tokenizer: Any = None,
    device: str = "auto",
    precision: str = "float32",
    seed: int = 0,
) -> Causes:
    """Group traced errors by class, trigger, layers and the heads and FFNs that carry them, and find shared causes.

    Args:
        traces: What `Tracer.explain_many` gives, or a file from `explain --from`. Only errors count.
        model: The traced model, as for `Tracer`. With it, each cause is tested on the errors that took no part in
            finding it: about half, in whole groups. Without it, every cause is unconfirmed.
        seed: For the choice of those errors, and of the controls.
    """
    given = read_traces(Path(traces)) if isinstance(traces, str | os.PathLike) else traces
    if not isinstance(seed, int):
        raise CitetraceError(f"the seed must be an integer, not {seed!r}")
    errors, left_out = _errors(given if isinstance(given, Iterable) and not isinstance(given, Trace) else [given])
    held_out = grouping.hold_out(errors, seed)
    found, belongs = grouping.find_causes(errors, held_out)
    found = [cause.model_copy(update={"untested": _why_untested(cause, held_out, errors)}) for cause in found]
    if model is not None:
        from citetrace.model.loading import load
        from citetrace.trace.causes.confirming import confirm, require_same_model

        loaded = load(model, tokenizer=tokenizer, device=device, precision=precision)
        require_same_model(loaded, errors)
        if any(held_out) and not errors[0].fix:
            found = confirm(loaded, found, list(compress(errors, held_out)), seed)
    is_tested = any(cause.confirmation for cause in found)
    report = Causes(
        model=errors[0].model,
        seed=seed,
        left_out=left_out,
        causes=found,
        unshared=grouping.share(belongs.count(None), len(errors)),
        by_class=grouping.groups(errors, lambda error: [error.failure_class or "unclassified"]),
        by_trigger=grouping.groups(errors, lambda error: grouping.trigger_of(error) or ["(none)"]),
        by_onset=grouping.groups(errors, lambda error: [_band(error)]),
        by_carrier=_by_carrier(errors),
        errors=list(map(_row, errors, held_out, belongs)),
        notes=_notes(errors) + [_NO_GROUPS] * (is_tested and not any(error.group for error in errors)),
    )
    report._traces = errors
    return report


def _errors(traces: Iterable[Trace | Failure]) -> tuple[list[Trace], dict[str, int]]:
    """Keep each distinct error, and count the rest by the reason."""
    errors: dict[tuple[str, bool, str, str], Trace] = {}
    left_out: Counter[str] = Counter()
    for number, trace in enumerate(traces, start=1):
        if not isinstance(trace, Trace | Failure):
            raise CitetraceError(f"causes takes traces, not {type(trace).__name__}; make them with explain_many")
        if isinstance(trace, Failure):
            left_out["failed"] += 1
        elif trace.outcome != "wrong" or trace.failure_class == "not_reproduced":
            left_out["not_reproduced" if trace.outcome == "wrong" else trace.outcome] += 1
        elif (key := (trace.prompt, trace.raw, trace.forced, trace.right)) in errors:
            _require_alike(errors[key], trace)
            left_out["repeated"] += 1
        elif len(errors) == _MOST_ERRORS:
            raise CitetraceError(f"over the limit of {_MOST_ERRORS:,} errors; give a random sample")
        else:
            _require_alike(next(iter(errors.values()), trace), trace)
            errors[key] = trace if trace.id is not None else trace.model_copy(update={"id": f"trace {number}"})
    if not errors:
        kinds = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in left_out.items())
        raise CitetraceError(f"no trace is of a wrong answer ({kinds or 'none was given'}); each needs its `expected`")
    return list(errors.values()), dict(left_out)


def _require_alike(first: Trace, other: Trace) -> None:
    same = first.tokens.weights == other.tokens.weights if first.tokens and other.tokens else first.model == other.model
    if not same or len(first.layers) != len(other.layers):
        raise CitetraceError(f"the traces are of two models, {first.model} and {other.model}; give one model's")
    if first.fix != other.fix:
        raise CitetraceError("only some of the traces were made with one fix in force; give them apart from the rest")


def _why_untested(cause: Cause, held_out: Sequence[bool], errors: Sequence[Trace]) -> str:
    if errors[0].fix:
        return "its traces were made with a fix in force"
    if cause.carriers is None:
        return "its traces hold no heads or FFNs"
    if not cause.carriers:
        return "no head or FFN carries it alone"
    if any(held_out):
        return NO_MODEL
    if len(errors) < grouping.FEWEST_TO_HOLD_OUT:
        return "there are too few errors to hold any out"
    return "all the errors are of one group or prompt, so none can be held out"


def _band(error: TraceFields) -> str:
    if error.onset is None:
        return "(none)"
    width = -(-len(error.layers) // _BANDS)
    first = error.onset // width * width
    last = min(first + width, len(error.layers)) - 1
    return f"layer {first}" if first == last else f"layers {first}–{last}"


def _by_carrier(errors: Sequence[Trace]) -> list[Group] | None:
    if not any(error.carriers for error in errors):
        return None
    return grouping.groups(errors, lambda one: [carrier_name(*at) for at in leading(gains_of(one))])


def _row(error: Trace, held_out: bool, cause: int | None) -> TracedError:
    text = " ".join(f"{error.prompt}{'' if error.raw else ' '}{error.forced}".split())
    text = " ".join(error.forced.split()) if error.citation else text
    return TracedError(
        id=error.id or "",
        ending=text if len(text) <= _ENDING else f"…{_CUT_WORD.sub('', text[-_ENDING - 1 :])}",
        answer=error.answer,
        right=error.right,
        failure_class=error.failure_class,
        trigger=error.trigger,
        onset=error.onset,
        margin=round(error.margin, 3),
        held_out=held_out,
        cause=cause,
    )


def _notes(errors: Sequence[Trace]) -> list[str]:
    counts = {
        "were stored without heads and FFNs, so only their triggers group them; trace them again": (
            sum(error.carriers is None for error in errors)
        ),
        "are citations in answers that the traced model did not write": (
            sum(error.citation is not None and error.citation.own_answer is False for error in errors)
        ),
    }
    return [f"{count:,} of the {len(errors):,} errors {text}." for text, count in counts.items() if count]
