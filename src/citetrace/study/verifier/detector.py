"""Fit a detector with a verifier to labelled files, and write it with its probes."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from citetrace import defaults
from citetrace.check.detector import DataFile, Detector, FittedVerifier
from citetrace.check.reader import Reader
from citetrace.check.scorers.probe import save_probes
from citetrace.check.scorers.verifier import Entailment, Loader
from citetrace.check.settings import EntailmentModel, Pinned, VerifierSettings
from citetrace.model.loading import encoder_precision
from citetrace.study.cache import cached_scorer
from citetrace.study.corpus import cases_of
from citetrace.study.dataset import group_of
from citetrace.study.encodings import CachedLoader
from citetrace.study.fit import Fit, describe_fit
from citetrace.study.labelled import Study
from citetrace.study.verifier.fit import VerifierFit, fit_verifier, read_examples


def pin(models: Sequence[Pinned], retriever: Pinned, loader: Loader) -> VerifierSettings:
    """Record the models as they are now. All but the first are for other scripts than Latin."""
    pinned = [
        EntailmentModel(
            name=_location(model.name),
            revision=encoder.revision,
            fingerprint=encoder.fingerprint,
            scripts="other" if place else "all",
        )
        for place, (model, encoder) in enumerate(zip(models, map(loader.cross_encoder, models), strict=True))
    ]
    revision = loader.sentence_encoder(retriever).revision
    return VerifierSettings(models=pinned, retriever=Pinned(name=_location(retriever.name), revision=revision))


def fit_to_study(
    study: Study, model: str, retriever: str | None, reader: Reader | None, *, device: str, precision: str | None
) -> tuple[Fit, bytes]:
    """Fit to an entailment model. A `reader`'s signals are added where held-out folds show that they help."""
    loader = CachedLoader(device, encoder_precision(precision, device), study.cache)
    chosen = defaults.VERIFIER if model == "default" else (model, None)
    encoder = (retriever, None) if retriever else defaults.RETRIEVER
    settings = pin([Pinned(name=chosen[0], revision=chosen[1])], Pinned(name=encoder[0], revision=encoder[1]), loader)
    entailment, others = Entailment(settings, loader), [cached_scorer(reader, study.cache)] if reader else []
    questions = len(set(map(group_of, study.records)))
    by_question = study.progress(cases_of(study.records, planted=False, intake=study.intake), questions, "Reading")
    examples = [one for cases in by_question for one in read_examples(cases, "", entailment, others)]
    return with_probes(fit_verifier(examples), settings, loader.precision)


def with_probes(fitted: VerifierFit, settings: VerifierSettings, precision: str) -> tuple[Fit, bytes]:
    """Give the fit and the content of its probes' file, which `write_detector` names."""
    probes = save_probes(fitted.probes)
    file = DataFile(name="", sha256=hashlib.sha256(probes).hexdigest())
    thresholds = fitted.heads.thresholds()
    flagged = fitted.risks >= [[thresholds.citation], [thresholds.claim or 1]]
    verifier = FittedVerifier(**vars(settings), precision=precision, probes=file)
    return describe_fit(fitted.held_out, fitted.heads, (fitted.risks, flagged), verifier), probes


def probes_of(detector: Path) -> Path:
    """Name the file that holds a detector's probes."""
    return detector.with_name(f"{detector.name.removesuffix('.json')}.safetensors")


def write_detector(detector: Detector, probes: bytes | None, output: Path) -> None:
    """Write the detector's file, and its probes beside it."""
    if detector.verifier and probes:
        probes_of(output).write_bytes(probes)
        file = detector.verifier.probes.model_copy(update={"name": probes_of(output).name})
        detector = detector.model_copy(update={"verifier": detector.verifier.model_copy(update={"probes": file})})
    output.write_text(detector.to_json(), encoding="utf-8")


def _location(name: str) -> str:
    return str(Path(name).resolve()) if Path(name).is_dir() else name
