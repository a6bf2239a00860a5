"""Fit a detector: read the labelled records, score them, train, and report on held-out questions."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citetrace import defaults
from citetrace.check.answers import RecordParser
from citetrace.check.detector import Detector, load_detector
from citetrace.check.training.fitted import FittedDetector, with_report
from citetrace.check.training.records import GivenRecords, learned_from, read_given, reading_options, require_known
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn

if TYPE_CHECKING:
    from citetrace.check.training.fit import Fit
    from citetrace.check.training.labelled import Study

_OWN_METHODS = ("citetrace", "fast")
_METHODS = (*_OWN_METHODS, "factum", "cas_pfs", "ecs_pks", "source_aware")
_CLASSIFIERS = ("logistic", "lightgbm", "ebm")


def fit(
    records: Any,
    *,
    start: str | Path | None = None,
    recalibrate: str | Path | None = None,
    planted: bool = False,
    verifier: str | None = None,
    retriever: str | None = None,
    model: str | None = None,
    method: str | None = None,
    classifier: str | None = None,
    reading: str | None = None,
    marker: str | None = None,
    sources: str | Path | None = None,
    fields: Mapping[str, str] | None = None,
    first_id: int = 1,
    limits: Mapping[str, int] | None = None,
    device: str = "auto",
    precision: str | None = None,
    attention_mb: float = defaults.ATTENTION_MB,
    cache: str | Path | None = None,
    credit: str | None = None,
    progress: Progress | None = None,
    warn: Warn | None = None,
) -> FittedDetector:
    """Fit a detector, as `citetrace fit` does. The result has a `report`, and `save(path)` writes the detector.

    Args:
        records: Labelled records or a review: a path, a DataFrame, or an iterable of paths or records.
        start: The command's `--from`: a detector to start from, so that tens of labels are enough.
        recalibrate: A detector whose weights are kept, while its risks and thresholds are fitted again.
        fields: The column for each role, as in `{"answer": "reply"}`.
        limits: Other limits on one record, as for `Checker`.
        progress: Wraps each long loop, given its items, their number and a description.
        warn: Takes each warning; by default it goes to Python's `warnings`.

    The others are the [command's options](fitting.md).
    """
    warn = warn or warnings.warn
    _require_compatible(start, recalibrate, verifier, planted=planted, how=method or classifier or reading)
    recipe = _Recipe.of(verifier, retriever, model, method, classifier, reading, planted=planted)
    parser, old = RecordParser.of(marker, 1, limits), start or recalibrate
    base = load_detector(old, model) if old else None
    given = read_given(records, reading_options(sources, fields, first_id, limits, warn))
    if base and start:
        given = _to_adapt(given, base)
    else:
        given = given.with_enough_questions() if planted else given.with_both_classes()

    from citetrace.check.scorers.runtime import Runtime
    from citetrace.check.training import fit as fitting
    from citetrace.check.training.labelled import Study

    runtime = Runtime(model, None, device, precision, attention_mb, Path(cache or defaults.cache_folder()))
    study = Study(given.paths, given.records, runtime, progress or Study.progress, parser)
    if base and start:
        detector, adaptation = fitting.fit_from(study, base, credit)
        read = adaptation.citations.good + adaptation.citations.faulty
        fitted = with_report(detector, base.read_probes(), adaptation)
    else:
        trained = fitting.recalibrate(study, base) if base else recipe.train(study)
        detector = fitting.as_detector(trained, study, name="", credit=credit, base=base)
        fitted, read = with_report(detector, trained.probes), detector.fitted_on.citations
    if study.labels > read:
        warn(f"labels left out because their citations could not be read: {study.labels - read}")
    if not start and _is_like_chance(detector):
        warn("this detector cannot be told from chance; give it more data before relying on it")
    return fitted


@dataclass(frozen=True)
class _Recipe:
    """The choices for a new detector, with their defaults filled in."""

    verifier: str | None
    retriever: str | None
    method: str
    classifier: str
    reading: str | None
    planted: bool

    @classmethod
    def of(
        cls,
        verifier: str | None,
        retriever: str | None,
        model: str | None,
        method: str | None,
        classifier: str | None,
        reading: str | None,
        *,
        planted: bool,
    ) -> "_Recipe":
        if verifier and (planted or method or classifier):
            raise CitetraceError("--verifier goes without --recalibrate, --planted, --method and --classifier")
        if (retriever and not verifier) or (verifier and model and not reading):
            raise CitetraceError("--retriever needs --verifier, and a --model beside a verifier needs --reading")
        method = method or ("factum" if classifier else "citetrace")
        is_own = method in _OWN_METHODS
        reading = reading or (None if verifier else "reread" if is_own else "replay")
        require_known([method], _METHODS, "method")
        require_known([classifier or "logistic"], _CLASSIFIERS, "classifier")
        require_known([reading or "reread"], ("reread", "replay"), "reading")
        if is_own and classifier:
            raise CitetraceError(f"the {method} method has its own classifier; leave out --classifier")
        if (method, reading) in (("ecs_pks", "reread"), ("fast", "replay")):
            raise CitetraceError(f"{method} needs --reading {'replay' if reading == 'reread' else 'reread'}")
        if planted and not (is_own and reading == "reread"):
            raise CitetraceError("--planted goes with the citetrace and fast methods, and with reread")
        return cls(verifier, retriever, method, classifier or "logistic", reading, planted)

    def train(self, study: "Study") -> "Fit":
        from citetrace.check.scorers.settings import PRESETS, WAYS
        from citetrace.check.training.fit import fit_entailment, fit_internal
        from citetrace.check.training.learners import require_library

        require_library(self.classifier)
        is_preset = self.method in _OWN_METHODS and self.reading == "reread"
        settings = PRESETS[self.method] if is_preset else WAYS[self.reading or "reread"]
        if self.verifier:
            return fit_entailment(
                study, self.verifier, self.retriever, study.scorer(settings) if self.reading else None
            )
        return fit_internal(study, study.scorer(settings), self.method, self.classifier, planted=self.planted)


def _require_compatible(start: object, recalibrate: object, verifier: object, *, planted: bool, how: object) -> None:
    if start and (recalibrate or verifier or planted or how):
        raise CitetraceError(
            "--from goes without --recalibrate, --verifier, --planted, --method, --classifier and --reading"
        )
    if recalibrate and (planted or how):
        raise CitetraceError("--recalibrate goes without --planted, --method, --classifier and --reading")
    if verifier and recalibrate:
        raise CitetraceError("--verifier goes without --recalibrate, --planted, --method and --classifier")


def _to_adapt(given: GivenRecords, base: Detector) -> GivenRecords:
    """Refuse labels that the detector has seen, on which it would look better than it is."""
    if seen := learned_from(given.paths, {file.sha256 for file in base.fitted_on.files}):
        raise CitetraceError(
            f"{seen}: '{base.shown_name}' has learned from this file already; "
            "give --from the detector that it started from, with all the labels"
        )
    return given.with_enough_good()


def _is_like_chance(detector: Detector) -> bool:
    figures = detector.fitted_on.out_of_fold
    auc = figures.get("auc") or figures.get("planted_auc")
    return detector.citations.calibration.slope <= 0 or auc is None or auc.low <= 0.5
