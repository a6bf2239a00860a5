"""Fit a detector to labelled records, with figures from questions that its training never saw."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from citetrace import defaults, stats
from citetrace.check.detector import DataFile, Detector, FittedOn, FittedVerifier, ModelIdentity
from citetrace.check.heads import Heads
from citetrace.check.scorers.loading import LanguageModelScorer, load_models
from citetrace.check.scorers.probe import save_probes
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.settings import EntailmentModel, Pinned, Reread, VerifierSettings
from citetrace.check.scorers.verifier import Entailment
from citetrace.check.training import heads as training
from citetrace.check.training import ridge
from citetrace.check.training.adaptation import adapt
from citetrace.check.training.dataset import UNKNOWN, Dataset, score_cases
from citetrace.check.training.faults import EDITS
from citetrace.check.training.labelled import Study
from citetrace.check.training.outcome import Adaptation
from citetrace.check.training.paper import METHODS, PaperTrainer
from citetrace.check.training.verifier import VerifierFit, fit_verifier, read_examples
from citetrace.errors import CitetraceError
from citetrace.stats import Bootstrap, Estimate, Flags, Values
from citetrace.text.languages import guess_language

_Named = tuple[str, str | None]  # a model's name and revision
# A language counts as known if this share of the answers are in it.
_LEAST_LANGUAGE_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    """Trained heads, the data and held-out risks and flags that describe them, and the models that they belong to."""

    heads: Heads
    data: Dataset
    held_out: tuple[Values, Flags] | None  # None if there is enough data to fit, but not with a fold left out
    scorer: LanguageModelScorer | None = None
    verifier: FittedVerifier | None = None
    probes: bytes | None = None


def fit_internal(study: Study, scorer: LanguageModelScorer, method: str, classifier: str, *, planted: bool) -> Fit:
    """Fit to a language model's signals, by one of the paper's methods or by citetrace's own."""

    def by_paper(data: Dataset) -> Heads:
        if missing := [score for score in METHODS[method] if score not in data.signals]:
            raise CitetraceError(f"{method} needs {missing[0].upper()}, which this model does not have")
        heads: Heads = PaperTrainer(data).train(method, classifier).trained
        return heads

    if method not in METHODS and isinstance(scorer.settings, Reread):
        return _fit(study, Dataset.of(score_cases(study.cases(planted=planted), [scorer])), training.train, scorer)
    data = Dataset.of(study.citations([scorer]).values())
    return _fit(study, data, by_paper if method in METHODS else ridge.train, scorer)


def recalibrate(study: Study, base: Detector) -> Fit:
    """Keep a detector's weights, and fit its risks and thresholds to new labels."""
    models = load_models(base, study.runtime)
    scored = study.citations(models.scorers).values() if base.replays else score_cases(study.cases(), models.scorers)
    fit = _fit(study, Dataset.of(scored), partial(training.recalibrate, base), models.internal)
    return replace(fit, verifier=base.verifier, probes=base.read_probes())


def fit_from(study: Study, base: Detector, credit: str | None) -> tuple[Detector, Adaptation]:
    """Change a detector as far as held-out labels show that it helps. If nothing does, it is given back as it is."""
    scorers = load_models(base, study.runtime).scorers
    cases = ([one for one in own if base.claims or one.citation != UNKNOWN] for own in study.cases())
    data = Dataset.of(score_cases(cases, scorers))
    heads, citations, claims = adapt(base, data)
    if not (citations.trials or (claims and claims.trials)):
        raise CitetraceError(
            f"too few labels could be read, {len(data)} in all; if the answers were checked with --marker, give it here"
        )
    adaptation = Adaptation(started_from=base.shown_name, citations=citations, claims=claims)
    if not adaptation.changed:
        return base, adaptation
    figures = {
        prefix + name: estimate
        for prefix, lesson in (("", citations), ("claim_", claims))
        if lesson and lesson.trials
        for name, estimate in lesson.trials[lesson.chosen]
        if estimate
    }
    fitted_on = _fitted_on(data, study, credit, base.fitted_on, figures)
    return base.model_copy(update={**vars(heads), "fitted_on": fitted_on}), adaptation


def fit_entailment(study: Study, model: str, retriever: str | None, scorer: LanguageModelScorer | None) -> Fit:
    """Fit probes to an entailment model. A `scorer`'s signals are added where held-out folds show that they help."""
    chosen = defaults.VERIFIER if model == "default" else (model, None)
    entailment = pin([chosen], (retriever, None) if retriever else defaults.RETRIEVER, study.runtime)
    others = [scorer] if scorer else []
    examples = [one for cases in study.cases() for one in read_examples(cases, "", entailment, others)]
    return replace(with_probes(fit_verifier(examples), entailment.settings, study.runtime), scorer=scorer)


