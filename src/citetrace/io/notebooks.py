"""Give a notebook what it shows: a page in a frame, a DataFrame, or a figure. pandas and matplotlib are extras."""

from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any, TypeVar

from citetrace.errors import CitetraceError, require

_Report = TypeVar("_Report")
_Drawn = TypeVar("_Drawn")

# In inches: one column of a two-column paper, and both.
WIDTHS = {"column": 3.25, "page": 6.75}
_NARROWEST, _WIDEST = 3, 20


def framed(page: str, title: str) -> str:
    """Put a page in an iframe, so that its style and script leave the notebook alone."""
    attributes = f'title="{escape(title)}" sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0"'
    return f'<iframe {attributes} srcdoc="{escape(page)}"></iframe>'


def data_frame(rows: Iterable[Mapping[str, Any]], types: Mapping[str, str]) -> Any:
    """Make a pandas DataFrame that has these columns and types, even if it is empty or has gaps."""
    pandas = require("pandas", "to_frame", extra="pandas")
    return pandas.DataFrame(list(rows), columns=list(types), dtype=object).astype(types)


def with_bounds(name: str, figure: Any) -> dict[str, float | None]:
    """Spread an estimate, or None, over the columns of its value and its interval."""
    cells = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
    return {column: figure and getattr(figure, part) for column, part in cells.items()}


def bounded(*names: str) -> dict[str, str]:
    """Give the types of the columns that `with_bounds` fills."""
    return {column: "float64" for name in names for column in with_bounds(name, None)}


def chosen(name: str, choices: Mapping[str, _Drawn], kind: str) -> _Drawn:
    """Look up a table or figure by its name."""
    if name not in choices:
        raise CitetraceError(f"unknown {kind} {name!r}; use {', '.join(choices)}")
    return choices[name]


def panels_of(report: _Report, name: str | None, figures: Mapping[str, Callable[[_Report], _Drawn]]) -> _Drawn:
    """Lay out the named figure, or else the first that the report has data for."""
    drawn = {one: panels for one, lay_out in figures.items() if (panels := lay_out(report))}
    if name is not None:
        chosen(name, figures, "figure")
    if not drawn:
        raise CitetraceError("this report has the data for no figure")
    if name is not None and name not in drawn:
        raise CitetraceError(f"this report has no data for the figure {name!r}; it has for {', '.join(drawn)}")
    return drawn[name or next(iter(drawn))]


def inches(width: str | float) -> float:
    """Read a figure's width, and refuse to go on without matplotlib."""
    try:
        size = WIDTHS[width] if isinstance(width, str) and width in WIDTHS else float(width)
    except (TypeError, ValueError):
        size = 0
    if not _NARROWEST <= size <= _WIDEST:
        raise CitetraceError(f"the width must be column, page, or {_NARROWEST} to {_WIDEST} inches, not {width!r}")
    require("matplotlib", "a figure", extra="figures")
    return size
