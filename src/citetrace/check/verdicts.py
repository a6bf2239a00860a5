"""From answers to results, by one detector."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from citetrace.check import repair
from citetrace.check.answers import Answer, Query
from citetrace.check.detector import Detector, Heads, Thresholds
from citetrace.check.repair import mark, repoint
from citetrace.check.result import LOCAL, Citation, Claim, Kind, Result
from citetrace.check.scorers.scorer import Assessment, Score, Scorer, score_together, summarise
from citetrace.errors import CitetraceError
from citetrace.text.claims import Mention
from citetrace.text.languages import unknown_languages

_SOURCES_SAMPLED = 20


class Assessor:
    """Keeps what it has assessed, so make one for each batch."""

    def __init__(self, heads: Heads, thresholds: Thresholds, scorers: Sequence[Scorer]) -> None:
        self._heads, self._thresholds, self._scorers = heads, thresholds, scorers
        self._made: dict[Query, Assessment | str] = {}

    def read(self, queries: Iterable[Query]) -> None:
        """Score queries together, so that they share passes and passages."""
        if fresh := [query for query in dict.fromkeys(queries) if query not in self._made]:
            for query, score in zip(fresh, score_together(self._scorers, fresh), strict=True):
                self._made[query] = score if isinstance(score, str) else self._assess(query, score)

    def overrule(self, query: Query, fault: Kind | None, judge: str) -> None:
        """Take a judge's word on a claim, which is also its word on a citation that stands alone. Risks stay."""
        answer = query.answer
        cited = (answer.about_citation(m) for m in answer.citing.get(query.claim, ()) if not answer.obstacle(m))
        for same in {query, *(one for one in cited if not one.beside)}:
            if isinstance(one := self._made[same], Assessment):
                flags = one.flags_citation if fault == "partly_supported" else fault is not None
                self._made[same] = replace(
                    one, flags_citation=flags, flags_claim=fault is not None, kind=fault or one.kind, decided_by=judge
                )

    def __getitem__(self, query: Query) -> Assessment | str:
        """A string is the reason why it could not be read."""
        return self._made[query]

    def _assess(self, query: Query, score: Score) -> Assessment:
        risks = self._heads.all_risks({name: values[None] for name, values in score.signals.items()})
        citation = round(risks.citation.item(), 4)
        claim = None if risks.claim is None else round(risks.claim.item(), 4)
        flags_citation = citation >= self._thresholds.citation
        kind: Kind = "unsupported" if flags_citation else "partly_supported"
        if risks.contradiction.item() * 2 > (claim or citation):
            kind = "contradicted"
        flags_claim = (claim or 0) >= (self._thresholds.claim or 0)
        return Assessment(query, score, citation, claim, flags_citation, flags_claim, score.kind or kind)


