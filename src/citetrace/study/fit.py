"""From records to a detector, with figures from questions that its training never saw."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from citetrace.check.detector import DataFile, Detector, FittedOn, FittedVerifier, Heads, ModelIdentity
from citetrace.check.matching import Models
from citetrace.check.reader import Reader
from citetrace.check.scorers.scorer import Scorer
from citetrace.check.settings import Reread
from citetrace.errors import CitetraceError
from citetrace.model.transformer import Transformer
from citetrace.results import Estimate
from citetrace.study import metrics, ridge, training
from citetrace.study.cache import cached_scorer
from citetrace.study.corpus import UNKNOWN, Corpus, cases_of
from citetrace.study.dataset import OUTER_FOLDS, Dataset, group_of
from citetrace.study.faults import EDITS
from citetrace.study.labelled import Study
from citetrace.study.metrics import Bootstrap, Flags, Values
from citetrace.study.paper.learners import require_library
from citetrace.study.paper.trainer import METHODS, PaperTrainer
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
    cases = study.progress(cases_of(study.records, planted=planted, intake=study.intake), questions, "Reading")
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
        found = Bootstrap.estimate(metrics.rate(Bootstrap(corpus.groups[edited]).weights, flagged[0, edited]))
        figures |= {"planted_edit_recall": found} if found else {}
    return figures


def _measure(data: Dataset, risks: Values, flagged: Flags) -> dict[str, Estimate]:
    weights, bad, missing_words = Bootstrap(data.groups).weights, data.unsupported, -data.signals["overlap"][:, 0]
    values = {
        "auc": metrics.auc(weights, bad, risks),
        "auc_word_overlap": metrics.auc(weights, bad, missing_words),
        "precision": metrics.rate(weights, bad, among=flagged),
        "recall": metrics.rate(weights, flagged, among=bad),
        "false_alarms": metrics.rate(weights, flagged, among=~bad),
        "calibration_error": metrics.calibration_error(weights, bad, risks),
    }
    if len(set(data.generators)) > 1:
        values["auc_within_generators"] = metrics.auc(weights, bad, risks, data.generators)
        values["auc_word_overlap_within_generators"] = metrics.auc(weights, bad, missing_words, data.generators)
    return {name: estimate for name, samples in values.items() if (estimate := Bootstrap.estimate(samples))}
