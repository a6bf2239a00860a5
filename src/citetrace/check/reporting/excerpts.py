"""An answer's faults in plain words, from its result alone."""

from collections import Counter, defaultdict
from itertools import pairwise

from citetrace.check.result import FLAGS, REASONS, Citation, Claim, Result, Status
from citetrace.io.records import Failure, Frozen, Record
from citetrace.text.words import shortened

_LONGEST_ANSWER = 2000
_MOST_PROBLEMS = 10
_KINDS = {
    "contradicted": "The sources say otherwise",
    "partly_supported": "The sources back only a part of it",
}


class Problem(Frozen):
    """What is wrong with one sentence, or why it was not checked."""

    fault: str
    claim: str | None = None
    risk: float | None = None
    evidence: str | None = None  # the closest sentence of the sources, if their text was kept


class Excerpt(Frozen):
    """Enough of a result to see what is wrong with it. Long texts are cut."""

    number: int  # in its file, from 1
    id: str | None
    status: Status | None  # None for an error
    question: str | None = None
    marked: str | None = None
    problems: list[Problem]  # the riskiest first
    more_problems: int = 0

    @property
    def name(self) -> str:
        """Its id, or else its place."""
        return shortened(self.id or f"result {self.number}")


def excerpt(number: int, outcome: Result | Failure, record: Record | None) -> Excerpt:
    """Describe an outcome. Without its record there is no evidence to quote."""
    if isinstance(outcome, Failure):
        problem = Problem(fault=f"Not checked: {shortened(outcome.error)}")
        return Excerpt(number=number, id=outcome.id, status=None, problems=[problem])
    found = problems(outcome, record)
    return Excerpt(
        number=number,
        id=outcome.id,
        status=outcome.status,
        question=shortened((record.question if record else outcome.question) or "") or None,
        marked=outcome.marked[:_LONGEST_ANSWER] + "…" * (len(outcome.marked) > _LONGEST_ANSWER),
        problems=found[:_MOST_PROBLEMS],
        more_problems=len(found[_MOST_PROBLEMS:]),
    )


def problems(result: Result, record: Record | None) -> list[Problem]:
    """List a problem for each sentence with a verdict that is not ok, or else why nothing was checked."""
    if not result.citations and not any(claim.verdict for claim in result.claims):
        abstained = result.status == "abstained"
        return [Problem(fault="It declines to answer" if abstained else "There was nothing to check")]
    found, answer = [], record.answer if record else _unmarked(result)
    for index, doubts in _doubts(result).items():
        claim = None if index is None else result.claims[index]
        # A citation's fault explains its claim's, unless the claim is contradicted.
        told = [one for one in doubts if one is not claim or len(doubts) == 1 or claim.kind == "contradicted"]
        worst = max(doubts, key=_weight)
        text = claim and (claim.text or (answer and claim.of(answer)))
        quote = worst.evidence.quote(record) if record and worst.evidence else ""
        fault = ". ".join(dict.fromkeys(map(_fault, told)))
        problem = Problem(
            fault=shortened(fault),
            claim=shortened(text) if text else None,
            risk=worst.risk,
            evidence=shortened(quote) or None,
        )
        found.append((_weight(worst), problem))
    return [problem for _, problem in sorted(found, key=lambda one: -one[0])]


def flagged_risks(result: Result) -> list[float]:
    """Give the highest flagged risk of each sentence that has a flag, on itself or on a citation."""
    each = _doubts(result).values()
    return [max(map(_weight, doubts)) for doubts in each if any(one.verdict in FLAGS for one in doubts)]


def expected_faults(outcome: Result | Failure) -> float:
    """Add up the risks of the flagged sentences, by which answers are ranked."""
    return round(sum(flagged_risks(outcome)), 4) if isinstance(outcome, Result) else 0


def _doubts(result: Result) -> dict[int | None, list[Citation | Claim]]:
    doubts = defaultdict[int | None, list[Citation | Claim]](list)
    cited: list[tuple[int | None, Citation | Claim]] = [(citation.claim, citation) for citation in result.citations]
    for claim, one in (*cited, *enumerate(result.claims)):
        if one.verdict not in ("ok", None):
            doubts[claim].append(one)
    return doubts


def _weight(judged: Citation | Claim) -> float:
    return 0 if judged.verdict == "unchecked" else 1 if judged.risk is None else judged.risk


def _fault(judged: Citation | Claim) -> str:
    better = f"; [{judged.better_source}] supports it" if judged.better_source else ""
    if judged.verdict == "unchecked":
        subject = f"[{judged.source}] was not" if isinstance(judged, Citation) else "Not"
        return f"{subject} checked: {REASONS.get(judged.reason or '', judged.reason or 'no reason was stored')}"
    if isinstance(judged, Citation):
        missing = judged.verdict == "no_such_source"
        return (f"There is no source [{judged.source}]" if missing else f"[{judged.source}] does not back it") + better
    usual = "Its cited sources do not back it" if judged.cited else "It cites nothing, and no source backs it"
    return _KINDS.get(judged.kind or "", usual) + better


def _unmarked(result: Result) -> str | None:
    """Take the asterisks out of `marked`, for results stored without their claims' text. None if that is in doubt."""
    sharing = Counter(citation.marker for citation in result.citations)
    doubtful = (one for one in result.citations if one.verdict != "ok")
    ends = {one.marker.end if one.marker and (sharing[one.marker] == 1 or not one.end) else one.end for one in doubtful}
    stars = [end + earlier for earlier, end in enumerate(sorted(end for end in ends if end is not None))]
    if None in ends or any(result.marked[at : at + 1] != "*" for at in stars):
        return None
    return "".join(result.marked[start + 1 : end] for start, end in pairwise([-1, *stars, len(result.marked)]))
