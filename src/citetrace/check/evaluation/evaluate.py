"""Evaluate methods, or saved detectors, on labelled records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from citetrace import defaults
from citetrace.check.detector import Detector
from citetrace.check.evaluation import figures, tables
from citetrace.check.evaluation.crossval import Scored, cross_validate, score_baselines
from citetrace.check.evaluation.evaluation import Evaluation
from citetrace.check.scorers.loading import LanguageModelScorer, load_models
from citetrace.check.training.dataset import OUTER_FOLDS, Dataset
from citetrace.check.training.labelled import Study
from citetrace.check.training.records import learned_from, require_both_classes
from citetrace.judges.judge import Judge, Pair, consult
from citetrace.judges.local import nli_judge, p_true
from citetrace.model.transformer import Transformer
from citetrace.stats import Values

_UNCERTAINTIES = ("perplexity", "ln_entropy", "energy")
_WEIGHTED = (
    "A review draws flags more often than passes, so the methods' figures, their curves and the drift weigh each "
    "decision by the inverse of its chance of being drawn. Counts, maps and the scores' directions do not."
)


def evaluate_methods(
    study: Study, scorer: LanguageModelScorer, *, classifiers: Sequence[str], skip: Sequence[str], nli_model: str
) -> Evaluation:
    """Cross-validate each method and classifier beside the baselines, as the FACTUM paper does."""
    examples = list(study.citations([scorer]).values())
    data = Dataset.of(examples)
    own = _judges_own_methods(study.judges, scorer.model.name)
    notes = [f"{method} is left out, because it is the judge's own method." for method in own if method not in skip]
    if scorer.settings.way == "reread":
        notes.append("ECS+PKS, perplexity, LN-entropy and energy need --reading replay.")
    if not scorer.model.separates_updates:
        notes.append("This model mixes its attention and FFN updates, so methods with PFS, PAS or PKS are left out.")
    skip = [*skip, *own]
    folds = data.folds(OUTER_FOLDS)
    scored = score_baselines(data, _baselines(study, scorer.model, examples, data, skip, nli_model), folds)
    scored += cross_validate(
        data, classifiers, folds, skip=skip, progress=lambda each: study.progress(each, len(folds), "Cross-validating")
    )
    trained = [one for one in scored if one.risks is not None]
    shown = next((one for one in trained if one.method == "factum"), next(iter(trained), None))
    about = {"model": scorer.model.name, "revision": scorer.model.revision, "reading": scorer.settings.way}
    return _evaluation(study, about, examples, data, scored, len(folds), notes).model_copy(
        update={
            "signatures": tables.signatures(data, scored, folds),
            "maps": figures.component_maps(data),
            "cases": figures.case_study(data, examples, shown.risks) if shown and shown.risks is not None else None,
        }
    )


def evaluate_saved(study: Study, saved: Sequence[Detector]) -> Evaluation:
    """Measure each detector with its own threshold, on the citations that all of them can read."""
    read = [study.citations(load_models(detector, study.runtime).scorers) for detector in saved]
    each = [[one[query] for query in one if all(query in other for other in read)] for one in read]
    datasets = list(map(Dataset.of, each))
    require_both_classes(zip(datasets[0].groups, datasets[0].unsupported, strict=True))
    folds = datasets[0].folds(OUTER_FOLDS)
    scored = score_baselines(datasets[0], {"word_overlap": -datasets[0].signals["overlap"][:, 0]}, folds)
    notes = []
    for detector, data in zip(saved, datasets, strict=True):
        risks = detector.risks(data.signals)
        scored.append(Scored(detector.shown_name, "saved", risks, risks >= detector.thresholds().citation, risks))
        if learned_from(study.paths, {file.sha256 for file in detector.fitted_on.files}):
            notes.append(f"{detector.shown_name} was fitted on this data, so its figures are too high.")
    ways = (way for one in saved for way in (one.verifier and "verifier", one.reading and one.reading.way) if way)
    about = {
        "model": ", ".join(dict.fromkeys(one.main_model.name for one in saved)),
        "revision": saved[0].main_model.revision,
        "reading": ", ".join(dict.fromkeys(ways)),
    }
    return _evaluation(study, about, each[0], datasets[0], scored, len(folds), notes)


def _judges_own_methods(judges: Sequence[str], model: str) -> list[str]:
    own = {"nli": any(judge.startswith("nli:") for judge in judges), "p_true_source": f"chat:{model}" in judges}
    return [method for method, used in own.items() if used]


def _baselines(
    study: Study, model: Transformer, examples: figures.Examples, data: Dataset, skip: Sequence[str], nli_model: str
) -> dict[str, Values]:
    def doubt(judge: Judge, pairs: Sequence[Pair], activity: str) -> Values:
        """Give the most doubt to what could not be read."""
        answers = study.progress(consult(judge, pairs, cache), len(pairs), activity)
        return np.array([1 - (yes or 0.0) for yes in answers])

    cache, queries = study.runtime.cache or defaults.cache_folder(), (case.query for case, _ in examples)
    pairs = [Pair.of(query.answer.sources[query.sources[0]].source, query.text) for query in queries]
    on_demand: dict[str, Callable[[], Values]] = {
        "p_true": lambda: doubt(p_true(model, with_source=False), [replace(p, document="") for p in pairs], "P(True)"),
        "p_true_source": lambda: doubt(p_true(model, with_source=True), pairs, "P(True) with the source"),
        "word_overlap": lambda: -data.signals["overlap"][:, 0],
        "nli": lambda: doubt(nli_judge(nli_model, device=str(model.device)), pairs, "NLI"),
    }
    measured = {name: data.signals[name] for name in _UNCERTAINTIES if name in data.signals and name not in skip}
    return measured | {name: measure() for name, measure in on_demand.items() if name not in skip}


def _evaluation(
    study: Study,
    about: Mapping[str, Any],
    examples: figures.Examples,
    data: Dataset,
    scored: Sequence[Scored],
    folds: int,
    notes: list[str],
) -> Evaluation:
    rows, comparisons = tables.performance(data, scored)
    if left_out := study.labels - len(data):
        notes = [f"Labels left out because their citations could not be read: {left_out:,}.", *notes]
    if (data.weights != 1).any():
        notes = [*notes, _WEIGHTED]
    return Evaluation(
        files=[path.name for path in study.paths],
        **about,
        judges=study.judges,
        citations=len(data),
        unsupported=int(data.unsupported.sum()),
        groups=len(set(data.groups)),
        folds=folds,
        rows=rows,
        comparisons=comparisons,
        drift=figures.drift(data, examples),
        notes=notes,
    )
