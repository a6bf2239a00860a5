"""The result of `causes`, with methods to load and draw it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr

from citetrace.io.notebooks import framed
from citetrace.io.stored import as_stored, read_json
from citetrace.trace.causes.fields import CausesFields
from citetrace.trace.fields import TraceFields
from citetrace.trace.views.causes import in_words
from citetrace.trace.views.causes_page import causes_page
from citetrace.trace.views.frames import causes_frame


class Causes(CausesFields):
    """What many traced errors have in common. docs/formats.md describes the fields."""

    _traces: Sequence[TraceFields] = PrivateAttr(default=())  # one for each error; not stored

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `to_json` or `citetrace causes --format json` wrote. It holds no traces for its page to open."""
        return as_stored(read_json(Path(path), "a report of causes"), cls, Path(path), "a report of causes")

    def to_html(self) -> str:
        """Draw one self-contained page, which opens each error's trace."""
        return causes_page(self, self._traces)

    def to_frame(self, by: str = "cause") -> Any:
        """Make a pandas DataFrame with a row for each "cause", "error", "class", "trigger", "onset" or "carrier"."""
        return causes_frame(self, by)

    def _repr_html_(self) -> str:
        return framed(causes_page(self, self._traces, examples_only=True), "Common causes")

    def __repr__(self) -> str:
        return f"<Causes of {len(self.errors):,} errors of {self.model}: {len(self.causes)} shared>"

    def __str__(self) -> str:
        return in_words(self)
