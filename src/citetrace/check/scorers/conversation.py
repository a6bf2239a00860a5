"""Tell conversation from claims by meaning, where a linear probe ships for one of the verifier's models."""

from collections.abc import Callable, Sequence

import numpy as np

from citetrace.io.arrays import Array
from citetrace.model.encoders import CrossEncoder, SentenceEncoder
from citetrace.text.conversation import fact_score, weights

Encoder = CrossEncoder | SentenceEncoder


def probe_name(encoder: Encoder) -> str:
    """Name the probe for an encoder's weights."""
    return f"{type(encoder).__name__}.{encoder.fingerprint}"


def sentence_vector(encoder: Encoder, sentence: str) -> Array:
    """Embed a sentence: by a retriever, or as the mean of an entailment model's states, with an empty premise."""
    if isinstance(encoder, SentenceEncoder):
        return np.asarray(encoder.embed([sentence])[0])
    states = encoder.encode([("", sentence)])[0].states[:2].astype(np.float32).mean(axis=1).ravel()
    return np.asarray(states / np.linalg.norm(states))


def fact_scorer(encoders: Sequence[Encoder]) -> Callable[[str], float]:
    """Score by the first encoder that has a probe, as probe · [vector, n-grams' score, 1]; else by n-grams alone."""
    encoder = next((one for one in encoders if probe_name(one) in weights()), None)
    if encoder is None:
        return fact_score
    probe = weights()[probe_name(encoder)]
    return lambda text: float(probe @ np.append(sentence_vector(encoder, text), [fact_score(text), 1]))
