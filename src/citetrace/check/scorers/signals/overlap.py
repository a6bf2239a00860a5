"""Word overlap between a claim and its source, as shares |claim ∩ source| / |claim| of their stems."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from citetrace.text.words import stems, words

OVERLAP_SUMMARIES = (
    "words", "count", "pairs", "triples", "best_sentence", "source_covered", "title_covered", "new_words", "new_count",
    "question_words", "claim_in_question",
)  # fmt: skip
COMPANY_SUMMARIES = (
    "alone", "others", "missing_alone", "best_other", "lead", "rank", "own_words", "together", "first", "previous",
    "earlier", "missing_count", "rare_words",
)  # fmt: skip


def overlap_summaries(claim: str, sentences: Sequence[str], title: str, question: str) -> NDArray[np.float32]:
    """Measure a claim's overlap with its source, as [OVERLAP_SUMMARIES]. The first is the word-overlap baseline.

    Any retrieved source shares the question's words, so the claim's new words are also counted alone.
    """
    source = " ".join([title, *sentences])
    wanted, offered, asked = (set(stems(text)) for text in (claim, source, question))
    new = wanted - asked
    claim_words, source_words = words(claim), words(source)
    summaries = [
        _share(wanted, offered),
        np.log1p(len(wanted & offered)),
        _share(_phrases(claim_words, 2), _phrases(source_words, 2)),
        _share(_phrases(claim_words, 3), _phrases(source_words, 3)),
        max(_share(wanted, set(stems(sentence))) for sentence in [title, *sentences]),
        _share(offered, wanted),
        _share(set(stems(title)), wanted),
        _share(new or wanted, offered),
        np.log1p(len(new & offered)),
        _share(asked or wanted, offered),
        _share(wanted, asked),
    ]
    return np.array(summaries, dtype=np.float32)


def company_summaries(claim: str, source: str, beside: Sequence[str], earlier: Sequence[str]) -> NDArray[np.float32]:
    """Compare the overlap with that of the sources cited `beside` it and of `earlier` sentences: [COMPANY_SUMMARIES].

    A source that is cited alone must cover more of the claim than one of several.
    """
    wanted, offered = set(stems(claim)), set(stems(source))
    others = [wanted & set(stems(text)) for text in beside]
    own, shares = _share(wanted, offered), [_share(wanted, other) for other in others]
    before = [_share(set(stems(sentence)), offered) for sentence in earlier] or [own]
    elsewhere = set().union(*others)
    long_words = {word for word in words(claim) if len(word) > 6}
    summaries = [
        not beside,
        np.log1p(len(beside)),
        (1 - own) * (not beside),
        max(shares, default=own),
        own - np.mean(shares or [own]),
        np.mean([share > own for share in shares] or [False]),
        _share(wanted, offered - elsewhere) * bool(beside),
        _share(wanted, offered | elsewhere),
        not earlier,
        before[-1],
        np.mean(before),
        np.log1p(len(wanted - offered)),
        _share(long_words, set(words(source))) if long_words else own,
    ]
    return np.array(summaries, dtype=np.float32)


def _phrases(found: list[str], length: int) -> set[tuple[str, ...]]:
    return set(zip(*(found[start:] for start in range(length)), strict=False))


def _share(wanted: Set[object], offered: Set[object]) -> float:
    return len(wanted & offered) / max(1, len(wanted))
