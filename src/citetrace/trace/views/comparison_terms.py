"""What the terms of a comparison mean, for the places on its page where they stand."""

import re
from collections.abc import Iterable

from citetrace.trace.compare.report import ComparisonFields
from citetrace.trace.views.comparison import Table, method_name

# Each term, a pattern that finds it in a table's title, columns or findings, and its meaning.
_TERMS = {
    "F": (r"\bF\b", "faithfulness, the mean of E and A, from 0 to 1."),
    "E": (r"^E$", "evidence: the gradient saliency of the cited words, as a share of that of the best words."),
    "A": (r"^A$", "causal agreement: the cited words alone bring the answer, and resampling them lowers its lead."),
    "DST's lead": (r"DST's lead", "DST's figure less this method's, on the same items."),
    "Word": (r"^Word$", "the share of items in which the word that sets off the planted fault is cited first."),
    "Word and layer": (r"^Word and layer", "the fault's layer is also named, to within one."),
    "Relevance": (r"relevance", "the share of the cited words that the model names when asked why."),
    "Said": (r"^Said", "the share of the cited words that the model names when asked why."),
    "Passes": (r"^Passes", "the method's time, in plain forward passes of the model."),
    "Wrong": (r"^Wrong$", "the share of answers that are wrong, of those that could be verified."),
    "Both of a pair right": (r"of a pair", "the share of pairs of questions on one cue that both get a right answer."),
    "DSS": (
        r"\bDSS\b",
        "distributional semantics strength: the context's pull toward the right answer, as a share of that and all "
        "pull toward the wrong one. It shares its logits with the error, so it describes one and cannot predict one.",
    ),
    "Sense DSS": (
        r"[Ss]ense DSS",
        "the same share for what an ambiguous word means to the model, not for the answer.",
    ),
    "Depth": (r"[Dd]epth", "a layer's place in the model, from 0 for the first to 1 for the last."),
    "Onset": (r"onset", "where a lasting pull toward the wrong answer passes noise and a tenth of its final size."),
    "Inversion": (r"inversion", "the layer from which that pull outweighs the pull toward the right answer."),
    "Commitment": (r"commitment", "the layer from which the failing state makes even a well-answered prompt fail."),
    "Plateau": (r"plateau", "the layer from which DSS stays under 0.5 and near its final value."),
    "Answer bias": (r"Answer bias", "the model leans to the wrong answer even without the prompt's content words."),
    "Missing knowledge": (r"Missing knowledge", "the prompt lacks the answer, and every paraphrase fails too."),
    "Analogical collapse": (r"Analogical", "the analogy's first pair has no effect, and one word brings the error."),
    "Shortcut hijack": (r"Shortcut hijack", "the context pulls the right way, and the trigger outvotes it."),
    "Context ignored": (r"Context ignored", "the context has no effect beyond noise."),
    "Misleading context": (r"Misleading", "the context itself pulls toward the wrong answer."),
    "Trigger": (r"trigger|Shortcut hijack|pathway|Blocking", "the few words that bring the wrong answer alone."),
    "Pathways": (r"pathway", "the associative one is the trigger's own effect, the contextual one that of the rest."),
    "FFN": (r"FFN", "a layer's feed-forward block. What the FFNs do not write, attention does."),
    "Blocking, steering": (r"Blocking|Steering", "stopping attention to the trigger; subtracting what it wrote."),
    "Gain": (r"\bgain\b", "the rise in log P(right) − log P(wrong), in nats. One nat multiplies the odds by 2.7."),
    "AUC": (r"AUC", "the chance that the score ranks a wrong answer as the riskier of a wrong and a right one."),
    "r": (r"^r of|^R²", "Pearson's correlation, from −1 to 1. R² is its square."),
    "Edges": (r"edges", "the effects of words on answers in a trace's network. Shuffled weights should change them."),
    "Spoiled": (
        r"F with its",
        "DST's words are swapped for others (evidence), given to the rival answer (logic), or "
        "swapped for words that the model never names (relevance). A sound F should fall.",
    ),
    "Fleiss' kappa": (r"kappa", "how far the panel's judges agree: 0 is chance, 1 is fully."),
    "Panel": (r"the panel", "the chat models that scored each explanation from 0 to 10."),
}
_METHODS = {
    "dst": "Distributional Semantics Tracing, the method of “explain”: the trigger, then the strongest other words.",
    "attention": "the last token's attention on each word.",
    "lime": "a linear fit to the effects of resampling random sets of words.",
    "gradient-shap": "gradients on the way from a resampled prompt to the real one.",
    "reagent": "words are replaced at random, again and again, and scored by what the answer loses.",
    "logit-lens": "how far the answer's lead in the logit lens rises over a word's tokens.",
    "patchscopes": "the answer's lead when a word's state is decoded in another prompt.",
    "autoencoder": "what a word's sparse features add to the answer's lead.",
    "subsequence": "the fewest words that bring the answer alone.",
    "causal-path": "the effect of restoring a word's states when all words are resampled.",
    "best-of-n": "for each item, the best explanation of the five advanced methods.",
    "random": "words drawn by chance.",
    "gradient-x-input": "the gradient times each word's embedding.",
    "leave-one-out": "the effect of resampling each word alone.",
}


def found_in(texts: Iterable[str]) -> dict[str, str]:
    """Explain the terms that these texts use."""
    lines = "\n".join(texts)
    return {term: meaning for term, (pattern, meaning) in _TERMS.items() if re.search(pattern, lines, re.MULTILINE)}


def of_table(table: Table) -> dict[str, str]:
    """Explain a table's title and its columns, or else the findings in its rows."""
    return found_in([table.title.partition(":")[0], *(table.header or (row[0].text for row in table.rows))])


def of_methods(comparison: ComparisonFields) -> dict[str, str]:
    """Explain the methods that were compared."""
    used = {row.method for row in comparison.methods}
    return {method_name(method): meaning for method, meaning in _METHODS.items() if method in used}
