"""A detector's own model: loading it, and refusing any other."""

import shlex

from citetrace.check.detector import Detector
from citetrace.check.reader import Reader
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer, is_cpu, load
from citetrace.model.transformer import Transformer


def load_model_of(
    detector: Detector,
    model: ModelSource | None = None,
    *,
    tokenizer: StockTokenizer | None = None,
    device: str = "auto",
    precision: str | None = None,
    attention_mb: float = ATTENTION_MB,
) -> Transformer:
    """At the revision that it was fitted with, unless `model` points elsewhere.

    Most CPUs are slow in half precision, so there the default is float32, whatever it was fitted in.
    """
    fitted = detector.model
    return load(
        fitted.name if model is None else model,
        tokenizer=tokenizer,
        revision=fitted.revision if model is None or model == fitted.name else None,
        device=device,
        precision=precision or ("float32" if is_cpu(device) else fitted.precision),
        attention_mb=attention_mb,
    )


def reader_of(
    detector: Detector, model: str | None, *, device: str, precision: str | None, attention_mb: float
) -> Reader:
    transformer = load_model_of(detector, model, device=device, precision=precision, attention_mb=attention_mb)
    require_own_model(detector, transformer)
    return Reader(transformer, detector.reading)


def require_own_model(detector: Detector, model: Transformer) -> None:
    if model.fingerprint != detector.model.fingerprint:
        fitted_to = f"{detector.model.name}, not to {model.name}"
        if model.name == detector.model.name:
            fitted_to = f"a {model.name} with other weights or another chat template"
        reading = " --reading replay" if detector.reading.way == "replay" else ""
        raise CitetraceError(
            f"detector '{detector.name}' was fitted to {fitted_to}. Fit one for this model with: "
            f"citetrace fit LABELLED.jsonl --model {shlex.quote(model.name)}{reading} -o detector.json"
            + ("" if reading else " (without labels, add --planted)")
        )
