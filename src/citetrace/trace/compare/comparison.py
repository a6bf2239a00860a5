"""The result of `compare`, with methods to load, tabulate and draw it."""

from pathlib import Path
from typing import Any, Self

from citetrace.io.notebooks import chosen, framed, inches, panels_of
from citetrace.io.stored import as_stored, read_json
from citetrace.trace.compare.report import ComparisonFields
from citetrace.trace.compare.sheets import write_scores
from citetrace.trace.views.comparison import summary
from citetrace.trace.views.comparison_charts import FIGURES
from citetrace.trace.views.comparison_frames import TABLES
from citetrace.trace.views.comparison_page import comparison_page


class Comparison(ComparisonFields):
    """How faithful each explainer is on one suite of prompts. docs/formats.md describes the fields."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `to_json` or `citetrace compare --format json` wrote."""
        return as_stored(read_json(Path(path), "a comparison"), cls, Path(path), "a comparison")

    def to_json(self) -> str:
        """Serialise to JSON."""
        return self.model_dump_json()

    def to_html(self) -> str:
        """Draw one self-contained page."""
        return comparison_page(self)

    def to_frame(self, by: str = "method") -> Any:
        """Make a pandas DataFrame with a row for each "method", "task", "finding", "item" or "explanation"."""
        return chosen(by, TABLES, "table")(self)

    def figure(self, name: str | None = None, *, width: str | float = "column") -> Any:
        """Draw a matplotlib figure for print; its `savefig` writes PDF or PNG.

        Args:
            name: "faithfulness", "faults", "errors", "dss" or "landmarks"; by default the first that has data.
            width: "column" (3.25 inches), "page" (6.75), or a number of inches.
        """
        size, panels = inches(width), panels_of(self, name, FIGURES)
        from citetrace.io.figures.plots import plot

        return plot(panels, size)

    def save_sheet(self, path: str | Path) -> None:
        """Write a CSV sheet of the explanations, without their methods, for people to score."""
        with Path(path).open("w", encoding="utf-8-sig", newline="\n") as stream:
            write_scores(self, stream)

    def _repr_html_(self) -> str:
        return framed(self.to_html(), "Comparison")

    def __repr__(self) -> str:
        return f"<Comparison on {self.suite}: {self}>"

    def __str__(self) -> str:
        return summary(self)
