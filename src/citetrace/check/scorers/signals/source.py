"""Signals that know which source is cited."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from citetrace.text.words import unshared_words

GAIN_SUMMARIES = (
    "mean",
    "total",
    "total_positive",
    "best_three",
    "best_phrase",
    "median",
    "spread",
    "share_helped",
    "share_hurt",
    "probability",
    "surprise_explained",
    "with_source",
    "without_source",
    "length",
)
WEAKEST_SUMMARIES = (
    "word_gain",
    "word_probability",
    "word_contested",
    "content_gain",
    "content_probability",
    "content_helped",
    "novel_gain",
    "novel_surprise",
    "novel_contested",
    "novel_refused",
    "worst_phrase",
)
_PHRASE_TOKENS = 4


def source_attention(attention: Tensor, source: range) -> Tensor:
    """The weight on the cited source: in all, and on its most attended token.

    attention: [heads, rows, keys]. Returns [heads, rows, 2].
    """
    on_source = attention[..., source.start : source.stop]
    return torch.stack([on_source.sum(-1), on_source.amax(-1)], dim=-1)


def gain_summaries(with_source: NDArray[np.float32], without_source: NDArray[np.float32]) -> NDArray[np.float32]:
    """The gain, log P(token | source) - log P(token), over a claim's tokens, in the order of GAIN_SUMMARIES.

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


def by_word(
    values: NDArray[np.float32], token_ends: NDArray[np.float32], spans: list[tuple[int, int]]
) -> NDArray[np.float32]:
    """The sum of a value, [claim tokens], over each span's tokens."""
    bounds = np.array(spans, dtype=int).reshape(-1, 2)
    first = np.searchsorted(token_ends, bounds[:, 0], side="right")
    stop = np.searchsorted(token_ends, bounds[:, 1], side="left") + 1
    running = np.pad(values.cumsum(), (1, 0))
    return np.asarray(running[stop.clip(max=len(values))] - running[first])


def weakest_summaries(claim: str, source: str, raw: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
    """The claim's worst words, in the order of WEAKEST_SUMMARIES. Novel words are those that the source lacks.

    A word is contested where the model, having read the source, was sure of another; and refused where, as well,
    the source made it less likely.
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
