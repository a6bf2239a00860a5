"""A detector: a small JSON file that turns its scorers' signals into a calibrated risk."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, model_validator
from scipy.special import expit

from citetrace.check.classifiers import Classifier, Scores, Signals
from citetrace.check.result import DetectorStamp
from citetrace.check.scorers.signals.conflicts import CONFLICT_SUMMARIES
from citetrace.defaults import FALSE_ALARMS, REPLAY_PROMPT, REREADING
from citetrace.errors import CitetraceError
from citetrace.io.records import Frozen
from citetrace.io.stored import as_stored, read_json
from citetrace.stats import Estimate

# Raise this when any signal changes meaning: caches are then rebuilt. Detectors record theirs.
SIGNALS_VERSION = 1
PROBE_DEPTH = 2 / 3
BASELINES = frozenset({"ecs", "pks", "perplexity", "ln_entropy", "energy"})
REREAD_ONLY = frozenset({"state", "novel_state", "state_shift", "weakest"})

_SHIPPED = Path(__file__).parent.parent / "data" / "detectors"

# The share of a claim, or of its best clause, that stands in one sentence of the source.
Match = Literal["match", "clause_match"]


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
    fingerprint: str
    # A model for other scripts joins in only where the claim or its evidence is not in Latin letters.
    scripts: Literal["all", "other"] = "all"


class VerifierSettings(Frozen):
    """Entailment models read each claim after the evidence that a sentence encoder has chosen."""

    models: list[EntailmentModel] = Field(min_length=1)
    retriever: Pinned
    premise_tokens: int = Field(default=208, ge=8)

    @model_validator(mode="after")
    def _first_reads_all(self) -> Self:
        if self.models[0].scripts != "all":
            raise ValueError("the first model must read all scripts")
        return self


ReadingSettings = Annotated[Reread | Replay, Field(discriminator="way")]

# How each of citetrace's own methods rereads.
PRESETS = {"citetrace": Reread(passage_characters=2000), "fast": Reread(passage_characters=560, shallow=True)}


@dataclass(frozen=True)
class Extras:
    """What replay measures beside FACTUM's four scores. Each costs time."""

    source: bool = True  # attention on the cited source, which also picks the evidence
    gain: bool = True
    baselines: bool = True

    @classmethod
    def needed_for(cls, signals: Collection[str]) -> Self:
        return cls(gain="gain" in signals, baselines=not BASELINES.isdisjoint(signals))


def reading_settings(way: str) -> ReadingSettings:
    if way not in ("reread", "replay"):
        raise CitetraceError(f"unknown way of reading '{way}'; use reread or replay")
    return Reread() if way == "reread" else Replay()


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
    languages: list[str]
    questions: int
    citations: int  # with labels
    unsupported: int
    claims: int = 0
    planted: int = 0
    out_of_fold: dict[str, Estimate]


class Head(Frozen):
    classifier: Classifier
    calibration: Calibration

    def probability(self, signals: Signals) -> Scores:
        return self.calibration.probability(self.classifier.score(signals))


class FlaggingHead(Head):
    # Held-out risks of good cases at evenly spaced quantiles, from the lowest to the highest.
    good_risks: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=2)
    good_cases: int = Field(ge=1)
    lowest_bad_risk: float = Field(ge=0, le=1)
    capped_by: Match | None = None

    def probability(self, signals: Signals) -> Scores:
        return np.minimum(super().probability(signals), ceiling(signals, self.capped_by))

    def threshold(self, false_alarms: float) -> float:
        """As in conformal prediction, a new good case passes it with at most this chance.

        Where good and bad cases lie far apart, spending the whole budget would gain nothing, so it goes halfway.
        """
        level = (1 - false_alarms) * (self.good_cases + 1) / self.good_cases
        quantile = np.interp(level, np.linspace(0, 1, len(self.good_risks)), self.good_risks)
        return min(1.0, round(float(max(quantile, (quantile + self.lowest_bad_risk) / 2)) + 1e-4, 4))


@dataclass(frozen=True)
class Thresholds:
    citation: float
    claim: float | None


@dataclass(frozen=True)
class Risks:
    citation: Scores
    claim: Scores | None
    contradiction: Scores  # a part of both


class Heads(Frozen):
    """A citation or a claim can be wrong for lack of support, or by a contradiction; its risk is that of either."""

    citations: FlaggingHead
    claims: FlaggingHead | None = None
    contradiction: Head | None = None

    @property
    def signals(self) -> list[str]:
        heads = (self.citations, self.claims, self.contradiction)
        return list(dict.fromkeys(name for head in heads if head for name in head.classifier.signals))

    def all_risks(self, signals: Signals) -> Risks:
        """Each signal is [queries, ...]."""
        try:
            citation = self.citations.probability(signals)
            at_odds = self.contradiction.probability(signals) if self.contradiction else np.zeros_like(citation)
            claim = either(self.claims.probability(signals), at_odds) if self.claims else None
        except (IndexError, KeyError, ValueError):
            raise CitetraceError("the detector is damaged: it does not fit its model's signals") from None
        return Risks(either(citation, at_odds), claim, at_odds)

    def risks(self, signals: Signals) -> Scores:
        return self.all_risks(signals).citation

    def thresholds(self, max_false_alarms: float | None = None) -> Thresholds:
        budget = FALSE_ALARMS if max_false_alarms is None else max_false_alarms
        if not 0 < budget < 1:
            raise CitetraceError(f"the budget of false alarms must be between 0 and 1, not {budget}")
        if max_false_alarms is not None and budget * (self.citations.good_cases + 1) < 1:
            raise CitetraceError(
                f"{self.citations.good_cases:,} good citations calibrated this detector, "
                f"too few to keep a budget of {budget}"
            )
        return Thresholds(self.citations.threshold(budget), self.claims.threshold(budget) if self.claims else None)


