"""What the terms of an evaluation mean, for the places on its page where they stand."""

from collections.abc import Iterable

from citetrace import defaults
from citetrace.check.evaluation.report import CLASSIFIER_NAMES, METHOD_NAMES, EvaluationFields
from citetrace.check.views.evaluation_charts import score_name

_READINGS = {
    "replay": "the model reads the whole prompt and answer once, as if it had written them.",
    "reread": "the model reads each claim after its cited source alone.",
    "verifier": "an entailment model reads each claim beside the best passages of its source.",
}
_METHODS = {
    "perplexity": "how surprised the model is by the cited id.",
    "ln_entropy": "the entropy of the model's prediction of the id, averaged over its tokens.",
    "energy": "minus the log of the summed exponentials of the logits, where the id is predicted.",
    "p_true": "the model's no, as a share of yes and no, when asked if the sentence is true.",
    "p_true_source": "the model's no when asked if the sentence is true, with the cited source shown.",
    "word_overlap": "the share of the claim's content words that the source lacks.",
    "nli": "one less the probability, by a natural language inference model, that the source entails the claim.",
    "ecs_pks": "ReDeEP's two scores: the id's alignment with the context, and how far the FFNs move its prediction.",
    "cas_pfs": "two of FACTUM's scores: the id's alignment with the sources, and the size of the FFNs' update.",
    "factum": "CAS and PFS, with attention on the first token (BAS) and the alignment of attention and FFN (PAS).",
    "source_aware": "attention on the cited source, and how much likelier that source makes the claim.",
    "citetrace": "every signal at once, with no selection.",
}
_CLASSIFIERS = {
    "logistic": "a linear classifier of one selected feature for each score.",
    "lightgbm": "boosted trees on one selected feature for each score.",
    "ebm": "an explainable boosting machine, which adds up one learned curve for each selected feature.",
    "ridge": "a linear regression with a penalty on large weights.",
    "saved": "detectors scored as they are, with nothing fitted here.",
}
_SCORES = {
    "cas": "context alignment: the cosine of the cited id's state with the source tokens that a head attends to.",
    "bas": "beginning-of-sentence attention: the id's attention on the first token.",
    "pfs": "parametric force: the size of a feed-forward block's (FFN's) update at the id.",
    "pas": "pathway alignment: the cosine between a layer's attention and FFN updates.",
    "ecs": "external context: the cosine of the id's state with the most attended tenth of the prompt.",
    "pks": "parametric knowledge: how much a layer's FFN changes the token that the id's state decodes to.",
    "source_attention": "the claim's attention on the cited source.",
    "id_attention": "the id's attention on the cited source.",
}
CURVES = {
    "ROC": "as the threshold falls, the share of unsupported citations flagged (recall) against that of good ones. "
    "Nearer the top left is better.",
    "Precision and recall": "the share of flags that are right, at each recall. Nearer the top right is better.",
    "Calibration": "citations are put in bins by risk, the predicted probability of being unsupported. On the "
    "diagonal, the risk is the share that really are. Methods with no classifier give no risk.",
}


def of_data(evaluation: EvaluationFields) -> dict[str, str]:
    """Explain the summary's terms."""
    return {
        "Unsupported": "labelled “none”: the source backs no part of the sentence. “partial” counts as supported, "
        "like “full”, since a sentence may cite each source for one part. Supported citations are also called good or "
        "correct here.",
        "Id": "the source's number or name inside a citation's marker. Several scores are read at its token.",
        "Groups, folds": "a group is the answers to one question. The groups are dealt into folds, and each fold is "
        "scored by what was fitted on the others.",
    } | {way: meaning for way, meaning in _READINGS.items() if way in evaluation.reading}


def of_metrics(evaluation: EvaluationFields) -> dict[str, str]:
    """Explain the columns that the table of methods has, and the thresholds behind them."""
    rows, saved = evaluation.rows, any(row.classifier == "saved" for row in evaluation.rows)
    terms = {
        "AUC": "the chance that an unsupported citation scores higher than a supported one. 0.5 is chance, 1 perfect.",
        "PCC": "Pearson's correlation between the score and being unsupported. 0 is chance, 1 perfect.",
        "Precision": "the share of flagged citations that are unsupported.",
        "Recall": "the share of unsupported citations that are flagged.",
        "F1": "the harmonic mean of precision and recall.",
    }
    if any(row.auc_within_generators is not None for row in rows):
        terms["AUC within generators"] = (
            "AUC over pairs of citations that the same system wrote, so that guessing the writer earns nothing."
        )
    if any(row.kept_percent for row in rows):
        terms["k"] = "the share of heads or layers kept, those that correlate best with the label; most folds' choice."
    terms["Balanced threshold"] = (
        f"precision, recall and F1 of {'the baseline' if saved else 'every row'} are taken where a miss and a false "
        "alarm weigh as if both classes were equally common, as in the FACTUM paper. It is set on the training folds."
    )
    terms["A detector's threshold"] = (
        f"the one that “check” uses, set so that about {defaults.FALSE_ALARMS:.0%} of good citations were flagged in "
        f"fitting; it usually flags fewer. {'The saved detectors are' if saved else 'No row here is'} measured at it."
    )
    terms["Ranges"] = "95% intervals, from 1,000 resamples of whole groups. A dash is a figure that is undefined."
    if evaluation.comparisons:
        terms["Paired bootstrap, q"] = (
            "two methods are compared on the same resamples. q is the p-value, corrected for the number of tests."
        )
    return terms


def of_methods(evaluation: EvaluationFields) -> dict[str, str]:
    """Explain the methods and classifiers that were evaluated."""
    fitted = (row.method for row in evaluation.rows if row.classifier != "saved")
    used = {row.classifier for row in evaluation.rows}
    terms = {METHOD_NAMES[method]: _METHODS[method] for method in fitted if method in _METHODS}
    return terms | {CLASSIFIER_NAMES[name]: meaning for name, meaning in _CLASSIFIERS.items() if name in used}


def of_scores(scores: Iterable[str]) -> dict[str, str]:
    """Explain these signals."""
    return {score_name(score): _SCORES[score] for score in scores if score in _SCORES}
