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
from scipy.special import expit, logit

from citetrace.check.settings import SIGNALS_VERSION, ReadingSettings
from citetrace.errors import CitetraceError, describe
from citetrace.records import Frozen
from citetrace.results import DetectorStamp

_SHIPPED = files("citetrace") / "data" / "detectors"
_SMALLEST_SHARE = 1e-4


class ModelIdentity(Frozen):
    name: str
    revision: str | None
    precision: str
    fingerprint: str


def as_columns(values: NDArray[Any], *, log_odds: bool) -> NDArray[np.float64]:
    """A signal, [citations, ...], as a classifier's input, [citations, columns]."""
    columns = values.reshape(len(values), -1).astype(np.float64)
    return logit(columns.clip(_SMALLEST_SHARE, 1 - _SMALLEST_SHARE)) if log_odds else columns


class Linear(Frozen):
    """Weights on the signals, with the training set's scaling folded in."""

    kind: Literal["linear"] = "linear"
    log_odds: list[str]  # signals that are shares, and enter as their log-odds
    intercept: FiniteFloat
    weights: dict[str, list[FiniteFloat]] = Field(min_length=1)

    def score(self, signals: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
        """Each signal is [citations, ...]; returns [citations]."""
        parts = [
            as_columns(signals[name], log_odds=name in self.log_odds) @ weights
            for name, weights in self.weights.items()
        ]
        return np.asarray(np.sum(parts, axis=0) + self.intercept)


class Calibration(Frozen):
    """Platt scaling, fitted on held-out scores."""

    kind: Literal["sigmoid"] = "sigmoid"
    slope: FiniteFloat
    intercept: FiniteFloat

    def probability(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(expit(self.slope * scores + self.intercept))


class Estimate(Frozen):
    """With a 95% interval, from a bootstrap over questions."""

    value: float
    low: float
    high: float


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
    classifier: Linear

    def risk(self, signals: Mapping[str, NDArray[Any]]) -> float:
        """For one citation."""
        for name, weights in self.classifier.weights.items():
            if name not in signals or signals[name].size != len(weights):
                raise CitetraceError(f"detector '{self.name}' is damaged: its weights for '{name}' do not fit")
        scores = self.classifier.score({name: values[None] for name, values in signals.items()})
        return float(self.calibration.probability(scores)[0])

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
