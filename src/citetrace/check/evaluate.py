"""Evaluate ways of detecting false citations, or saved detectors, on labelled records."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from citetrace import defaults
from citetrace.check.answers import RecordParser
from citetrace.check.detector import load_detector
from citetrace.check.evaluation.evaluation import Evaluation
from citetrace.check.evaluation.report import CLASSIFIER_NAMES, METHOD_NAMES
from citetrace.check.training.records import read_given, reading_options, require_known
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.decoding import Warn

CLASSIFIERS = [name for name in CLASSIFIER_NAMES if name != "saved"]


def evaluate(
    records: Any,
    *,
    detectors: Sequence[str | Path] = (),
    model: str | None = None,
    reading: str = "replay",
    classifiers: Sequence[str] = (),
    skip: Sequence[str] = (),
    nli_model: str = defaults.NLI_BASELINE,
    marker: str | None = None,
    sources: str | Path | None = None,
    fields: Mapping[str, str] | None = None,
    first_id: int = 1,
    limits: Mapping[str, int] | None = None,
    device: str = "auto",
    precision: str | None = None,
    attention_mb: float = defaults.ATTENTION_MB,
    cache: str | Path | None = None,
    progress: Progress | None = None,
    warn: Warn | None = None,
) -> Evaluation:
    """Compare ways of detecting false citations by cross-validation, as `citetrace evaluate` does.

    Args:
        records: Labelled records or a review: a path, a DataFrame, or an iterable of paths or records.
        detectors: Fit nothing, and score these saved detectors.
        classifiers: Only these of "logistic", "lightgbm", "ebm" and "ridge"; by default all that are installed.
        skip: Methods to leave out.

    The others are as for `fit`, or the [command's options](evaluating.md).
    """
    warn = warn or warnings.warn
    detectors, classifiers, skip = _listed(detectors), _listed(classifiers), _listed(skip)
    require_known(classifiers, CLASSIFIERS, "classifier")
    require_known(skip, list(METHOD_NAMES), "method")
    require_known([reading], ("reread", "replay"), "reading")
    if detectors and (classifiers or skip or reading != "replay" or nli_model != defaults.NLI_BASELINE):
        raise CitetraceError("--detector goes without --classifier, --skip, --reading and --nli-model")
    parser, saved = RecordParser.of(marker, 1, limits), [load_detector(name, model) for name in detectors]
    given = read_given(records, reading_options(sources, fields, first_id, limits, warn)).with_both_classes()

    from citetrace.check.evaluation.evaluate import evaluate_methods, evaluate_saved
    from citetrace.check.scorers.runtime import Runtime
    from citetrace.check.scorers.settings import WAYS
    from citetrace.check.training.labelled import Study

    runtime = Runtime(model, None, device, precision, attention_mb, Path(cache or defaults.cache_folder()))
    study = Study(given.paths, given.records, runtime, progress or Study.progress, parser)
    if saved:
        return evaluate_saved(study, saved)
    chosen = list(_installed(classifiers, warn))
    return evaluate_methods(study, study.scorer(WAYS[reading]), classifiers=chosen, skip=skip, nli_model=nli_model)


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str | Path) else list(names)


def _installed(asked: Sequence[str], warn: Warn) -> Iterator[str]:
    """Yield the classifiers to use. A missing library is an error only if its classifier was asked for."""
    from citetrace.check.training.learners import require_library

    for name in (name for name in CLASSIFIERS if name in (asked or CLASSIFIERS)):
        try:
            require_library(name)
        except CitetraceError as error:
            if asked:
                raise
            warn(f"{error}; it is left out")
        else:
            yield name
