"""A detector's own models: loading them, and refusing any other."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from citetrace.check.detector import Detector, ModelIdentity, read_probes
from citetrace.check.reader import Reader
from citetrace.check.scorers.internal import scorer_of
from citetrace.check.scorers.probe import load_probes
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.scorers.verifier import Entailment, Loader, Verifier
from citetrace.check.settings import Extras
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer, encoder_precision, is_cpu, load
from citetrace.model.transformer import Transformer


@dataclass(frozen=True)
class Models:
    """A detector's verifier and its language model, as far as it has them."""

    verifier: Verifier | None
    reader: Reader | None
    warnings: Sequence[str] = ()

    def scorers(self, of_reader: Callable[[Reader], Scorer] = scorer_of) -> list[Scorer]:
        """The verifier comes first, so it supplies the evidence and the words in doubt."""
        return [*filter(None, [self.verifier]), *map(of_reader, filter(None, [self.reader]))]


def load_models(
    name: str | Path,
    detector: Detector,
    model: ModelSource | Transformer | None = None,
    *,
    tokenizer: StockTokenizer | None = None,
    device: str = "auto",
    precision: str | None = None,
    attention_mb: float = ATTENTION_MB,
    loader: Callable[[str, str], Loader] = Loader,
) -> Models:
    """Load the models of the detector that was read from `name`. `model` stands in for its language model."""
    verifier = reader = None
    precisions = []
    if model is not None and detector.model is None:
        raise CitetraceError(f"detector '{detector.shown_name}' reads with no language model, so leave out --model")
    if fitted := detector.verifier:
        probes = load_probes(read_probes(name, fitted))
        verifier = Verifier(Entailment(fitted, loader(device, encoder_precision(precision, device))), probes)
        precisions.append((precision or fitted.precision, fitted.precision))
    if detector.model and detector.reading:
        if not isinstance(model, Transformer):
            model = _language_model(detector.model, model, tokenizer, device, precision, attention_mb)
        _require_own_model(detector, detector.model, model)
        reader = Reader(model, detector.reading, Extras.needed_for(detector.signals))
        precisions.append((model.precision, detector.model.precision))
    warnings = [
        f"the model runs in {used} but the detector was fitted in {fitted_in}, so risks may be off"
        for used, fitted_in in precisions
        if used not in (fitted_in, "float32")
    ]
    return Models(verifier, reader, warnings)


def _language_model(
    fitted: ModelIdentity,
    model: ModelSource | None,
    tokenizer: StockTokenizer | None,
    device: str,
    precision: str | None,
    attention_mb: float,
) -> Transformer:
    """Load it at the revision that it was fitted with, unless `model` points elsewhere.

    Most CPUs are slow in half precision, so there the default is float32, whatever it was fitted in.
    """
    return load(
        fitted.name if model is None else model,
        tokenizer=tokenizer,
        revision=fitted.revision if model is None or model == fitted.name else None,
        device=device,
        precision=precision or ("float32" if is_cpu(device) else fitted.precision),
        attention_mb=attention_mb,
    )


def _require_own_model(detector: Detector, fitted: ModelIdentity, model: Transformer) -> None:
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
