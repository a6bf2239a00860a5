"""The result of `Tracer.explain`, with methods to load and draw it."""

from pathlib import Path
from typing import Any, Self

from citetrace.io.arrays import Arrays
from citetrace.io.notebooks import framed, inches
from citetrace.io.stored import as_stored, read_json
from citetrace.trace.fields import TraceFields
from citetrace.trace.views.arrays import trace_arrays
from citetrace.trace.views.frames import trace_frame
from citetrace.trace.views.page import trace_page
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

    def figure(self, name: str | None = None, *, width: str | float = "column", layer: int | None = None) -> Any:
        """Draw a matplotlib figure for print; its `savefig` writes PDF or PNG.

        Args:
            name: "curve" (the default), "network", "words", "patches" or "heads".
            width: "column" (3.25 inches), "page" (6.75), or a number of inches.
            layer: The layer of the network; by default the last.
        """
        size = inches(width)
        from citetrace.trace.views.figures import trace_figure

        return trace_figure(self, name, size, layer)

    def arrays(self) -> Arrays:
        """Give the patch effects as arrays with labelled axes."""
        return trace_arrays(self)

    def to_frame(self, by: str = "layer") -> Any:
        """Make a pandas DataFrame with a row for each "layer", "word", "carrier" (a head or an FFN) or "repair"."""
        return trace_frame(self, by)

    def _repr_html_(self) -> str:
        return framed(trace_page([self]), "Trace")

    def __repr__(self) -> str:
        return f"<Trace of {self.model}: {self.explanation}>"

    def __str__(self) -> str:
        return self.explanation
