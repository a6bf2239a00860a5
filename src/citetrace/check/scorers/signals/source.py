"""Signals of how much the cited source helps the model to write the claim."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from citetrace.io.arrays import Array
from citetrace.text.words import unshared_words

GAIN_SUMMARIES = (
    "mean", "total", "total_positive", "best_three", "best_phrase", "median", "spread", "share_helped", "share_hurt",
    "probability", "surprise_explained", "with_source", "without_source", "length",
)  # fmt: skip
WEAKEST_SUMMARIES = (
    "word_gain", "word_probability", "word_contested", "content_gain", "content_probability", "content_helped",
    "novel_gain", "novel_surprise", "novel_contested", "novel_refused", "worst_phrase",
)  # fmt: skip
_PHRASE_TOKENS = 4


def source_attention(attention: Tensor, source: range) -> Tensor:
    """Compute the sum and the maximum of A[i, j] over the cited source's tokens j.

    attention: [heads, rows, keys]. Returns [heads, rows, 2].
    """
    on_source = attention[..., source.start : source.stop]
    return torch.stack([on_source.sum(-1), on_source.amax(-1)], dim=-1)


def gain_summaries(with_source: Array, without_source: Array) -> Array:
    """Summarise the gain, log P(token | source) - log P(token), over a claim's tokens, as [GAIN_SUMMARIES].

    Both arguments: [claim tokens]. Totals are compressed so that a long claim is not an outlier.
    """
    gain = with_source - without_source
    phrase = min(_PHRASE_TOKENS, len(gain))
    surprise = 1e-6 - without_source
    summaries = [
        gain.mean(),
        np.arcsinh(gain.sum() / 10),
        np.log1p(gain.clip(min=0).sum()),
        np.sort(gain)[-3:].mean(),
        np.convolve(gain, np.ones(phrase) / phrase, "valid").max(),
        np.median(gain),
        gain.std(),
        # Soft counts of gains beyond one nat: a hard count would jump on a rounding error.
        np.clip(gain - 0.5, 0, 1).mean(),
        np.clip(-gain - 0.5, 0, 1).mean(),
        (np.exp(with_source) - np.exp(without_source)).mean(),
        np.average(np.exp(with_source), weights=surprise),
        with_source.mean(),
        without_source.mean(),
        np.log(len(gain)),
    ]
    return np.array(summaries, dtype=np.float32)


def by_word(values: Array, token_ends: Array, spans: list[tuple[int, int]]) -> Array:
    """Sum `values`, [claim tokens], over the tokens of each character span. Returns [spans]."""
    bounds = np.array(spans, dtype=int).reshape(-1, 2)
    first = np.searchsorted(token_ends, bounds[:, 0], side="right")
    stop = np.searchsorted(token_ends, bounds[:, 1], side="left") + 1
    running = np.pad(values.cumsum(), (1, 0))
    return np.asarray(running[stop.clip(max=len(values))] - running[first])


def weakest_summaries(claim: str, source: str, raw: Mapping[str, Array]) -> Array:
    """Summarise the claim's least supported words, as [WEAKEST_SUMMARIES]. `raw`'s arrays are [claim tokens].

    A word is novel if the source lacks it. With p its probability given the source and q that of the likeliest token,
    contested = q min(log(q / p), 12) / 12, and refused = contested clip(-gain, 0, 6) / 6.
    """
    written, ends = raw["with_source"], raw["token_ends"]
    gain = written - raw["without_source"]
    contested = np.exp(raw["likeliest"]) * (raw["likeliest"] - written).clip(max=12) / 12
    refused = contested * np.clip(-gain, 0, 6) / 6
    content = unshared_words(claim, "") or [(0, len(claim))]
    novel = unshared_words(claim, source)
    word_gain, probability = by_word(gain, ends, content), by_word(written, ends, content)
    phrase = min(_PHRASE_TOKENS, len(gain))
    summaries = [
        np.arcsinh(word_gain.min()),
        np.arcsinh(probability.min()),
        by_word(contested, ends, content).max().clip(max=1),
        np.arcsinh(word_gain).mean(),
        np.arcsinh(probability).mean(),
        np.clip(word_gain - 0.5, 0, 1).mean(),
        np.arcsinh(by_word(gain, ends, novel).sum()),
        np.log1p(-by_word(written, ends, novel).sum().clip(max=0)),
        by_word(contested, ends, novel).max(initial=0).clip(max=1),
        by_word(refused, ends, novel).max(initial=0).clip(max=1),
        np.convolve(gain, np.ones(phrase) / phrase, "valid").min(),
    ]
    return np.array(summaries, dtype=np.float32)
