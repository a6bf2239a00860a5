"""Name the heads and FFNs of a trace, and pick those that count."""

from citetrace.trace.fields import TraceFields

Place = tuple[int, int | None]  # a layer, and its head or else its FFN

# A gain counts from this many nats, and from this part of the largest.
_LEAST_GAIN, _LEAST_PART = 0.1, 0.25
_MOST_CARRIERS = 5


def carrier_name(layer: int, head: int | None) -> str:
    """Name a head as layer.head, as the field does, or an FFN by its layer."""
    return f"FFN {layer}" if head is None else f"head {layer}.{head}"


def gains_of(trace: TraceFields) -> dict[Place, float]:
    """Give the gain of every head and FFN; none for a trace that was stored without them."""
    if trace.carriers is None:
        return {}
    gains: dict[Place, float] = {(layer, None): gain for layer, gain in enumerate(trace.carriers.ffns or [])}
    for layer, row in enumerate(trace.carriers.heads):
        gains |= {(layer, head): gain for head, gain in enumerate(row)}
    return gains


def leading(gains: dict[Place, float], most: int | None = _MOST_CARRIERS) -> dict[Place, float]:
    """Keep the gains that count, the largest first."""
    least = max(_LEAST_GAIN, _LEAST_PART * max(gains.values(), default=0))
    return dict(
        sorted(((place, gain) for place, gain in gains.items() if gain >= least), key=lambda one: -one[1])[:most]
    )
