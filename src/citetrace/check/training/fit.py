"""From records to a detector, with figures from questions that its training never saw."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from citetrace import defaults, stats
from citetrace.check.detector import (
    DataFile,
    Detector,
    EntailmentModel,
    FittedOn,
    FittedVerifier,
    Heads,
    ModelIdentity,
    Pinned,
    Reread,
    VerifierSettings,
)
from citetrace.check.scorers.cache import cached_scorer
from citetrace.check.scorers.loading import Models, Reader
from citetrace.check.scorers.probe import save_probes
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.scorers.verifier import CachedLoader, Entailment, Loader
from citetrace.check.training import heads as training
from citetrace.check.training import ridge
from citetrace.check.training.dataset import OUTER_FOLDS, UNKNOWN, Corpus, Dataset, cases_of, group_of
from citetrace.check.training.faults import EDITS
from citetrace.check.training.labelled import Study
from citetrace.check.training.learners import require_library
from citetrace.check.training.paper import METHODS, PaperTrainer
from citetrace.check.training.verifier import VerifierFit, fit_verifier, read_examples
from citetrace.errors import CitetraceError
from citetrace.model.loading import encoder_precision
from citetrace.model.transformer import Transformer
from citetrace.stats import Bootstrap, Estimate, Flags, Values
from citetrace.text.languages import guess_language

Train = Callable[[Dataset], Heads]

# A language counts as known if this share of the answers are in it.
_LEAST_LANGUAGE_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    heads: Heads
    counts: dict[str, int]  # fields of `FittedOn`
    out_of_fold: dict[str, Estimate]
    verifier: FittedVerifier | None = None


def trainer(method: str, classifier: str) -> Train:
    if method not in METHODS:
        return ridge.train
    require_library(classifier)

    def train(data: Dataset) -> Heads:
        if missing := [score for score in METHODS[method] if score not in data.signals]:
            raise CitetraceError(f"{method} needs {missing[0].upper()}, which this model does not have")
        heads: Heads = PaperTrainer(data).train(method, classifier).trained
        return heads

    return train


def out_of_fold(data: Dataset, train: Train) -> tuple[Values, Flags]:
    """Each citation's risk, and whether it is flagged, from a whole run of `train` that never saw its question."""
    risks, flagged = np.zeros(len(data)), np.zeros(len(data), dtype=bool)
    for seen, test in data.folds(OUTER_FOLDS):
        heads = train(data.take(seen))
        risks[test] = heads.risks(data.take(test).signals)
        flagged[test] = risks[test] >= heads.thresholds().citation
    return risks, flagged


def fit_citations(data: Dataset, train: Train) -> Fit:
    """For detectors that judge citations alone."""
    counts = {"questions": len(set(data.groups)), "citations": len(data), "unsupported": int(data.unsupported.sum())}
    return Fit(train(data), counts, _measure(data, *out_of_fold(data, train)))


def prepare_fit(study: Study, reader: Reader, train: Train | None, *, planted: bool) -> Callable[[], Fit]:
    """Read everything, and give the fitting that is left. With no `train`, it is that of our own detectors."""
    if train is None and isinstance(reader.settings, Reread):
        return partial(
            fit_corpus, _corpus(study, [cached_scorer(reader, study.cache)], planted=planted), training.train
        )
    return partial(fit_citations, Dataset.of(study.examples(reader)), train or ridge.train)


def prepare_recalibration(study: Study, base: Detector, models: Models) -> Callable[[], Fit]:
    """Read everything, and give the recalibration that is left."""
    if base.replays:
        corpus = Corpus.of_citations(Dataset.of(study.scored(models)))
    else:
        corpus = _corpus(study, study.scorers(models), planted=False)
    return lambda: replace(fit_corpus(corpus, partial(training.recalibrate, base)), verifier=base.verifier)


def _corpus(study: Study, scorers: Sequence[Scorer], *, planted: bool) -> Corpus:
    questions = len({group_of(record) for record in study.records})
    cases = study.progress(cases_of(study.records, planted=planted, parser=study.parser), questions, "Reading")
    return Corpus.read(cases, scorers)[0]


def fit_corpus(corpus: Corpus, train: Callable[[Corpus], Heads]) -> Fit:
    heads = train(corpus)
    try:
        risks, flagged, _ = training.cross_validate(corpus, train)
    except CitetraceError:  # enough to fit, but not with a fold left out
        return describe_fit(corpus, heads, None)
    return describe_fit(corpus, heads, (risks, flagged))


