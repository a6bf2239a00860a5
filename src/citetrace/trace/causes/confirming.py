"""Test each cause on the errors that took no part in finding it, against controls."""

import random
from collections.abc import Sequence

import numpy as np
from scipy.stats import t

from citetrace.errors import CitetraceError
from citetrace.model.transformer import Transformer
from citetrace.trace.causes.fields import Cause, Confirmation
from citetrace.trace.causes.grouping import trigger_of
from citetrace.trace.fields import TraceFields
from citetrace.trace.interventions import LEAST_TAU, CachedPrompt
from citetrace.trace.places import Place, gains_of
from citetrace.trace.stages.carriers import CarrierSwaps, Outcomes

_CONTROLS = 5
_FEWEST_ERRORS = 3
_NEARBY_FFNS = 4
# Another precision or device moves a margin by less than this many nats.
_SAME_MARGIN = 1.0


def confirm(model: Transformer, causes: Sequence[Cause], held_out: Sequence[TraceFields], seed: int) -> list[Cause]:
    """Swap each cause's carriers, and as many others, in every held-out error."""
    errors = [error for error in held_out if error.tokens and error.carriers]
    places = list(gains_of(errors[0])) if errors else []
    plans = {
        index: _with_controls([(one.layer, one.head) for one in cause.carriers], places, f"{seed} {index}")
        for index, cause in enumerate(causes)
        if cause.carriers and sum(_is_like(cause, error) for error in errors) >= _FEWEST_ERRORS
    }
    measured: dict[int, list[Outcomes]] = {index: [] for index in plans}
    for error in errors if plans else ():
        swaps = _run_again(model, error)
        for index, plan in plans.items():
            measured[index].append(swaps.swap(plan if _is_like(causes[index], error) else plan[:1]))
    few = {"untested": f"fewer than {_FEWEST_ERRORS} errors like it were held out"}
    return [
        _judged(cause, errors, measured[index])
        if index in plans
        else cause.model_copy(update=few if cause.carriers else {})
        for index, cause in enumerate(causes)
    ]


def require_same_model(model: Transformer, errors: Sequence[TraceFields]) -> None:
    """Refuse a model other than the one that was traced."""
    if other := next((one for one in errors if one.tokens and one.tokens.weights != model.fingerprint), None):
        raise CitetraceError(f"these traces are of {other.model}, and {model.name} has other weights")


def _is_like(cause: Cause, error: TraceFields) -> bool:
    """Choose by the trigger alone. To choose by an error's own carriers would make the test pass by construction."""
    return cause.words[0] in trigger_of(error) if cause.words else bool(error.trigger) == cause.triggered


def _with_controls(carriers: list[Place], places: Sequence[Place], seed: str) -> list[list[Place]]:
    """Add sets of as many others: a head of the same layer for a head, a nearby FFN for an FFN."""
    rng, plan = random.Random(seed), [carriers]
    for _ in range(_CONTROLS):
        control: list[Place] = []
        for layer, head in carriers:
            free = [place for place in places if place not in carriers and place not in control]
            kind = [place for place in free if (place[1] is None) == (head is None)] or free
            kind.sort(key=lambda place: abs(place[0] - layer))
            near = kind[:_NEARBY_FFNS] if head is None else [place for place in kind if place[0] == kind[0][0]]
            control += rng.sample(near, min(1, len(near)))
        plan.append(control)
    return plan


def _run_again(model: Transformer, error: TraceFields) -> CarrierSwaps:
    assert error.tokens is not None
    swaps = CarrierSwaps(CachedPrompt(model, error.tokens.ids), error.tokens)
    if abs(swaps.margin - error.margin) > _SAME_MARGIN:
        margins = f"its margin is {swaps.margin:+.1f}, and the trace's {error.margin:+.1f}"
        raise CitetraceError(f"{model.name} is not the model that was traced: on {error.id!r} {margins}")
    return swaps


def _judged(cause: Cause, errors: Sequence[TraceFields], outcomes: Sequence[Outcomes]) -> Cause:
    """A cause is confirmed if the interval of its lead over the controls lies beyond the noise."""
    like = [one for error, one in zip(errors, outcomes, strict=True) if _is_like(cause, error)]
    others = [one for error, one in zip(errors, outcomes, strict=True) if not _is_like(cause, error)]
    gains, mended = np.array([one.gains for one in like]), np.array([one.mended for one in like])
    leads = gains[:, 0] - gains[:, 1:].mean(1)
    reach = t.ppf(0.975, len(leads) - 1) * leads.std(ddof=1) / len(leads) ** 0.5
    confirmation = Confirmation(
        errors=len(like),
        mended=mended[:, 0].sum(),
        control_mended=round(mended[:, 1:].sum(0).mean(), 2),
        gain=round(gains[:, 0].mean(), 3),
        control_gain=round(gains[:, 1:].mean(), 3),
        low=round(leads.mean() - reach, 3),
        high=round(leads.mean() + reach, 3),
        other_errors=len(others),
        others_mended=sum(one.mended[0] for one in others),
    )
    status = "confirmed" if confirmation.low > LEAST_TAU else "not_confirmed"
    return cause.model_copy(update={"status": status, "untested": None, "confirmation": confirmation})
