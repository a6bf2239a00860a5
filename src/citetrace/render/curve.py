"""DSS and the two pathways, layer by layer, as SVG."""

from collections.abc import Callable, Sequence

from citetrace.render.drawing import COLOURS, fitted, round_ticks, scale
from citetrace.render.pages import templates
from citetrace.render.traces import marks
from citetrace.traces import Trace

_LEFT, _RIGHT = 56, 584
_DSS_TOP, _DSS_BOTTOM = 64, 164
_NATS_TOP, _NATS_BOTTOM = 214, 384
# Marks on the same layer stay visible as rings around each other.
_MARK_RADII = (10, 7.5, 5)


def curve_svg(trace: Trace) -> str:
    layers = trace.layers
    pathways = {
        "contextual": [(layer.contextual, layer.contextual_tau) for layer in layers],
        "associative": [(layer.associative, layer.associative_tau) for layer in layers],
    }
    reach = [value + sign * tau for points in pathways.values() for value, tau in points for sign in (-1, 1)]
    ticks = round_ticks(min(*reach, 0), max(*reach, 0))
    x = scale(0, max(1, len(layers) - 1), _LEFT, _RIGHT)
    y_dss, y_nats = scale(0, 1, _DSS_BOTTOM, _DSS_TOP), scale(ticks[0], ticks[-1], _NATS_BOTTOM, _NATS_TOP)

    def path(values: Sequence[float | None], y: Callable[[float], float]) -> str:
        """Broken where a value is undefined."""
        return " ".join(
            f"{'L' if index and values[index - 1] is not None else 'M'}{x(index)},{y(value)}"
            for index, value in enumerate(values)
            if value is not None
        )

    def band(points: Sequence[tuple[float, float]]) -> str:
        upper, lower = ([f"{x(i)},{y_nats(v + sign * t)}" for i, (v, t) in enumerate(points)] for sign in (1, -1))
        return " ".join(upper + lower[::-1])

    return (
        templates()
        .get_template("curve.svg")
        .render(
            colours=COLOURS,
            layers=layers,
            layer_ticks=[int(tick) for tick in round_ticks(0, len(layers) - 1, 8, 1) if tick < len(layers)],
            nat_ticks=ticks,
            x=x,
            y_dss=y_dss,
            y_nats=y_nats,
            dss=path([layer.dss for layer in layers], y_dss),
            pathways={name: (path([v for v, _ in points], y_nats), band(points)) for name, points in pathways.items()},
            marks=list(zip(marks(trace), _MARK_RADII, strict=True)),
            right=fitted(trace.right, 18),
            wrong=fitted(trace.wrong, 18),
        )
    )
