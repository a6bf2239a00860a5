"""A trace's patch effects as labelled arrays."""

from typing import Any

import numpy as np

from citetrace.io.arrays import Arrays
from citetrace.trace.fields import TraceFields


def trace_arrays(trace: TraceFields) -> Arrays:
    """Collect the patch effects, with NaN for what was not measured."""
    stage, layers = trace.importance, trace.layers
    sites = list(stage.estimated)
    estimated = np.array(list(stage.estimated.values()))
    exact = np.full_like(estimated, np.nan)
    for part in stage.critical:
        exact[sites.index(part.site), part.layer, stage.positions.index(part.position)] = part.effect
    edges = [[[edge.weight, edge.associative, edge.contextual] for edge in layer.edges] for layer in layers]
    table: dict[str, tuple[tuple[str, ...], Any]] = {
        "site": (("site",), np.array(sites)),
        "layer": (("layer",), np.arange(len(layers))),
        "position": (("position",), np.array(stage.positions)),
        "token": (("position",), np.array(stage.tokens)),
        "restored_estimate": (("site", "layer", "position"), estimated),
        "restored_exact": (("site", "layer", "position"), exact),
        "word": (("word",), np.array([word.text for word in stage.words])),
        "word_effect": (("word",), np.array([word.effect for word in stage.words], dtype=float)),
        "contextual": (("layer",), np.array([layer.contextual for layer in layers])),
        "associative": (("layer",), np.array([layer.associative for layer in layers])),
        "dss": (("layer",), np.array([layer.dss for layer in layers], dtype=float)),
        "edge": (("edge",), np.array([f"{edge.source} -> {edge.target}" for edge in layers[0].edges], dtype=str)),
        "part": (("part",), np.array(["weight", "associative", "contextual"])),
        "edge_effect": (("layer", "edge", "part"), np.array(edges).reshape(len(layers), -1, 3)),
        "donor_margin": (("layer",), np.array(trace.donor.patched if trace.donor else [np.nan] * len(layers))),
    }
    return Arrays(
        values={name: values for name, (_, values) in table.items()},
        axes={name: axes for name, (axes, _) in table.items()},
        about={"model": trace.model, "revision": trace.revision, "seed": trace.seed, "corrupted": stage.corrupted},
    )
