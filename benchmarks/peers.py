"""NLI models as checkers, used at their best."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from citetrace.check.answers import Query
from citetrace.check.evidence import word_match
from citetrace.study.judging.judge import Pair, consult
from citetrace.study.judging.local import nli_judge

MODELS = {"deberta": "cross-encoder/nli-deberta-v3-small", "bart": "facebook/bart-large-mnli"}
_SENTENCES = 8


def doubts(peer: str, queries: Sequence[Query], cache: Path, precision: str) -> list[np.ndarray]:
    """One less the entailment: by the whole passage, by the best of its closest sentences, and by the better."""
    by_query = []
    for query in queries:
        passage = query.passage(None)
        closest = np.argsort(-word_match(query.text, passage.quotes), kind="stable")[:_SENTENCES]
        premises = [passage.text, *(passage.quotes[index] for index in closest)]
        by_query.append([Pair(premise, f"{query.text}.") for premise in premises])
    # Sorted, so that batches need little padding.
    pairs = sorted({pair for pairs in by_query for pair in pairs}, key=lambda p: (len(p.document + p.claim), repr(p)))
    yes = dict(zip(pairs, consult(nli_judge(MODELS[peer], precision=precision), pairs, cache), strict=True))
    whole = np.array([1 - (yes[pairs[0]] or 0) for pairs in by_query])
    by_sentence = np.array([1 - max(yes[pair] or 0 for pair in pairs[1:]) for pairs in by_query])
    return [whole, by_sentence, np.minimum(whole, by_sentence)]
