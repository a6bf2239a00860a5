"""The rates that `report` gives and `diff` compares, each a function of the answers' counts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from citetrace.check.reporting.counts import CLEARLY_WRONG, Run, Table
from citetrace.check.reporting.inference import Share
from citetrace.stats import Flags, Values


@dataclass(frozen=True)
class Rate:
    """A share, with the words that explain it. It is a function of a run's counts and of those it is compared with."""

    title: str
    meaning: str
    better: Literal["higher", "lower"]
    share: Callable[[Table, Table], Share]
    needs: Literal["claims", "status"] | None = None
    weight: float = 1  # on its T in the gate: one that is seldom noisy gets more of the allowance for false alarms

    def is_known(self, *runs: Run) -> bool:
        """Say whether these runs hold what it is made of."""
        known = ({"claims": run.judges_claims, "status": run.tells_abstentions} for run in runs)
        return self.needs is None or all(one[self.needs] for one in known)


def _mean(part: Values, whole: Values, counted: Values | Flags) -> Share:
    """Average part / whole over the answers that are counted, as 0 where there is no whole."""
    return _pooled(part / np.maximum(whole, 1), np.ones(len(part)), counted)


def _pooled(part: Values, whole: Values, counted: Values | Flags) -> Share:
    return Share(part * counted, whole * counted)


def _any(count: Values, counted: Values) -> Share:
    return _mean(count, count, counted)


def _both(own: Table, other: Table) -> Values:
    """Leave a pair out if either is an error or lost, so that losing bad answers improves nothing."""
    return np.asarray(own.read * other.read)


def _same_size(own: Table, other: Table) -> Values:
    return np.asarray(_both(own, other) * (own.claims == other.claims) * (own.citations == other.citations))


RATES = {
    "citation_precision": Rate(
        "Citation precision",
        "the share of an answer's citations that back a supported claim, averaged over answers; 0 if it has none",
        "higher",
        lambda own, other: _mean(own.precise, own.citations, _both(own, other)),
    ),
    "citation_recall": Rate(
        "Citation recall",
        "the share of an answer's claims that their cited sources support, averaged over answers; 0 if it has none",
        "higher",
        lambda own, other: _mean(own.backed, own.claims, _both(own, other)),
        needs="claims",
    ),
    "supported_claims": Rate(
        "Supported claims",
        "of all claims, those supported by what they cite or, if they cite nothing, by any source",
        "higher",
        lambda own, other: _pooled(own.supported, own.claims, _both(own, other)),
        needs="claims",
    ),
    "uncited_claims": Rate(
        "Uncited claims",
        "of all claims, those with no citation",
        "lower",
        lambda own, other: _pooled(own.claims - own.cited, own.claims, _both(own, other)),
    ),
    "abstentions": Rate(
        "Abstentions",
        "answers that decline, and neither cite nor assert anything",
        "lower",
        lambda own, other: _any(own.abstained, _both(own, other)),
        needs="status",
    ),
    "flagged_answers": Rate(
        "Flagged answers",
        "answers with a flag on a citation or a claim",
        "lower",
        lambda own, other: _any(own.flagged, _both(own, other)),
    ),
    "clearly_wrong": Rate(
        "Clearly wrong",
        f"answers citing a missing or wrong source, or one at a risk from {CLEARLY_WRONG}, each counted by that risk",
        "lower",
        lambda own, other: _pooled(own.wrong, own.read, _both(own, other)),
        weight=1.25,
    ),
    "unchecked_answers": Rate(
        "Unchecked answers",
        "answers that are empty, had nothing to check, or have a citation or claim that could not be checked",
        "lower",
        lambda own, other: _any(own.unchecked, _both(own, other)),
    ),
    "errors": Rate(
        "Errors",
        "records that could not be read, or are lost from a new run; the rates of answers and claims leave them out",
        "lower",
        lambda own, _: Share(1 - own.read, np.ones(len(own))),
    ),
}

# These two have a meaning only between runs. They keep shorter answers from passing for better ones.
COMPARED = RATES | {
    "content": Rate(
        "Content",
        "an answer's sound claims, as a share of those in whichever of its two versions has more; an error has none",
        "higher",
        # An error has none, so that a few losses of each kind add up here.
        lambda own, other: _mean(own.sound, np.maximum(own.sound, other.sound), own.sound + other.sound > 0),
    ),
    "flags_at_same_size": Rate(
        "Flags at same size",
        "the share of an answer's verdicts that are flags, where its numbers of claims and citations stayed the same",
        "lower",
        lambda own, other: _mean(own.flagged, own.verdicts, _same_size(own, other)),
    ),
}