def describe_fit(
    corpus: Corpus, heads: Heads, held_out: tuple[Values, Flags] | None, verifier: FittedVerifier | None = None
) -> Fit:
    """Count the corpus, and measure its held-out risks and flags."""
    figures = _measure_corpus(corpus, *held_out, claims=heads.claims is not None) if held_out else {}
    labelled = corpus.of_kind("labelled")
    counts = {
        "questions": len(set(corpus.groups)),
        "citations": int((labelled & (corpus.citation != UNKNOWN)).sum()),
        "unsupported": int((labelled & (corpus.citation == 1)).sum()),
        "claims": int((labelled & (corpus.claim != UNKNOWN)).sum()),
        "planted": int((~corpus.of_kind("labelled", "assumed")).sum()),
    }
    return Fit(heads, counts, figures, verifier)


def describe_file(path: Path) -> DataFile:
    content = path.read_bytes() if path.is_file() else b""
    return DataFile(name=path.name, sha256=hashlib.sha256(content).hexdigest())


def as_detector(
    fit: Fit, study: Study, reader: Reader | None, *, name: str, credit: str | None, base: Detector | None = None
) -> Detector:
    """`base` is the detector that was recalibrated, whose data still shaped the weights."""
    earlier = base.fitted_on if base else None
    return Detector(
        name=name,
        format_version=2 if fit.verifier else 1,
        verifier=fit.verifier,
        model=_identity(reader.model) if reader else None,
        reading=reader.settings if reader else None,
        fitted_on=FittedOn.model_validate(
            {
                "files": [*(earlier.files if earlier else ()), *map(describe_file, study.paths)],
                "credit": "; ".join(filter(None, [earlier.credit if earlier else None, credit])) or None,
                "languages": earlier.languages if earlier else _languages([record.answer for record in study.records]),
                "out_of_fold": fit.out_of_fold,
            }
            | fit.counts
        ),
        **vars(fit.heads),
    )


def _identity(model: Transformer) -> ModelIdentity:
    return ModelIdentity(
        name=model.location, revision=model.revision, precision=model.precision, fingerprint=model.fingerprint
    )


def _languages(answers: Sequence[str]) -> list[str]:
    counts = Counter(language for answer in answers if (language := guess_language(answer)))
    return sorted(language for language, count in counts.items() if count >= _LEAST_LANGUAGE_SHARE * counts.total())


def _measure_corpus(corpus: Corpus, risks: Values, flagged: Flags, *, claims: bool) -> dict[str, Estimate]:
    """Figures that rest on planted faults say so in their names."""
    labels = training.citation_labels(corpus)
    judged, real = training.judged_rows(corpus, labels, corpus.citation)
    figures = _measure(corpus.take(judged).dataset(labels[judged]), risks[0, judged], flagged[0, judged])
    if not real:
        figures = {
            f"planted_{name}": figures[name]
            for name in ("auc", "auc_word_overlap", "recall", "false_alarms")
            if name in figures
        }
    judged, real = training.judged_rows(corpus, corpus.claim, corpus.claim)
    if claims and real:
        by_claim = _measure(corpus.take(judged).dataset(corpus.claim[judged]), risks[1, judged], flagged[1, judged])
        figures |= {f"claim_{name}": value for name, value in by_claim.items() if "generators" not in name}
    edited = corpus.of_kind(*EDITS)
    if edited.any():
        found = Bootstrap.estimate(stats.rate(Bootstrap(corpus.groups[edited]).weights, flagged[0, edited]))
        figures |= {"planted_edit_recall": found} if found else {}
    return figures


def _measure(data: Dataset, risks: Values, flagged: Flags) -> dict[str, Estimate]:
    weights, bad, missing_words = Bootstrap(data.groups).weights, data.unsupported, -data.signals["overlap"][:, 0]
    values = {
        "auc": stats.auc(weights, bad, risks),
        "auc_word_overlap": stats.auc(weights, bad, missing_words),
        "precision": stats.rate(weights, bad, among=flagged),
        "recall": stats.rate(weights, flagged, among=bad),
        "false_alarms": stats.rate(weights, flagged, among=~bad),
        "calibration_error": stats.calibration_error(weights, bad, risks),
    }
    if len(set(data.generators)) > 1:
        values["auc_within_generators"] = stats.auc(weights, bad, risks, data.generators)
        values["auc_word_overlap_within_generators"] = stats.auc(weights, bad, missing_words, data.generators)
    return {name: estimate for name, samples in values.items() if (estimate := Bootstrap.estimate(samples))}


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
    by_question = study.progress(cases_of(study.records, planted=False, parser=study.parser), questions, "Reading")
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