def ceiling(signals: Signals, by: Match | None) -> Scores:
    """A claim that one sentence nearly repeats does not lack support, however short it is. It may still contradict."""
    if by is None:
        return np.ones(len(next(iter(signals.values()))))
    return np.asarray(0.15 + 2 * (1 - signals["conflict"][:, CONFLICT_SUMMARIES.index(by)]), dtype=np.float64)


def either(first: Scores, second: Scores) -> Scores:
    return first + second - first * second


class FittedVerifier(VerifierSettings):
    precision: str
    probes: DataFile  # safetensors, in the detector's folder


class Detector(Heads):
    """It combines the signals of a `verifier`, of a language `model` with a way of `reading`, or of both."""

    format_version: Literal[1, 2] = 1  # 2 has a verifier
    name: str
    verifier: FittedVerifier | None = None
    model: ModelIdentity | None = None
    reading: ReadingSettings | None = None
    signals_version: int = SIGNALS_VERSION
    fitted_on: FittedOn
    _shipped_as: str | None = None

    @model_validator(mode="after")
    def _has_a_scorer(self) -> Self:
        if (self.model is None) != (self.reading is None) or not (self.model or self.verifier):
            raise ValueError("it needs a verifier, or a model and a reading")
        return self

    @property
    def shown_name(self) -> str:
        """A shipped detector that was renamed keeps the old name in its file, so that its hash stays the same."""
        return self._shipped_as or self.name

    @property
    def main_model(self) -> ModelIdentity | Pinned:
        main = self.verifier.models[0] if self.verifier else self.model
        assert main is not None
        return main

    @property
    def replays(self) -> bool:
        """Replay reads at the markers that were written, so it can judge neither claims nor other sources."""
        return isinstance(self.reading, Replay)

    @property
    def hash(self) -> str:
        """Only what the file says is hashed, so that a field added later leaves old hashes alone."""
        content = json.dumps(self.model_dump(exclude_unset=True), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def stamp(self, thresholds: Thresholds) -> DetectorStamp:
        return DetectorStamp(
            name=self.shown_name,
            hash=self.hash,
            model=self.main_model.name,
            revision=self.main_model.revision,
            threshold=thresholds.citation,
            claim_threshold=thresholds.claim,
        )

    def to_json(self) -> str:
        """One line for each top-level field: readable, without a line for every weight."""
        content = self.model_dump(exclude=None if self.verifier else {"verifier"})
        about_first = sorted(content.items(), key=lambda field: field[0] in Heads.model_fields)
        fields = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in about_first)
        return "{\n" + ",\n".join(fields) + "\n}\n"


def find_detector(name: str | Path) -> Path:
    """Find the file of a shipped detector's name, or of a path."""
    shipped = {file.stem: file for file in _SHIPPED.glob("*.json")}
    # No verifier is quick enough for that name yet.
    shipped["fast"] = shipped[REREADING["fast"]]
    path = shipped[name] if isinstance(name, str) and name in shipped else Path(name)
    if not path.is_file():
        names = ", ".join(sorted(shipped))
        raise CitetraceError(f"no detector '{name}': give a file from `citetrace fit`, or one of: {names}")
    return path


def load_detector(name: str | Path) -> Detector:
    """Load a shipped detector by its name, or a file."""
    path = find_detector(name)
    detector = as_stored(read_json(path, "a detector"), Detector, path, "a detector")
    detector._shipped_as = path.stem if path.parent == _SHIPPED else None
    return detector


def with_model(name: str | Path, model: object) -> str | Path:
    """Choose the detector that is meant. Given a language model, "default" and "fast" mean those that reread."""
    return REREADING.get(name, name) if model is not None and isinstance(name, str) else name


def read_probes(name: str | Path, verifier: FittedVerifier) -> bytes:
    """Read the weights that lie beside a detector."""
    path = find_detector(name).with_name(Path(verifier.probes.name).name or "?")
    if not path.is_file():
        raise CitetraceError(f"{path}: it is missing; a detector's probes must stay in its folder")
    if hashlib.sha256(content := path.read_bytes()).hexdigest() != verifier.probes.sha256:
        raise CitetraceError(f"{path}: these are not the probes that the detector was fitted with")
    return content