def pin(models: Sequence[_Named], retriever: _Named | None, runtime: Runtime, **settings: int) -> Entailment:
    """Load models by name and revision, and record them as they are now. All but the first are for non-Latin text."""

    def located(name: str, revision: str | None) -> Pinned:
        return Pinned(name=str(Path(name).resolve()) if Path(name).is_dir() else name, revision=revision)

    pinned = [
        EntailmentModel(
            name=one.name, revision=one.revision, fingerprint=one.fingerprint, scripts="other" if at else "all"
        )
        for at, one in enumerate(runtime.cross_encoder(located(*model)) for model in models)
    ]
    finder = runtime.sentence_encoder(located(*retriever)) if retriever else None
    found_by = located(finder.name, finder.revision) if finder else None
    return Entailment(VerifierSettings(models=pinned, retriever=found_by, **settings), runtime)


def with_probes(fitted: VerifierFit, settings: VerifierSettings, runtime: Runtime) -> Fit:
    """Serialise a verifier's probes. `write_detector` names their file."""
    probes, thresholds = save_probes(fitted.probes), fitted.heads.thresholds()
    file = DataFile(name="", sha256=hashlib.sha256(probes).hexdigest())
    flagged = fitted.risks >= [[thresholds.citation], [thresholds.claim or 1]]
    verifier = FittedVerifier(**vars(settings), precision=runtime.encoder_precision, probes=file)
    return Fit(fitted.heads, fitted.held_out, (fitted.risks, flagged), None, verifier, probes)


def as_detector(fit: Fit, study: Study, *, name: str, credit: str | None, base: Detector | None = None) -> Detector:
    """Add a fit's provenance. `base` is the detector that was recalibrated, whose data still shaped the weights."""
    figures = _figures(fit.data, *fit.held_out, claims=fit.heads.claims is not None) if fit.held_out else {}
    fitted_on, identity = _fitted_on(fit.data, study, credit, base.fitted_on if base else None, figures), None
    if model := fit.scorer and fit.scorer.model:
        identity = ModelIdentity(
            name=model.location, revision=model.revision, precision=model.precision, fingerprint=model.fingerprint
        )
    return Detector(
        name=name,
        format_version=2 if fit.verifier else 1,
        verifier=fit.verifier,
        model=identity,
        reading=fit.scorer.settings if fit.scorer else None,
        fitted_on=fitted_on,
        **vars(fit.heads),
    )


def _fitted_on(
    data: Dataset, study: Study, credit: str | None, earlier: FittedOn | None, figures: dict[str, Estimate]
) -> FittedOn:
    labelled = data.of_kind("labelled")
    return FittedOn(
        files=[*(earlier.files if earlier else ()), *map(describe_file, study.paths)],
        credit="; ".join(filter(None, [earlier.credit if earlier else None, credit])) or None,
        languages=earlier.languages if earlier else _languages([record.answer for record in study.records]),
        questions=len(set(data.groups)),
        citations=int((labelled & (data.citation != UNKNOWN)).sum()),
        unsupported=int((labelled & data.unsupported).sum()),
        claims=int((labelled & (data.claim != UNKNOWN)).sum()),
        planted=int((~data.of_kind("labelled", "assumed")).sum()),
        out_of_fold=figures,
    )


def describe_file(path: Path) -> DataFile:
    """Name and hash a file of training data."""
    return DataFile(name=path.name, sha256=hashlib.sha256(path.read_bytes() if path.is_file() else b"").hexdigest())


def _fit(study: Study, data: Dataset, train: Callable[[Dataset], Heads], scorer: LanguageModelScorer | None) -> Fit:
    heads = train(data)
    try:
        return Fit(heads, data, training.cross_validate(data, train, study.progress), scorer)
    except CitetraceError:
        return Fit(heads, data, None, scorer)


def _languages(answers: Sequence[str]) -> list[str]:
    counts = Counter(language for answer in answers if (language := guess_language(answer)))
    return sorted(language for language, count in counts.items() if count >= _LEAST_LANGUAGE_SHARE * counts.total())


def _figures(data: Dataset, risks: Values, flagged: Flags, *, claims: bool) -> dict[str, Estimate]:
    """Measure held-out risks and flags. Figures that rest on planted faults say so in their names."""
    labels = training.citation_labels(data)
    judged, real = training.judged_rows(data, labels, data.citation)
    figures = _measure(data.take(judged).labelled_by(labels[judged]), risks[0, judged], flagged[0, judged])
    if not real:
        figures = {
            f"planted_{name}": figures[name]
            for name in ("auc", "auc_word_overlap", "recall", "false_alarms")
            if name in figures
        }
    judged, real = training.judged_rows(data, data.claim, data.claim)
    if claims and real:
        by_claim = _measure(data.take(judged).labelled_by(data.claim[judged]), risks[1, judged], flagged[1, judged])
        figures |= {f"claim_{name}": value for name, value in by_claim.items() if "generators" not in name}
    edited = data.of_kind(*EDITS)
    if edited.any():
        found = Bootstrap.estimate(stats.rate(Bootstrap(data.groups[edited]).weights, flagged[0, edited]))
        figures |= {"planted_edit_recall": found} if found else {}
    return figures


def _measure(data: Dataset, risks: Values, flagged: Flags) -> dict[str, Estimate]:
    weights = Bootstrap(data.groups).weights * data.weights
    bad, missing_words = data.unsupported, -data.signals["overlap"][:, 0]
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
