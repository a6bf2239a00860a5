"""Signals that know which source is cited."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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
