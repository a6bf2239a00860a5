"""From answers to results, by one detector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from citetrace.check import repair
from citetrace.check.answers import Answer, Query
from citetrace.check.assessments import Assessment, Assessor
from citetrace.check.detector import Detector
from citetrace.check.evidence import closest_sentence, unsupported_words
from citetrace.check.features import summarise
from citetrace.check.matching import require_own_model
from citetrace.check.reader import Reader
from citetrace.check.readings import Reading
from citetrace.check.reread import Rereader
from citetrace.results import Citation, Claim, Evidence, Result
from citetrace.text.claims import Mention
from citetrace.text.languages import guess_language
from citetrace.text.rewriting import mark, repoint

_SOURCES_SAMPLED = 20


class Verdicts:
    """Refuses any model but the detector's own. Claims and repair need a detector that rereads."""

    def __init__(
        self, detector: Detector, reader: Reader, *, max_false_alarms: float | None = None, citations_only: bool = False
    ) -> None:
        require_own_model(detector, reader.model)
        self._detector, self._reader = detector, reader
        self._rereader = reader.way if isinstance(reader.way, Rereader) else None
        self._thresholds = detector.thresholds(max_false_alarms)
        self._stamp = detector.stamp(self._thresholds)
        self._repairs = self._rereader is not None and not citations_only
        self._judges_claims = self._repairs and detector.claims is not None
        self._characters = detector.reading.passage_characters if detector.reading.way == "reread" else None
        self._warnings = []
        if reader.model.precision not in (detector.model.precision, "float32"):
            self._warnings.append(
                f"the model runs in {reader.model.precision} but the detector was fitted in "
                f"{detector.model.precision}, so risks may be off"
            )

    def results(self, answers: Sequence[Answer], replayed: Sequence[Sequence[Reading]] | None = None) -> list[Result]:
        """`replayed` holds each citation's reading, if a replay has been made already."""
        assessor = Assessor(self._detector, self._rereader)
        if self._rereader:
            assessor.read(query for answer in answers for query in self._queries(answer))
            firsts = [[a.obstacle(m) or assessor[a.about_citation(m)] for m in a.parsed.mentions] for a in answers]
        else:
            readings = self._reader.read(answers) if replayed is None else replayed
            firsts = [
                [r.reason or assessor.add(a.about_citation(m), r) for m, r in zip(a.parsed.mentions, of_a, strict=True)]
                for a, of_a in zip(answers, readings, strict=True)
            ]
        doubts = [
            d for answer, first in zip(answers, firsts, strict=True) for d in self._doubts(answer, first, assessor)
        ]
        options = {doubt: repair.candidates(doubt) for doubt in doubts}
        assessor.read(query for queries in options.values() for query in queries)
        others = {d: [one for q in qs if not isinstance(one := assessor[q], str)] for d, qs in options.items()}
        return [self._result(answer, first, assessor, others) for answer, first in zip(answers, firsts, strict=True)]

    def _queries(self, answer: Answer) -> Iterator[Query]:
        yield from (answer.about_citation(m) for m in answer.parsed.mentions if not answer.obstacle(m))
        if self._judges_claims:
            yield from (query for claim in answer.claims if (query := answer.about_claim(claim)).sources)

    def _doubts(self, answer: Answer, first: Sequence[Assessment | str], assessor: Assessor) -> Iterator[Query]:
        """What a better source is sought for."""
        if not self._repairs:
            return
        for mention, one in zip(answer.parsed.mentions, first, strict=True):
            if isinstance(one, Assessment) and one.citation_risk >= self._thresholds.citation:
                yield one.query
            elif one == "no_such_source" and mention.claim is not None:
                yield _sourceless(answer, mention)
        for claim in answer.citing if self._judges_claims else ():
            if (query := answer.about_claim(claim)).sources and self._flags_claim(assessor[query]):
                yield query

    def _flags_claim(self, one: Assessment | str) -> bool:
        return not isinstance(one, str) and (one.claim_risk or 0) >= (self._thresholds.claim or 0)

    def _result(
        self,
        answer: Answer,
        first: Sequence[Assessment | str],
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
            warnings=[*self._warnings, *self._warnings_of(answer)],
        )

    def _citation(
        self, mention: Mention, claim: int | None, one: Assessment | str, others: list[Assessment]
    ) -> Citation:
        span = mention.span
        fields: dict[str, Any] = {"source": mention.source, "marker": mention.marker, "claim": claim}
        fields |= {"start": span and span.start, "end": span and span.end}
        if isinstance(one, Assessment):
            flagged = one.citation_risk >= self._thresholds.citation
            better = repair.better_for_citation(one.citation_risk, others, self._thresholds) if flagged else None
            fields["verdict"] = "wrong_source" if better else "suspect" if flagged else "ok"
            fields |= {"risk": one.citation_risk, "signals": summarise(one.signals), "evidence": self._evidence(one)}
        elif one == "no_such_source":
            better, fields["verdict"] = repair.better_for_citation(1.0, others, self._thresholds), one
        else:
            return Citation(**fields, verdict="unchecked", reason=one)
        if better:
            fields |= {"better_source": better.query.sources[0], "evidence": self._evidence(better)}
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
            return Claim(**fields, verdict="no_such_source", better_source=repointed)
        one = assessor[query] if query.sources else next((c.reason for c in citations if c.reason), "empty_source")
        if isinstance(one, str):
            return Claim(**fields, verdict="unchecked", reason=one)
        # A claim is at least as doubtful as the best of its citations.
        risks = [citation.risk for citation in citations if citation.risk is not None]
        risk, evidence = max(one.claim_risk or 0, min(risks, default=0)), self._evidence(one)
        if not self._flags_claim(one) and (not citations or "ok" in verdicts):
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
            unsupported=unsupported_words(query, one.reading, contradicted=one.contradicted),
            better_source=source,
            evidence=self._evidence(better) if better else citations[0].evidence if source else evidence,
        )

    def _evidence(self, one: Assessment) -> Evidence:
        return closest_sentence(one.query.text, one.query.passage(self._characters), one.reading)

    def _warnings_of(self, answer: Answer) -> Iterator[str]:
        if not answer.parsed.mentions:
            checked = self._judges_claims and answer.claims
            yield "no citations were found" + ("" if checked else ", so nothing was checked")
        known = self._detector.fitted_on.languages
        texts = [answer.record.answer, *(source.text for source in answer.record.sources[:_SOURCES_SAMPLED])]
        if known and (foreign := sorted({guess for guess in map(guess_language, texts) if guess} - set(known))):
            yield (
                f"some text seems to be in {' and '.join(foreign)}, but the detector was fitted on the language "
                f"{' and '.join(known)}, so risks may be off"
            )


def _sourceless(answer: Answer, mention: Mention) -> Query:
    """Stands for a citation that names nothing readable."""
    return Query(answer, -1, ()) if mention.claim is None else replace(answer.about_citation(mention), sources=())
