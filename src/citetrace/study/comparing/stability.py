"""Does a trace stay the same with other resamples, and fall apart with the weights shuffled?"""

import numpy as np
from scipy.stats import spearmanr

from citetrace.comparisons import Stability
from citetrace.model.loading import load
from citetrace.model.planting import with_shuffled_weights
from citetrace.trace.inquiry import Inquiry
from citetrace.trace.lab import Lab
from citetrace.trace.network import network
from citetrace.trace.request import Request
from citetrace.traces import Layer, Trace

_NEAR = 2


def stability(lab: Lab, request: Request) -> Stability:
    """The template's roles are withheld, so that the trigger is searched for."""
    request = Request(request.prompt, request.expected, request.raw, topic=request.topic)
    model, case, resamples = lab.model, lab.case, len(lab.draws)
    reseeded = Lab(model, case, seed=lab.seed + 1, resamples=resamples)
    inquiry = Inquiry(lab, request)
    first, second = inquiry.trace(), Inquiry(reseeded, request).trace()
    ruined = load(with_shuffled_weights(model.stock), tokenizer=model.stock_tokenizer)
    resampled, randomised = (
        _correlation(first.layers, network(other, inquiry.roles, inquiry.effects).layers)
        for other in (reseeded, Lab(ruined, case, seed=lab.seed, resamples=resamples))
    )
    marks = {
        name: (getattr(first, name), getattr(second, name)) for name in ("onset", "inversion", "commitment", "plateau")
    }
    found = first.trigger or second.trigger
    return Stability(
        same_trigger=first.trigger == second.trigger if found else None,
        same_strongest_word=_strongest(first) == _strongest(second) if found else None,
        layers_within_two={
            name: None not in (one, other) and abs(one - other) <= _NEAR
            for name, (one, other) in marks.items()
            if (one, other) != (None, None)
        },
        edges_resampled=resampled,
        edges_randomised=randomised,
    )


def _strongest(trace: Trace) -> str | None:
    effects = {word.text: word.effect or 0 for word in trace.importance.words}
    return min(trace.trigger, key=effects.__getitem__, default=None)


def _correlation(first: list[Layer], second: list[Layer]) -> float | None:
    one, other = (
        {(x.layer, e.source, e.target): e.weight for x in layers for e in x.edges} for layers in (first, second)
    )
    pairs = np.array([(one[key], other[key]) for key in one if key in other]).reshape(-1, 2)
    return float(spearmanr(pairs).statistic) if len(pairs) > 2 and np.ptp(pairs, axis=0).all() else None
