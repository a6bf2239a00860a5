"""A detector: a small JSON file that turns one model's signals into a calibrated risk."""

import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, ValidationError
from scipy.special import expit

from citetrace.check.classifiers import Classifier
from citetrace.check.settings import SIGNALS_VERSION, ReadingSettings
from citetrace.errors import CitetraceError, describe
from citetrace.records import Frozen
from citetrace.results import DetectorStamp, Estimate

_SHIPPED = files("citetrace") / "data" / "detectors"


class ModelIdentity(Frozen):
    name: str
    revision: str | None
    precision: str
    fingerprint: str


class Calibration(Frozen):
    """Platt scaling, fitted on held-out scores."""

    kind: Literal["sigmoid"] = "sigmoid"
    slope: FiniteFloat
    intercept: FiniteFloat

    def probability(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(expit(self.slope * scores + self.intercept))


class DataFile(Frozen):
    name: str
    sha256: str


class FittedOn(Frozen):
    files: list[DataFile]
    credit: str | None
    questions: int
    citations: int
    unsupported: int
    out_of_fold: dict[str, Estimate]


class Detector(Frozen):
    format_version: Literal[1] = 1
    name: str
    model: ModelIdentity
    reading: ReadingSettings
    signals_version: int = SIGNALS_VERSION
    fitted_on: FittedOn
    threshold: float = Field(ge=0, le=1)
    calibration: Calibration
    classifier: Classifier

    def risks(self, signals: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
        """Each signal is [citations, ...]."""
        try:
            scores = self.classifier.score(signals)
        except (IndexError, KeyError, ValueError):
            raise CitetraceError(f"detector '{self.name}' is damaged: it does not fit its model's signals") from None
        return self.calibration.probability(scores)

    def stamp(self) -> DetectorStamp:
        # Only what the file says is hashed, so that a field added later leaves old hashes alone.
        content = json.dumps(self.model_dump(exclude_unset=True), sort_keys=True)
        return DetectorStamp(
            name=self.name,
            hash=hashlib.sha256(content.encode()).hexdigest()[:12],
            model=self.model.name,
            revision=self.model.revision,
            threshold=self.threshold,
        )

    def to_json(self) -> str:
        """One line for each top-level field: readable, without a line for every weight."""
        fields = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in self.model_dump().items())
        return "{\n" + ",\n".join(fields) + "\n}\n"


def load_detector(name: str | Path) -> Detector:
    """A shipped detector's name, or a file."""
    shipped = {file.name.removesuffix(".json"): file for file in _SHIPPED.iterdir()}
    file = shipped[name] if isinstance(name, str) and name in shipped else Path(name)
    try:
        data = json.loads(file.read_bytes())
    except OSError:
        names = ", ".join(sorted(shipped))
        raise CitetraceError(f"no detector '{name}': give a file from `citetrace fit`, or one of: {names}") from None
    except (ValueError, RecursionError):
        raise CitetraceError(f"{name}: not a detector: it is not valid JSON") from None
    if not isinstance(data, dict) or not {"format_version", "signals_version"} <= data.keys():
        raise CitetraceError(f"{name}: not a detector: it has no format_version and signals_version")
    if (data["format_version"], data["signals_version"]) != (1, SIGNALS_VERSION):
        raise CitetraceError(f"{name}: made by a newer citetrace; upgrade to use it")
    try:
        return Detector.model_validate(data)
    except ValidationError as error:
        raise CitetraceError(f"{name}: not a detector: {describe(error)}") from None
