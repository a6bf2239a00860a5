"""A figure of a fixed width, with small type and embedded fonts, whatever the user's own settings are."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.text import Text

from citetrace.io.charts import Style
from citetrace.io.figures.lettering import SIZE, TITLE_SIZE, families

INK, SOFT, LINE = "#1c2330", "#555f6f", "#d9dde4"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#333333")
_SETTINGS: Any = {
    "font.size": SIZE,
    "axes.labelsize": TITLE_SIZE,
    "axes.titlesize": TITLE_SIZE,
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": LINE,
    "grid.linewidth": 0.4,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0,
    "text.parse_math": False,  # a user's $x$ is no formula
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "ps.fonttype": 42,
    "savefig.dpi": 300,
}


class PaperFigure(Figure):
    """A matplotlib figure that keeps its settings when it is saved, and shows itself in a notebook."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save as matplotlib does. A PDF gets no date, so the same figure gives the same bytes."""
        suffix = Path(fname).suffix[1:] if isinstance(fname, str | Path) else ""
        if options.get("format", suffix).lower() == "pdf":
            options = {"metadata": {"CreationDate": None}} | options
        with style.context(["default", _SETTINGS]):
            super().savefig(fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue(), {"width": round(150 * self.get_figwidth())}


@contextmanager
def canvas(width: float, height: float) -> Iterator[PaperFigure]:
    """Yield an empty figure of this size in inches. Afterwards each text gets the fonts that its letters need."""
    with style.context(["default", _SETTINGS]):
        figure = PaperFigure((width, height), layout="constrained")
        yield figure
        for text in figure.findobj(Text):
            text.set_fontfamily(families(text.get_text()))


def colour(of: Style) -> str:
    """Give a style's colour."""
    return _COLOURS[of.colour - 1]


def pen(of: Style, *, joined: bool = True, marked: bool = True) -> dict[str, Any]:
    """Give a style as the options of `plot`."""
    dashes = (0, of.dashes) if of.dashes else "solid"
    line = {"color": colour(of), "linestyle": dashes if joined else "none", "linewidth": 1.1}
    return line | {"marker": of.mark * marked, "markersize": 4.5, "markeredgewidth": 0}
