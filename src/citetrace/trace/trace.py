"""The result of `Tracer.explain`, with methods to load and draw it."""

from pathlib import Path
from typing import Self

from citetrace.io.arrays import Arrays
from citetrace.io.stored import as_stored, read_json
from citetrace.trace.fields import TraceFields
from citetrace.trace.views.arrays import trace_arrays
from citetrace.trace.views.page import notebook_frame, trace_page
from citetrace.trace.views.svg import curve_svg, network_svg


class Trace(TraceFields):
    """Why a model gave one answer. docs/formats.md describes the fields."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `to_json` or `citetrace explain --format json` wrote."""
        return as_stored(read_json(Path(path), "a trace"), cls, Path(path), "a trace")

    def to_html(self, *beside: "Trace") -> str:
        """Draw one self-contained page. Other traces stand beside this one."""
        return trace_page([self, *beside])

    def curve_svg(self) -> str:
        """Draw DSS and the two pathways by layer."""
        return curve_svg(self)

    def network_svg(self, layer: int = -1) -> str:
        """Draw the semantic network after this layer."""
        return network_svg(self, layer)

    def arrays(self) -> Arrays:
        """Give the patch effects as arrays with labelled axes."""
        return trace_arrays(self)

    def _repr_html_(self) -> str:
        return notebook_frame(self)

    def __repr__(self) -> str:
        return f"<Trace of {self.model}: {self.explanation}>"

    def __str__(self) -> str:
        return self.explanation
