"""Choose a better source for a flagged citation, and write it into the answer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from citetrace.check.heads import Thresholds
from citetrace.check.scorers.scorer import Assessment
from citetrace.text.claims import Mention
from citetrace.text.markers import SUPERSCRIPTS

# A replacement's risk must be under this share of the cited source's: a near tie is no reason to change an answer.
_MOST_RISK = 0.5
# Changing an answer takes more doubt than flagging it: this share of the way from the threshold to certainty.
_MARGIN = 0.07

_RAISED = str.maketrans("0123456789", SUPERSCRIPTS)


def better_for_citation(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    """Choose the other source with a clearly lower risk. One that is cited alone must support the whole claim."""
    if risk < thresholds.citation + (1 - thresholds.citation) * _MARGIN:
        return None
    sound = [
        one
        for one in read
        if one.citation_risk < min(thresholds.citation, risk * _MOST_RISK)
        and (one.query.co_cited or thresholds.claim is None or (one.claim_risk or 0) < thresholds.claim)
    ]
    return min(sound, key=lambda one: one.claim_risk or one.citation_risk, default=None)


def better_for_claim(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    """Choose the other source that clearly lowers a claim's risk."""
    return better_for_citation(1.0, (one for one in read if (one.claim_risk or 0) < risk * _MOST_RISK), thresholds)


def mark(answer: str, doubtful: Iterable[Mention]) -> str:
    """Put an asterisk after each doubtful citation: `[2]*`, or `[1, 2*]` where a marker holds several."""
    ends = sorted({mention.shown_at[1] for mention in doubtful})
    return "*".join(answer[start:end] for start, end in pairwise([0, *ends, len(answer)]))


def repoint(answer: str, mentions: Sequence[Mention], sources: Sequence[str | None]) -> str:
    """Give each mention the source beside it, or leave it if that is None. A changed range becomes a list."""
    written: dict[tuple[int, int], list[str]] = defaultdict(list)
    changed = set()
    for mention, source in zip(mentions, sources, strict=True):
        if cited := mention.cited:
            written[cited.start, cited.end].append(source or cited.source)
            changed |= {(cited.start, cited.end)} if source else set()
    pieces, done = [], 0
    for start, end in sorted(changed):
        ids = ", ".join(written[start, end])
        if answer[start] in SUPERSCRIPTS:
            ids = ids.translate(_RAISED) if ids.isdigit() else answer[start:end]
        pieces += [answer[done:start], ids]
        done = end
    return "".join(pieces) + answer[done:]
