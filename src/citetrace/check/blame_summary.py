"""Add up stored results' causes as retriever against generator, and name the sources that cause trouble."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from typing import Generic, TypeVar

from citetrace.check.causes import OF_CLAIMS, OF_REFERENCE, SIDES, Finding, Side, finding_of, finding_of_reference
from citetrace.check.result import FLAGS, Origin, Quote, Result
from citetrace.io.records import Failure, Frozen
from citetrace.stats import Estimate, wilson
from citetrace.text.words import shortened

_LISTED = 10
_OFTEN = 2  # answers
_MOST_KEPT = 20_000  # entries of each list, while counting


class Share(Frozen):
    """A count, and its share with a 95% interval that allows for the claims of one answer being alike."""

    count: int
    share: Estimate


class Causes(Frozen):
    """Some faults, by who is to blame and by the keys of a table in `causes.py`."""

    total: int
    sides: dict[Side, Share]
    findings: dict[str, Share]  # those that occur


class ReferenceBlame(Frozen):
    """What became of the claims of reference answers."""

    claims: int
    stated: Share
    absent: Causes | None


class MiscitedSource(Frozen):
    """A source that is cited for what it does not support."""

    name: str
    citations: int
    flagged: Share


class MissedSource(Frozen):
    """A document of the corpus that was needed and not retrieved."""

    name: str
    answers: int
    says: str


class DisagreeingSources(Frozen):
    """Two sources, with what each says in the first answer in which they disagree."""

    names: tuple[str, str]
    say: tuple[str, str]
    answers: int
    first_id: str | None


class Blame(Frozen):
    """Who is to blame for a file's flags. A list holds the ten worst, and is None if no result was searched for it."""

    flagged: Causes | None
    without_cause: int  # flagged claims that were stored with none
    stray_citations: int
    uncited_claims: int
    reference: ReferenceBlame | None
    miscited_sources: list[MiscitedSource] | None
    missed_sources: list[MissedSource] | None
    disagreeing_sources: list[DisagreeingSources] | None
    lists_are_complete: bool  # if not, rare sources were forgotten on the way and counts may be low


@dataclass(slots=True)
class _Ratio:
    """Running sums over answers, each with x of n."""

    x: int = 0
    n: int = 0
    xx: int = 0
    xn: int = 0
    nn: int = 0
    answers: int = 0  # with any x

    def add(self, x: int, n: int) -> None:
        self.x, self.n, self.answers = self.x + x, self.n + n, self.answers + (x > 0)
        self.xx, self.xn, self.nn = self.xx + x * x, self.xn + x * n, self.nn + n * n

    def share(self) -> Share:
        """Give Wilson's interval at the effective size p (1 - p) / var(p), where var(p) = sum (x - p n)^2 / (sum n)^2.

        If all or none are counted, an answer's claims are taken to be wholly alike.
        """
        p = self.x / self.n
        spread = self.xx - 2 * p * self.xn + p * p * self.nn
        size = self.n**2 / self.nn if p in (0, 1) else min(self.n, p * (1 - p) * self.n**2 / max(spread, 1e-9))
        return Share(count=self.x, share=wilson(p, size))


class _Findings:
    """Counts the rows of one table of findings."""

    def __init__(self, table: Mapping[str, Finding]) -> None:
        self._table = table
        self._sides, self._rows = {side: _Ratio() for side in SIDES}, {key: _Ratio() for key in table}

    def add(self, findings: Iterable[Finding | None]) -> None:
        if found := list(filter(None, findings)):
            for side, ratio in self._sides.items():
                ratio.add(sum(one.side == side for one in found), len(found))
            for key, ratio in self._rows.items():
                ratio.add(found.count(self._table[key]), len(found))

    def summary(self) -> Causes | None:
        if not (total := self._sides["unknown"].n):
            return None
        sides = {side: ratio.share() for side, ratio in self._sides.items()}
        return Causes(total=total, sides=sides, findings={key: one.share() for key, one in self._rows.items() if one.x})


_Entry = TypeVar("_Entry")


