"""The two ways of reading, with everything about them that a detector depends on."""

from typing import Annotated, Literal

from pydantic import Field

from citetrace.defaults import REPLAY_PROMPT
from citetrace.errors import CitetraceError
from citetrace.records import Frozen

# Raise this when any signal changes meaning: caches are then rebuilt. Detectors record theirs.
SIGNALS_VERSION = 1


class Reread(Frozen):
    """A model reads each claim after one source, and after none."""

    way: Literal["reread"] = "reread"
    prompt: str = Field(default="{source}\n\nState one fact from the text above.", pattern=r"\{source\}")
    part_tokens: int = Field(default=512, ge=8)


class Replay(Frozen):
    """The model that wrote the answer reads it again after its whole prompt."""

    way: Literal["replay"] = "replay"
    prompt: str = Field(default=REPLAY_PROMPT, pattern=r"\{sources\}")


ReadingSettings = Annotated[Reread | Replay, Field(discriminator="way")]


def reading_settings(way: str) -> ReadingSettings:
    if way not in ("reread", "replay"):
        raise CitetraceError(f"unknown way of reading '{way}'; use reread or replay")
    return Reread() if way == "reread" else Replay()
