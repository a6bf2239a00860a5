"""The result of `evaluate`, with methods to load, tabulate and draw it."""

from pathlib import Path
from typing import Any, Self

from citetrace.check.evaluation.report import EvaluationFields
from citetrace.check.views.evaluation import summary
from citetrace.check.views.evaluation_charts import FIGURES
from citetrace.check.views.evaluation_frames import TABLES
from citetrace.check.views.evaluation_page import evaluation_page
from citetrace.io.notebooks import chosen, framed, inches, panels_of
from citetrace.io.stored import as_stored, read_json


class Evaluation(EvaluationFields):
    """How well each method finds unsupported citations. docs/formats.md describes the fields."""

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `to_json` or `citetrace evaluate --format json` wrote."""
        return as_stored(read_json(Path(path), "an evaluation"), cls, Path(path), "an evaluation")

    def to_json(self) -> str:
        """Serialise to JSON."""
        return self.model_dump_json()

    def to_html(self) -> str:
        """Draw one self-contained page."""
        return evaluation_page(self)

    def to_frame(self, by: str = "method") -> Any:
        """Make a pandas DataFrame with a row for each "method", paired "test", "signature" or "position"."""
        return chosen(by, TABLES, "table")(self)

    def figure(self, name: str | None = None, *, width: str | float = "column") -> Any:
        """Draw a matplotlib figure for print; its `savefig` writes PDF or PNG.

        Args:
            name: "auc" (the default), "roc", "precision-recall", "calibration", "drift", "maps" or "case".
            width: "column" (3.25 inches), "page" (6.75), or a number of inches.
        """
        size, panels = inches(width), panels_of(self, name, FIGURES)
        from citetrace.io.figures.plots import plot

        return plot(panels, size)

    def _repr_html_(self) -> str:
        return framed(self.to_html(), "Evaluation")

    def __repr__(self) -> str:
        return f"<Evaluation: {self}>"

    def __str__(self) -> str:
        return summary(self)
