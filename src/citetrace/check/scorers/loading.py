"""Load the scorers that a detector combines, and refuse a model that it was not fitted to."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from citetrace.check.detector import Detector
from citetrace.check.retrieval import Retriever
from citetrace.check.scorers.probe import load_probes
from citetrace.check.scorers.readings import ReadingFiles
from citetrace.check.scorers.replay import Extras, ReplayScorer
from citetrace.check.scorers.reread import RereadScorer
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.scorers.settings import Replay, Reread
from citetrace.check.scorers.verifier import Entailment, Verifier
from citetrace.errors import CitetraceError
from citetrace.model.devices import is_cpu
from citetrace.model.interruption import Turns
from citetrace.model.transformer import Transformer
from citetrace.text.conversation import fact_score, only_converses

LanguageModelScorer = RereadScorer | ReplayScorer


@dataclass(frozen=True)
class Models:
    """A detector's scorers, what to warn of in every result, and the turns that threads take with them."""

    scorers: Sequence[Scorer]
    warnings: Sequence[str] = ()
    turns: Turns = field(default_factory=Turns)

    @property
    def internal(self) -> LanguageModelScorer | None:
        """The scorer that has a language model."""
        return next((scorer for scorer in self.scorers if isinstance(scorer, LanguageModelScorer)), None)

    @property
    def retriever(self) -> Retriever:
        """What ranks passages: a verifier's retriever, or else one that goes by words."""
        return next((scorer.retriever for scorer in self.scorers if isinstance(scorer, Verifier)), Retriever(None))

    def converses(self, sentence: str) -> bool:
        """Say whether a sentence only converses: by a verifier's models if they can tell, or else by its n-grams."""
        score = next((scorer.fact_score for scorer in self.scorers if isinstance(scorer, Verifier)), fact_score)
        return only_converses(sentence, score)


def load_models(detector: Detector, runtime: Runtime) -> Models:
    """Load each scorer that the detector asks for."""
    if runtime.model is not None and detector.model is None:
        raise CitetraceError(f"detector '{detector.shown_name}' reads with no language model, so leave out --model")
    models = Models([scorer for load in SCORERS if (scorer := load(detector, runtime))])
    # A verifier's risks hold in any precision. A language model's signals do not.
    if models.internal and detector.model:
        used, fitted_in = models.internal.model.precision, detector.model.precision
        if used not in (fitted_in, "float32"):
            warning = f"the model runs in {used} but the detector was fitted in {fitted_in}, so risks may be off"
            return Models(models.scorers, [warning])
    return models


def internal_scorer(
    model: Transformer, settings: Reread | Replay, cache: Path | None = None, extras: Extras | None = None
) -> LanguageModelScorer:
    """Make the scorer of a way of reading."""
    store = ReadingFiles(cache, model) if cache else None
    if isinstance(settings, Reread):
        return RereadScorer(model, settings, store)
    return ReplayScorer(model, settings, extras or Extras(), store)


def _verifier(detector: Detector, runtime: Runtime) -> Scorer | None:
    if not detector.verifier:
        return None
    probes = load_probes(detector.read_probes() or b"")
    return Verifier(Entailment(detector.verifier, runtime), probes)


def _internal(detector: Detector, runtime: Runtime) -> Scorer | None:
    if not (fitted := detector.model) or not detector.reading:
        return None
    # Most CPUs are slow in half precision.
    precision = "float32" if is_cpu(runtime.device) else fitted.precision
    model = runtime.language_model(fitted.name, fitted.revision, precision)
    if model.fingerprint != fitted.fingerprint:
        fitted_to = f"{fitted.name}, not to {model.name}"
        if model.name == fitted.name:
            fitted_to = f"a {model.name} with other weights or another chat template"
        reading = " --reading replay" if detector.replays else ""
        raise CitetraceError(
            f"detector '{detector.shown_name}' was fitted to {fitted_to}. Fit one for this model with: "
            f"citetrace fit LABELLED.jsonl --model {shlex.quote(model.name)}{reading} -o detector.json"
            + ("" if reading else " (without labels, add --planted)")
        )
    return internal_scorer(model, detector.reading, runtime.cache, Extras.needed_for(detector.signals))


# Each gives None if the detector does not ask for it. The first one supplies the evidence and the words in doubt.
SCORERS: list[Callable[[Detector, Runtime], Scorer | None]] = [_verifier, _internal]
