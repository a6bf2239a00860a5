"""What every kind of file gives: one value per record, or the reason why it cannot be had."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Row:
    place: str  # as in "line 7"
    data: Any = None
    error: str | None = None
