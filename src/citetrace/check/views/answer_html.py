"""What the macros of answer.html need. A page that imports them passes these to `render` as its shared names."""

from typing import Any

from citetrace.check.views.answers import flagged_claims, pieces, verdict_in_words

ANSWER_NAMES: dict[str, Any] = {
    "pieces": pieces,
    "verdict_in_words": verdict_in_words,
    "flagged_claims": flagged_claims,
}
