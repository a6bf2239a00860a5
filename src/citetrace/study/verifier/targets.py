"""What a probe should say of a labelled case: its faults, their kind, and the tokens to doubt."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from citetrace.check.scorers.probe import KINDS
from citetrace.check.scorers.verifier import Verification
from citetrace.results import Kind
from citetrace.study.corpus import UNKNOWN, Case

# An untyped span that takes this share of a claim's words leaves nothing of it supported.
_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Target:
    """Any label may be UNKNOWN."""

    citation: int
    claim: int
    kind: int  # an index into KINDS
    tokens: NDArray[np.int_]  # 1 for each token in an unsupported span
    implied: bool  # whether the citation's label only follows from the claim's
    has_spans: bool  # whether its record is labelled span by span


def target_of(case: Case, read: Verification) -> Target:
    """Derive the kind and the tokens' labels from the record's unsupported spans."""
    tokens = np.full(len(read.word_of_token), 0 if case.claim == 0 else UNKNOWN)
    citation = 0 if case.claim == 0 else case.citation  # a supported sentence is also a good citation
    origin = {"implied": case.citation == UNKNOWN, "has_spans": case.record.unsupported_spans is not None}
    spans = [
        (span, inside)
        for span in case.record.unsupported_spans or ()
        if case.claim == 1 and any(inside := [span.start < end and start < span.end for start, end in read.words])
    ]
    if not spans:
        return Target(citation, case.claim, UNKNOWN, tokens, **origin)
    doubted = np.any([inside for _, inside in spans], axis=0)
    types = ["contradicted" if "conflict" in str(span.type).lower() else span.type for span, _ in spans]
    by_extent: Kind = "unsupported" if doubted.mean() >= _NEARLY_ALL else "partly_supported"
    kind = next((index for index, kind in enumerate(KINDS) if kind in types), KINDS.index(by_extent))
    return Target(citation, 1, kind, np.where(read.word_of_token < 0, UNKNOWN, doubted[read.word_of_token]), **origin)