class Verdicts:
    def __init__(
        self,
        detector: Detector,
        *,
        max_false_alarms: float | None = None,
        citations_only: bool = False,
        escalation: Any = None,
    ) -> None:
        self._detector, self._escalation = detector, escalation
        self._thresholds = detector.thresholds(max_false_alarms)
        self._stamp = detector.stamp(self._thresholds)
        self._repairs = not detector.replays and not citations_only
        self._judges_claims = self._repairs and detector.claims is not None
        # A lone citation moves with its claim. Without a verifier, a claim's risk is too weak a reason for that.
        self._follows_claims = self._judges_claims and detector.verifier is not None
        if escalation and not self._judges_claims:
            raise CitetraceError("a second opinion is for claims, so it needs a detector that judges them, in full")

    def results(
        self, answers: Sequence[Answer], scorers: Sequence[Scorer], warnings: Sequence[str] = ()
    ) -> list[Result]:
        """Score, ask for a second opinion, seek better sources, and decide. `warnings` go on every result."""
        assessor = Assessor(self._detector, self._thresholds, scorers)
        assessor.read(query for answer in answers for query in self._queries(answer))
        notes = [[*warnings, *self._warnings_of(answer), *self._escalate(answer, assessor)] for answer in answers]
        firsts = [[a.obstacle(m) or assessor[a.about_citation(m)] for m in a.parsed.mentions] for a in answers]
        doubts = [
            d for answer, first in zip(answers, firsts, strict=True) for d in self._doubts(answer, first, assessor)
        ]
        options = {doubt: scorers[0].alternatives(doubt) for doubt in dict.fromkeys(doubts)}
        assessor.read(query for queries in options.values() for query in queries)
        others = {d: [one for q in qs if not isinstance(one := assessor[q], str)] for d, qs in options.items()}
        return [self._result(*parts, assessor, others) for parts in zip(answers, firsts, notes, strict=True)]

    def _queries(self, answer: Answer) -> Iterator[Query]:
        yield from (answer.about_citation(m) for m in answer.parsed.mentions if not answer.obstacle(m))
        yield from self._claims(answer)

    def _claims(self, answer: Answer) -> list[Query]:
        return [
            query for claim in answer.claims if self._judges_claims and (query := answer.about_claim(claim)).sources
        ]

    def _escalate(self, answer: Answer, assessor: Assessor) -> list[str]:
        if self._escalation is None or self._thresholds.claim is None:
            return []
        return list(self._escalation.review(self._claims(answer), assessor, self._thresholds.claim))

    def _doubts(self, answer: Answer, first: Sequence[Assessment | str], assessor: Assessor) -> Iterator[Query]:
        """What a better source is sought for."""
        if not self._repairs:
            return
        for mention, one in zip(answer.parsed.mentions, first, strict=True):
            if isinstance(one, Assessment) and one.flags_citation:
                yield one.query
            elif one == "no_such_source" and mention.claim is not None:
                yield _sourceless(answer, mention)
        for query in self._claims(answer):
            if query.claim in answer.citing and isinstance(one := assessor[query], Assessment) and one.flags_claim:
                yield query

    def _result(
        self,
        answer: Answer,
        first: Sequence[Assessment | str],
        warnings: list[str],
        assessor: Assessor,
        others: dict[Query, list[Assessment]],
    ) -> Result:
        mentions, text = answer.parsed.mentions, answer.record.answer
        numbers: dict[int | None, int] = {sentence: number for number, sentence in enumerate(answer.claims)}
        citations: list[Citation] = []
        by_claim: dict[int | None, list[Citation]] = {}
        for mention, one in zip(mentions, first, strict=True):
            earlier = by_claim.setdefault(mention.claim, [])
            taken = {citation.better_source for citation in earlier if citation.source != mention.source}
            doubt = one.query if isinstance(one, Assessment) else _sourceless(answer, mention)
            free = [other for other in others.get(doubt, ()) if other.query.sources[0] not in taken]
            earlier.append(self._citation(mention, numbers.get(mention.claim), one, free))
            citations.append(earlier[-1])
        return Result(
            id=answer.record.id,
            detector=self._stamp,
            citations=citations,
            claims=[self._claim(answer, claim, by_claim.get(claim, []), assessor, others) for claim in answer.claims],
            marked=mark(text, (m for m, c in zip(mentions, citations, strict=True) if c.verdict != "ok")),
            repaired=repoint(text, mentions, [c.better_source for c in citations]) if self._repairs else None,
            warnings=warnings,
        )

    def _citation(
        self, mention: Mention, claim: int | None, one: Assessment | str, others: list[Assessment]
    ) -> Citation:
        span = mention.span
        fields: dict[str, Any] = {"source": mention.source, "marker": mention.marker, "claim": claim}
        fields |= {"start": span and span.start, "end": span and span.end}
        if isinstance(one, Assessment):
            flagged = one.flags_citation
            better = repair.better_for_citation(one.citation_risk, others, self._thresholds) if flagged else None
            if self._follows_claims and not better and not one.query.beside and (flagged or one.flags_claim):
                better = repair.better_for_claim(max(one.citation_risk, one.claim_risk or 0), others, self._thresholds)
            fields["verdict"] = "wrong_source" if better else "suspect" if flagged else "ok"
            fields |= {"risk": one.citation_risk, "evidence": one.score.evidence, "decided_by": one.decided_by}
            fields["signals"] = summarise(one.score.signals)
        elif one == "no_such_source":
            better, fields["verdict"] = repair.better_for_citation(1.0, others, self._thresholds), one
        else:
            return Citation(**fields, verdict="unchecked", reason=one)
        if better:
            fields |= {"better_source": better.query.sources[0], "evidence": better.score.evidence}
        return Citation(**fields)

    def _claim(
        self,
        answer: Answer,
        claim: int,
        citations: list[Citation],
        assessor: Assessor,
        others: dict[Query, list[Assessment]],
    ) -> Claim:
        span = answer.parsed.claims[claim].span
        fields: dict[str, Any] = {"start": span.start, "end": span.end, "cited": bool(citations)}
        if not self._judges_claims:
            return Claim(**fields)
        query, verdicts = answer.about_claim(claim), {citation.verdict for citation in citations}
        repointed = next((citation.better_source for citation in citations if citation.better_source), None)
        if verdicts == {"no_such_source"}:
            return Claim(**fields, verdict="no_such_source", kind="unsupported", better_source=repointed)
        one = assessor[query] if query.sources else next((c.reason for c in citations if c.reason), "empty_source")
        if isinstance(one, str):
            return Claim(**fields, verdict="unchecked", reason=one)
        # A claim is at least as doubtful as the best of its citations.
        risks = [citation.risk for citation in citations if citation.risk is not None]
        risk, evidence = max(one.claim_risk or 0, min(risks, default=0)), one.score.evidence
        fields["decided_by"] = one.decided_by
        if not one.flags_claim and (not citations or "ok" in verdicts or one.decided_by != LOCAL):
            to_cite = None if citations else evidence.source
            return Claim(**fields, verdict="ok", risk=risk, unsupported=[], better_source=to_cite, evidence=evidence)
        if "unchecked" in verdicts:  # what could not be read may hold the rest
            return Claim(**fields, verdict="unchecked", reason=next(c.reason for c in citations if c.reason))
        better = repair.better_for_claim(risk, others.get(query, ()), self._thresholds)
        source = better.query.sources[0] if better else repointed if len(citations) == 1 else None
        return Claim(
            **fields,
            verdict="wrong_source" if source else "suspect",
            risk=risk,
            kind=one.kind,
            unsupported=one.doubted_words,
            better_source=source,
            evidence=better.score.evidence if better else citations[0].evidence if source else evidence,
        )

    def _warnings_of(self, answer: Answer) -> Iterator[str]:
        if not answer.parsed.mentions:
            checked = self._judges_claims and answer.claims
            yield "no citations were found" + ("" if checked else ", so nothing was checked")
        known = self._detector.fitted_on.languages
        texts = [answer.record.answer, *(source.text for source in answer.record.sources[:_SOURCES_SAMPLED])]
        if foreign := unknown_languages(texts, known):
            yield (
                f"some text seems to be in {' and '.join(foreign)}, but the detector was measured only on "
                f"{', '.join(known)}, so risks may be off"
            )


def _sourceless(answer: Answer, mention: Mention) -> Query:
    """Stands for a citation that names nothing readable."""
    return Query(answer, -1, ()) if mention.claim is None else replace(answer.about_citation(mention), sources=())
