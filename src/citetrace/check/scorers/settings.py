"""The settings of each scorer, as a detector stores them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from citetrace.defaults import REPLAY_PROMPT
from citetrace.io.records import Frozen


class Reread(Frozen):
    """A model reads each claim after one source, and after none."""

    way: Literal["reread"] = "reread"
    prompt: str = Field(default="{source}\n\nState one fact from the text above.", pattern=r"\{source\}")
    part_tokens: int = Field(default=512, ge=8)
    # Sources longer than this are cut down to the sentences that best match the claim. None reads every word.
    passage_characters: int | None = Field(default=None, ge=2)
    # Stop at the probed layer. That leaves attention and states, but no probabilities.
    shallow: bool = False


class Replay(Frozen):
    """The model that wrote the answer reads it again after its whole prompt."""

    way: Literal["replay"] = "replay"
    prompt: str = Field(default=REPLAY_PROMPT, pattern=r"\{sources\}")


class Pinned(Frozen):
    """A model's Hub name or folder, and its commit."""

    name: str
    revision: str | None = None


class EntailmentModel(Pinned):
    """One of a verifier's models, with a hash of its weights."""

    fingerprint: str
    # A model for other scripts joins in only where the claim or its evidence is not in Latin letters.
    scripts: Literal["all", "other"] = "all"


class VerifierSettings(Frozen):
    """Entailment models read each claim after the evidence that a sentence encoder has chosen."""

    models: list[EntailmentModel] = Field(min_length=1)
    retriever: Pinned | None  # without one, evidence is chosen by shared words alone
    premise_tokens: int = Field(default=208, ge=8)

    @model_validator(mode="after")
    def _first_reads_all(self) -> Self:
        if self.models[0].scripts != "all":
            raise ValueError("the first model must read all scripts")
        return self


ReadingSettings = Annotated[Reread | Replay, Field(discriminator="way")]

# How each of citetrace's own methods rereads.
PRESETS = {"citetrace": Reread(passage_characters=2000), "fast": Reread(passage_characters=560, shallow=True)}
WAYS: dict[str, Reread | Replay] = {"reread": Reread(), "replay": Replay()}
