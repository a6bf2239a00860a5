"""An answer with its doubtful citations marked, or pointed to other sources."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from citetrace.text.claims import Mention
from citetrace.text.ids import SUPERSCRIPTS

_RAISED = str.maketrans("0123456789", SUPERSCRIPTS)


def mark(answer: str, doubtful: Iterable[Mention]) -> str:
    """Put an asterisk after each: `[2]*`, or `[1, 2*]` where a marker holds several. A range gets one at most."""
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
