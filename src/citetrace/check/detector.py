"""A detector: a small JSON file that turns its scorers' signals into a calibrated risk."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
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
    """One of a verifier's models, with a hash of its weights."""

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
WAYS: dict[str, Reread | Replay] = {"reread": Reread(), "replay": Replay()}


class ModelIdentity(Frozen):
    """The language model that a detector was fitted to."""

    name: str
    revision: str | None
    precision: str
    fingerprint: str


class Calibration(Frozen):
    """Platt scaling, fitted on held-out scores."""

    kind: Literal["sigmoid"] = "sigmoid"
    slope: FiniteFloat
    intercept: FiniteFloat

    def probability(self, scores: Scores) -> Scores:
        """Compute sigmoid(slope * score + intercept)."""
        return np.asarray(expit(self.slope * scores + self.intercept))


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


class Head(Frozen):
    """A classifier and its calibration."""

    classifier: Classifier
    calibration: Calibration

    def probability(self, signals: Signals) -> Scores:
        """Give each query's calibrated risk."""
        return self.calibration.probability(self.classifier.score(signals))


class FlaggingHead(Head):
    """A head that keeps enough of its held-out risks to set a threshold for any budget."""

    # Held-out risks of good cases at evenly spaced quantiles, from the lowest to the highest.
    good_risks: list[Annotated[float, Field(ge=0, le=1)]] = Field(min_length=2)
    good_cases: int = Field(ge=1)
    lowest_bad_risk: float = Field(ge=0, le=1)
    capped_by: Match | None = None

    def probability(self, signals: Signals) -> Scores:
        """Give each query's calibrated risk, under the cap of a detector that rereads."""
        return np.minimum(super().probability(signals), ceiling(signals, self.capped_by))

    def threshold(self, false_alarms: float) -> float:
        """Choose the risk that a new good case exceeds with at most this chance, as in conformal prediction.

        Where good and bad cases lie far apart, spending the whole budget would gain nothing, so it goes halfway.
        """
        level = (1 - false_alarms) * (self.good_cases + 1) / self.good_cases
        quantile = np.interp(level, np.linspace(0, 1, len(self.good_risks)), self.good_risks)
        return min(1.0, round(float(max(quantile, (quantile + self.lowest_bad_risk) / 2)) + 1e-4, 4))


class Thresholds(NamedTuple):
    """The risks from which a citation and a claim are flagged."""

    citation: float
    claim: float | None


class Risks(NamedTuple):
    """Probabilities of a fault, each [queries]."""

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
        """The names of the signals that the heads weigh."""
        heads = (self.citations, self.claims, self.contradiction)
        return list(dict.fromkeys(name for head in heads if head for name in head.classifier.signals))

    def all_risks(self, signals: Signals) -> Risks:
        """Compute each query's risks from its signals, [queries, ...]."""
        try:
            citation = self.citations.probability(signals)
            at_odds = self.contradiction.probability(signals) if self.contradiction else np.zeros_like(citation)
            claim = either(self.claims.probability(signals), at_odds) if self.claims else None
        except (IndexError, KeyError, ValueError):
            raise CitetraceError("the detector is damaged: it does not fit its model's signals") from None
        return Risks(either(citation, at_odds), claim, at_odds)

    def risks(self, signals: Signals) -> Scores:
        """Compute each query's risk as a citation."""
        return self.all_risks(signals).citation

    def thresholds(self, max_false_alarms: float | None = None) -> Thresholds:
        """Choose the thresholds that flag at most this share of good cases."""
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
    """Give the highest risk of no support: 0.15 + 2 (1 - the share of the claim that one sentence repeats)."""
    if by is None:
        return np.ones(len(next(iter(signals.values()))))
    return np.asarray(0.15 + 2 * (1 - signals["conflict"][:, CONFLICT_SUMMARIES.index(by)]), dtype=np.float64)


def either(first: Scores, second: Scores) -> Scores:
    """Give the probability that either of two independent faults is there."""
    return first + second - first * second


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


def load_detector(name: str | Path, model: object = None) -> Detector:
    """Load a shipped detector or a file. Given a language `model`, "default" and "fast" mean those that reread."""
    shipped = {file.stem: file for file in _SHIPPED.glob("*.json")}
    shipped["fast"] = shipped[REREADING["fast"]]  # no verifier is quick enough for that name yet
    path = Path(name)
    if isinstance(name, str):
        path = shipped.get(name if model is None else REREADING.get(name, name), path)
    if not path.is_file():
        names = ", ".join(sorted(shipped))
        raise CitetraceError(f"no detector '{name}': give a file from `citetrace fit`, or one of: {names}")
    detector = as_stored(read_json(path, "a detector"), Detector, path, "a detector")
    detector._file = path
    return detector
