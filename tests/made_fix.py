"""A fix that was made by hand, for the tests of what applies one."""

import tiny

from citetrace.model.weights import identity
from citetrace.trace.steering.fix import Fix
from citetrace.trace.steering.report import FixReport


def made_fix(model_folder, edit):
    """Wrap an edit as a fix for the tiny model that is saved in this folder."""
    share = {"count": 1, "of": 1, "share": {"value": 1, "low": 0, "high": 1}}
    trial = {"kinds": ["direction"], "layers": edit.layers, "gate_layer": None, "strength": 1, "perplexity": 0}
    report = FixReport(
        model={"name": str(model_folder), "revision": None, "weights": identity(tiny.model())},
        limits={"broken": 1, "perplexity": 1},
        chosen=trial | {"mended": share, "broken": share},
        seed=0,
        errors=1,
        right_answers=1,
        trials=[],
        leverage=[0] * 3,
        notes=[],
    )
    return Fix(report, edit)
