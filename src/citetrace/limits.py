"""How much one record may ask for. Past these comes a quick refusal, not a run that never ends."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from citetrace.errors import CitetraceError


@dataclass(frozen=True)
class Limits:
    characters: int = 20_000_000  # of a record as it stands in a file, or of all its text
    sources: int = 2_000
    citations: int = 5_000
    sentences: int = 5_000
    range_width: int = 1_000  # a wider range is a malformed marker
    nesting: int = 50

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or value < 1:
                raise CitetraceError(f"the limit on {field.name} must be a whole number above 0")

    @classmethod
    def of(cls, changed: Mapping[str, int] | None) -> Self:
        known = [one.name for one in fields(cls)]
        if unknown := [name for name in changed or {} if name not in known]:
            raise CitetraceError(f"unknown limit '{unknown[0]}'; use {', '.join(known)}")
        return cls(**changed or {})

    def require(self, name: str, amount: int) -> None:
        if amount > (limit := getattr(self, name)):
            raise CitetraceError(f"over the limit of {limit:,} for {name}; raise it with --max {name}=N")


DEFAULT_LIMITS = Limits()
