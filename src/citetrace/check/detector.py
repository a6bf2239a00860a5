"""The detector file: its scorers' models, its heads and what it was fitted on."""

import hashlib
import json
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from citetrace.check.heads import Heads, Thresholds
from citetrace.check.result import DetectorStamp
from citetrace.check.scorers.settings import Pinned, ReadingSettings, Replay, VerifierSettings
from citetrace.defaults import REREADING
from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen
from citetrace.io.stored import as_stored, read_json
from citetrace.stats import Estimate

# Raise this when any signal changes meaning: caches are then rebuilt. Detectors record theirs.
SIGNALS_VERSION = 1

_SHIPPED = Path(__file__).parent.parent / "data" / "detectors"


class ModelIdentity(Frozen):
    """The language model that a detector was fitted to."""

    name: str
    revision: str | None
    precision: str
    fingerprint: str


class DataFile(Frozen):
    """A file's name and hash."""

    name: str
    sha256: str


class FittedOn(Frozen):
    """The training data, and the figures from its held-out folds."""

    files: list[DataFile]
    credit: str | None
    languages: list[str]
    questions: int
    citations: int  # with labels
    unsupported: int
    claims: int = 0
    planted: int = 0
    out_of_fold: dict[str, Estimate]


class FittedVerifier(VerifierSettings):
    """A verifier's models, and the probes that were trained on their states."""

    precision: str
    probes: DataFile  # safetensors, in the detector's folder


class Detector(Heads):
    """Heads on the signals of a `verifier`, of a language `model` with a way of `reading`, or of both."""

    format_version: Literal[1, 2] = 1  # 2 has a verifier
    name: str
    verifier: FittedVerifier | None = None
    model: ModelIdentity | None = None
    reading: ReadingSettings | None = None
    signals_version: int = SIGNALS_VERSION
    fitted_on: FittedOn
    _file: Path = Path()

    @model_validator(mode="after")
    def _has_a_scorer(self) -> Self:
        if (self.model is None) != (self.reading is None) or not (self.model or self.verifier):
            raise ValueError("it needs a verifier, or a model and a reading")
        return self

    @property
    def shown_name(self) -> str:
        """The name that users know. A renamed shipped detector keeps the old one in its file, for its hash."""
        return self._file.stem if self.is_shipped else self.name

    @property
    def is_shipped(self) -> bool:
        """Whether it was read from the package."""
        return self._file.parent == _SHIPPED

    @property
    def main_model(self) -> ModelIdentity | Pinned:
        """The model that results name."""
        main = self.verifier.models[0] if self.verifier else self.model
        assert main is not None
        return main

    @property
    def replays(self) -> bool:
        """Whether it reads only at the markers that were written, and so judges neither claims nor other sources."""
        return isinstance(self.reading, Replay)

    @property
    def hash(self) -> str:
        """A hash of what the file says, so that a field added later leaves old hashes alone."""
        content = json.dumps(self.model_dump(exclude_unset=True), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def stamp(self, thresholds: Thresholds) -> DetectorStamp:
        """Describe the detector as each result does."""
        return DetectorStamp(
            name=self.shown_name,
            hash=self.hash,
            model=self.main_model.name,
            revision=self.main_model.revision,
            threshold=thresholds.citation,
            claim_threshold=thresholds.claim,
        )

    def to_json(self) -> str:
        """Write a line for each top-level field, and not for every weight."""
        content = self.model_dump(exclude=None if self.verifier else {"verifier"})
        about_first = sorted(content.items(), key=lambda field: field[0] in Heads.model_fields)
        fields = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in about_first)
        return "{\n" + ",\n".join(fields) + "\n}\n"

    def read_probes(self) -> bytes | None:
        """Read the verifier's weights, which lie beside the detector's file."""
        if not self.verifier:
            return None
        path = self._file.with_name(Path(self.verifier.probes.name).name or "?")
        if not path.is_file():
            raise CitetraceError(f"{path}: it is missing; a detector's probes must stay in its folder")
        if hashlib.sha256(content := path.read_bytes()).hexdigest() != self.verifier.probes.sha256:
            raise CitetraceError(f"{path}: these are not the probes that the detector was fitted with")
        return content


def shipped_detectors() -> dict[str, Path]:
    """Find the package's own detectors, by name."""
    return {file.stem: file for file in _SHIPPED.glob("*.json")}


def load_detector(name: str | Path, model: object = None) -> Detector:
    """Load a shipped detector or a file. Given a language `model`, "default" and "fast" are those that reread."""
    shipped, path = shipped_detectors(), Path(name)
    if isinstance(name, str):
        path = shipped.get(name if model is None else REREADING.get(name, name), path)
    if not path.is_file():
        names = ", ".join(sorted(shipped))
        raise CitetraceError(f"no detector '{name}': give a file from `citetrace fit`, or one of: {names}")
    detector = as_stored(read_json(path, "a detector"), Detector, path, "a detector")
    detector._file = path
    return detector