@dataclass
class _Ranking(Generic[_Entry]):
    """A ratio for each source, beside the first thing seen of it. When full, it forgets the half with fewest faults."""

    entries: dict[object, tuple[_Entry, _Ratio]] = field(default_factory=dict)
    was_searched: bool = False
    is_complete: bool = True

    def add(self, key: object, first: _Entry, x: int = 1, n: int = 1) -> None:
        if key not in self.entries and len(self.entries) >= _MOST_KEPT:
            kept = nlargest(_MOST_KEPT // 2, self.entries.items(), key=lambda item: (item[1][1].x, item[1][1].n))
            self.entries, self.is_complete = dict(kept), False
        self.entries.setdefault(key, (first, _Ratio()))[1].add(x, n)

    def worst(self, answers: int, by: Callable[[_Ratio], float]) -> list[tuple[_Entry, _Ratio]]:
        often = (entry for entry in self.entries.values() if entry[1].answers >= answers)
        return nlargest(_LISTED, often, key=lambda entry: by(entry[1]))


class BlameTally:
    """Gathers a `Blame` in bounded memory. It runs no model."""

    def __init__(self) -> None:
        self._flagged, self._absent, self._stated = _Findings(OF_CLAIMS), _Findings(OF_REFERENCE), _Ratio()
        self._without_cause = self._stray = self._uncited = 0
        self._miscited, self._missed = _Ranking[str](), _Ranking[MissedSource]()
        self._disagreeing = _Ranking[DisagreeingSources]()

    def add(self, result: Result | Failure) -> None:
        """Count one answer. A failure has nothing to count."""
        if isinstance(result, Failure):
            return
        self._flagged.add(map(finding_of, result.claims))
        self._without_cause += sum(claim.verdict in FLAGS and claim.cause is None for claim in result.claims)
        self._uncited += sum(claim.verdict == "ok" and not claim.cited for claim in result.claims)
        flagged = (one.claim for one in result.citations if one.verdict in FLAGS and one.claim is not None)
        passing = {index for index, claim in enumerate(result.claims) if claim.verdict == "ok"}
        self._stray += sum(claim in passing for claim in flagged)
        if read := [one for one in result.reference_claims or () if one.in_answer is not None]:
            self._stated.add(sum(one.in_answer is True for one in read), len(read))
            self._absent.add(map(finding_of_reference, read))
        self._add_citations(result)
        self._add_unretrieved(result)
        self._add_disagreements(result)

    def summary(self) -> Blame:
        """Give the totals so far. Miscited sources are ranked by the low end of their interval."""
        reference = None
        if self._stated.n:
            reference = ReferenceBlame(
                claims=self._stated.n, stated=self._stated.share(), absent=self._absent.summary()
            )
        miscited = [
            MiscitedSource(name=name, citations=ratio.n, flagged=ratio.share())
            for name, ratio in self._miscited.worst(_OFTEN, lambda ratio: ratio.share().share.low)
        ]
        return Blame(
            flagged=self._flagged.summary(),
            without_cause=self._without_cause,
            stray_citations=self._stray,
            uncited_claims=self._uncited,
            reference=reference,
            miscited_sources=miscited if self._miscited.was_searched else None,
            missed_sources=_commonest(self._missed),
            disagreeing_sources=_commonest(self._disagreeing),
            lists_are_complete=all(one.is_complete for one in (self._miscited, self._missed, self._disagreeing)),
        )

    def _add_citations(self, result: Result) -> None:
        self._miscited.was_searched |= result.origins is not None
        cited, flagged = Counter[Origin](), Counter[Origin]()
        for citation in result.citations:
            if (origin := (result.origins or {}).get(citation.source)) and citation.verdict != "unchecked":
                cited[origin] += 1
                flagged[origin] += citation.verdict != "ok"
        for origin, citations in cited.items():
            self._miscited.add(origin.key, origin.name, flagged[origin], citations)

    def _add_unretrieved(self, result: Result) -> None:
        found = [one.unretrieved for ones in (result.claims, result.reference_claims or ()) for one in ones]
        self._missed.was_searched |= any(quotes is not None for quotes in found)
        for key, quote in {_document(quote): quote for quotes in found for quote in quotes or ()}.items():
            self._missed.add(key, MissedSource(name=key, answers=0, says=shortened(quote.text)))

    def _add_disagreements(self, result: Result) -> None:
        self._disagreeing.was_searched |= result.disagreements is not None
        pairs, origins = {}, result.origins or {}
        for one in result.disagreements or ():
            if (first := origins.get(one.supports.source)) and (second := origins.get(one.contradicts.source)):
                names, say = (first.name, second.name), (shortened(one.supports.text), shortened(one.contradicts.text))
                entry = DisagreeingSources(names=names, say=say, answers=0, first_id=result.id)
                pairs[frozenset((first.key, second.key))] = entry
        for key, entry in pairs.items():
            self._disagreeing.add(key, entry)


_Counted = TypeVar("_Counted", MissedSource, DisagreeingSources)


def _commonest(ranking: _Ranking[_Counted]) -> list[_Counted] | None:
    worst = ranking.worst(1, lambda ratio: ratio.answers)
    return [one.model_copy(update={"answers": ratio.answers}) for one, ratio in worst] if ranking.was_searched else None


def _document(quote: Quote) -> str:
    """A candidate's id holds only within its record, so a passage with no other name goes by its text."""
    return quote.url or quote.file or quote.title or f"“{shortened(quote.text)}”"
