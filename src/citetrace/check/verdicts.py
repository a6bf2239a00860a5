"""Turn scores into verdicts on citations and claims, at a detector's thresholds, and give each flag its cause."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from citetrace.check import repair
from citetrace.check.answers import Answer, Query
from citetrace.check.detector import Detector
from citetrace.check.heads import Thresholds
from citetrace.check.result import (
    BY_DETECTOR,
    Cause,
    Citation,
    Claim,
    Disagreement,
    Evidence,
    Kind,
    Result,
    Skipped,
    Status,
)
from citetrace.check.scorers.scorer import Assessed, Assessment, Findings, Score
from citetrace.io.records import Span
from citetrace.text.assertions import states_something
from citetrace.text.claims import Mention
from citetrace.text.languages import unknown_languages
from citetrace.text.skipping import may_assert
from citetrace.text.words import shortened

_SOURCES_SAMPLED = 20
_MOST_QUOTED = 3
_LONGEST_QUOTE = 50
# A replacement's risk must be under this share of the cited source's: a near tie is no reason to change an answer.
_MOST_RISK = 0.5
# Changing an answer takes more doubt than flagging it: this share of the way from the threshold to certainty.
_MARGIN = 0.07


class Rules:
    """Chooses the queries, assesses their scores at a detector's thresholds and builds the result. It runs no model."""

    def __init__(self, detector: Detector, budget: float | None = None, *, citations_only: bool = False) -> None:
        self.detector, self._thresholds = detector, detector.thresholds(budget)
        self._stamp = detector.stamp(self._thresholds)
        self._repairs = not detector.replays and not citations_only
        self.claim_threshold = self._thresholds.claim if self._repairs else None  # None if claims are not judged
        self._judges_claims = self.claim_threshold is not None
        # If a claim is flagged, a better source may replace its only citation. Reread's risks are too weak for that.
        self._follows_claims = self._judges_claims and detector.verifier is not None

    def queries(self, answer: Answer) -> list[Query]:
        """List what to score: each citation that can be read, and each claim that is judged."""
        return [*answer.citations(), *self.claims(answer)]

    def claims(self, answer: Answer) -> list[Query]:
        """List the claims that are judged and have a source to be read against."""
        return [query for query in map(answer.about_claim, answer.claims) if self._judges_claims and query.sources]

    def assess(self, query: Query, score: Score | str) -> Assessment | str:
        """Calibrate a score into risks and flags. The reason for a missing score is passed on."""
        if isinstance(score, str):
            return score
        risks = self.detector.all_risks({name: values[None] for name, values in score.signals.items()})
        citation = round(risks.citation.item(), 4)
        claim = None if risks.claim is None else round(risks.claim.item(), 4)
        flags_citation = citation >= self._thresholds.citation
        kind: Kind = "unsupported" if flags_citation else "partly_supported"
        if risks.contradiction.item() * 2 > (claim or citation):
            kind = "contradicted"
        flags_claim = (claim or 0) >= (self._thresholds.claim or 0)
        score = replace(score, evidence=query.answer.sources.placed(score.evidence))
        return Assessment(query, score, citation, claim, flags_citation, flags_claim, score.kind or kind)

    def flagged(self, answer: Answer, assessed: Assessed) -> Iterator[Query]:
        """Yield the citations and cited claims for which a better source is sought."""
        for mention in answer.parsed.mentions if self._repairs else ():
            one = answer.unreadable_reason(mention) or assessed[answer.about_citation(mention)]
            if isinstance(one, Assessment) and one.flags_citation:
                yield one.query
            elif one == "no_such_source" and mention.claim is not None:
                yield _sourceless(answer, mention)
        for query in self.claims(answer):
            if query.claim in answer.citing and isinstance(one := assessed[query], Assessment) and one.flags_claim:
                yield query

    def follow_ups(self, claim: Query, found: Findings) -> list[Query]:
        """List what else to read for a claim's cause, and for sources that disagree on it. No verdict rests on it."""
        own, answer = found.assessed[claim], claim.answer
        if not self._follows_claims or isinstance(own, str):
            return []
        if others := _others(claim, found):
            # The claim may join what two sources say, and cite only one.
            parts = joined([own, *others])
            settled = parts == claim.sources or not own.flags_claim or any(one.supports for one in others)
            return [] if settled or len(parts) < 2 else [replace(claim, sources=parts)]
        evidence = own.score.evidence
        rival = answer.sources.rival(answer.in_context[claim.claim].words.text, evidence)
        apart = [rival, *[evidence.source] * (len(claim.sources) > 1)] if rival else []
        return [replace(claim, sources=(source,)) for source in apart]

    def result(self, answer: Answer, found: Findings, warnings: list[str]) -> Result:
        """Give each citation and claim its verdict, and each flagged claim its cause."""
        assessed = found.assessed

        def others(query: Query) -> list[Assessment]:
            return found.read(found.alternatives.get(query, ()))

        mentions, text = answer.parsed.mentions, answer.record.answer
        # A result numbers only the sentences that are claims.
        numbers: dict[int | None, int] = {sentence: number for number, sentence in enumerate(answer.claims)}
        citations: list[Citation] = []
        by_claim: dict[int | None, list[Citation]] = {}
        for mention in mentions:
            one = answer.unreadable_reason(mention) or assessed[answer.about_citation(mention)]
            earlier = by_claim.setdefault(mention.claim, [])
            taken = {citation.better_source for citation in earlier if citation.source != mention.source}
            query = one.query if isinstance(one, Assessment) else _sourceless(answer, mention)
            free = [other for other in others(query) if other.query.sources[0] not in taken]
            earlier.append(self._citation(mention, numbers.get(mention.claim), one, free))
            citations.append(earlier[-1])
        queries = list(map(answer.about_claim, answer.claims))
        claims = [self._claim(query, by_claim.get(query.claim, []), assessed, others(query)) for query in queries]
        claims = [_with_cause(claim, query, found) for claim, query in zip(claims, queries, strict=True)]
        disagreements = list(filter(None, (_disagreement(*one, found) for one in enumerate(queries))))
        named = [key for one in citations for key in (one.source, one.better_source) if key]
        named += [quote.source for one in disagreements for quote in (one.supports, one.contradicts)]
        verdicts = [claim.verdict for claim in claims]
        return Result(
            id=answer.record.id,
            detector=self._stamp,
            citations=citations,
            claims=claims,
            marked=repair.mark(text, (m for m, c in zip(mentions, citations, strict=True) if c.verdict != "ok")),
            repaired=repair.repoint(answer, citations) if self._repairs else None,
            warnings=warnings,
            status=_status(answer, [*citations, *claims]),
            score=round(verdicts.count("ok") / len(verdicts), 4) if set(verdicts) - {None, "unchecked"} else None,
            parts=repair.cut_into_parts(answer, citations, claims, Span(start=0, end=len(text))),
            skipped=[Skipped.model_validate(one, from_attributes=True) for one in answer.skipped],
            disagreements=disagreements if self._follows_claims else None,
            origins={key: answer.sources[key].origin for key in dict.fromkeys(named) if key in answer.sources},
        )

    def _citation(
        self, mention: Mention, claim: int | None, one: Assessment | str, others: list[Assessment]
    ) -> Citation:
        span = mention.span
        fields: dict[str, Any] = {"source": mention.source, "marker": mention.marker, "claim": claim}
        fields |= {"start": span and span.start, "end": span and span.end}
        if isinstance(one, Assessment):
            flagged = one.flags_citation
            better = _better_for_citation(one.citation_risk, others, self._thresholds) if flagged else None
            if self._follows_claims and not better and not one.query.co_cited and (flagged or one.flags_claim):
                better = _better_for_claim(max(one.citation_risk, one.claim_risk or 0), others, self._thresholds)
            fields["verdict"] = "wrong_source" if better else "suspect" if flagged else "ok"
            fields |= {"risk": one.citation_risk, "evidence": one.score.evidence, "decided_by": one.decided_by}
            fields["signals"] = one.score.summary()
        elif one == "no_such_source":
            better, fields["verdict"] = _better_for_citation(1.0, others, self._thresholds), one
        else:
            return Citation(**fields, verdict="unchecked", reason=one)
        if better:
            fields |= {"better_source": better.query.sources[0], "evidence": better.score.evidence}
        return Citation(**fields)

    def _claim(self, query: Query, citations: list[Citation], assessed: Assessed, others: list[Assessment]) -> Claim:
        span = query.answer.parsed.sentences[query.claim].span
        fields: dict[str, Any] = {"start": span.start, "end": span.end, "cited": bool(citations)}
        fields["text"] = span.of(query.answer.record.answer)
        if not self._judges_claims:
            return Claim(**fields)
        verdicts = {citation.verdict for citation in citations}
        repointed = next((citation.better_source for citation in citations if citation.better_source), None)
        if verdicts == {"no_such_source"}:
            return Claim(**fields, verdict="no_such_source", kind="unsupported", better_source=repointed)
        one = assessed[query] if query.sources else next((c.reason for c in citations if c.reason), "empty_source")
        if isinstance(one, str):
            return Claim(**fields, verdict="unchecked", reason=one)
        # A claim is at least as doubtful as the best of its citations.
        risks = [citation.risk for citation in citations if citation.risk is not None]
        risk, evidence = max(one.claim_risk or 0, min(risks, default=0)), one.score.evidence
        fields["decided_by"] = one.decided_by
        if not one.flags_claim and (not citations or "ok" in verdicts or one.decided_by != BY_DETECTOR):
            to_cite = None if citations else evidence.source
            return Claim(**fields, verdict="ok", risk=risk, unsupported=[], better_source=to_cite, evidence=evidence)
        if "unchecked" in verdicts:  # what could not be read may hold the rest
            return Claim(**fields, verdict="unchecked", reason=next(c.reason for c in citations if c.reason))
        better = _better_for_claim(risk, others, self._thresholds)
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

    def warnings(self, answer: Answer) -> Iterator[str]:
        """Warn of what was not checked, and of a language in which the detector is not known to work."""
        if not answer.parsed.mentions:
            checked = self._judges_claims and answer.claims
            yield "no citations were found" + ("" if checked else ", so nothing was checked")
        yield from _cautions(answer)
        known = self.detector.fitted_on.languages
        texts = [answer.record.answer, *(source.text for source in answer.record.sources[:_SOURCES_SAMPLED])]
        if foreign := unknown_languages(texts, known):
            yield (
                f"some text seems to be in {' and '.join(foreign)}, but the detector is known to work only in "
                f"{', '.join(known)}, so risks may be off"
            )


def _sourceless(answer: Answer, mention: Mention) -> Query:
    """Make the query that stands for a citation whose source cannot be read."""
    return Query(answer, -1, ()) if mention.claim is None else replace(answer.about_citation(mention), sources=())


def _better_for_citation(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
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


def _better_for_claim(risk: float, read: Iterable[Assessment], thresholds: Thresholds) -> Assessment | None:
    """Choose the other source that clearly lowers a claim's risk."""
    return _better_for_citation(1.0, (one for one in read if (one.claim_risk or 0) < risk * _MOST_RISK), thresholds)


def _citations(claim: Query) -> list[Query]:
    answer = claim.answer
    return [
        _sourceless(answer, mention) if answer.unreadable_reason(mention) else answer.about_citation(mention)
        for mention in answer.citing.get(claim.claim, ())
    ]


def _others(claim: Query, found: Findings) -> list[Assessment]:
    """List how a sentence fared against other sources than it cites, whether it or a citation of it was flagged."""
    return found.read(other for doubted in (claim, *_citations(claim)) for other in found.alternatives.get(doubted, ()))


def _with_cause(claim: Claim, query: Query, found: Findings) -> Claim:
    """Say why a claim was flagged. Support elsewhere outranks a contradiction, which outranks silence."""
    if claim.verdict in (None, "ok", "unchecked"):
        return claim
    own = found.read([query])
    others = [*_others(query, found), *found.read(found.follow_ups.get(query, ()))]
    sound = [one for one in others if claim.cited and clearly_supports(one, claim.risk)]
    against = [one for one in own if one.kind == "contradicted"] + [one for one in others if one.contradicts]
    cause: Cause = "miscited" if sound or claim.better_source else "contradicted" if against else "uncovered"
    evidence: Evidence | None = None
    if claim.better_source:
        evidence = next((one.score.evidence for one in others if one.query.sources == (claim.better_source,)), None)
    elif sound or against:
        evidence = (min(sound, key=lambda one: one.claim_risk or 0) if sound else against[0]).score.evidence
    return claim.model_copy(update={"cause": cause, "cause_evidence": evidence})


def joined(read: Iterable[Assessment]) -> tuple[str, ...]:
    """List the sources that back at least a part of a claim."""
    return tuple(dict.fromkeys(source for one in read if not one.flags_citation for source in one.query.sources))


def clearly_supports(one: Assessment, risk: float | None) -> bool:
    """Say whether other text backs a claim that was flagged at `risk`, by more than a near tie at the threshold."""
    return one.supports and (one.claim_risk or 0) < (risk or 1) * _MOST_RISK


def _disagreement(number: int, claim: Query, found: Findings) -> Disagreement | None:
    """Find a source that supports a claim and another that contradicts it, among those that were read alone."""
    read = [*found.read([claim, *_citations(claim), *found.follow_ups.get(claim, ())]), *_others(claim, found)]
    alone = [one for one in read if len(one.query.sources) == 1 and not one.query.part]
    sound, against = (
        [one.score.evidence for one in alone if getattr(one, does)] for does in ("supports", "contradicts")
    )
    if not (sound and against):
        return None
    quote = claim.answer.sources.quote
    return Disagreement(claim=number, supports=quote(sound[0]), contradicts=quote(against[0]))


def _status(answer: Answer, judged: Iterable[Citation | Claim]) -> Status:
    """Sum up the verdicts. A flag outranks what was not checked."""
    if not (verdicts := {one.verdict for one in judged} - {None}):
        return "abstained" if answer.abstains else "unchecked"
    return "flagged" if verdicts - {"ok", "unchecked"} else "passed" if verdicts == {"ok"} else "unchecked"


def _cautions(answer: Answer) -> Iterator[str]:
    """Warn of unreadable files, of citations that lead nowhere, and of skipped text that may state something."""
    text, sources = answer.record.answer, answer.record.sources
    yield from (f"{one.file or one.id} was not read: {one.unreadable}" for one in sources if one.unreadable)
    yield from filter(None, dict.fromkeys(_cause(answer, mention) for mention in answer.parsed.mentions))
    if strays := [_quoted(span.of(text)) for span in answer.parsed.strays]:
        yield f"what looks like a citation names no source: {_some(strays)}"
    words = {one: text[one.start : one.end] if one.unexplained is None else one.unexplained for one in answer.skipped}
    doubtful = (one for one in words if may_assert(words[one], one.reason, answer.record.question))
    likeliest = sorted(doubtful, key=lambda one: not states_something(words[one]))
    if telling := [f"{_quoted(text[one.start : one.end])} ({one.reason})" for one in likeliest]:
        yield f"skipped, though it may state something: {_some(telling)}"


def _cause(answer: Answer, mention: Mention) -> str | None:
    reason, cited = answer.unreadable_reason(mention), mention.cited
    if reason == "ambiguous_source" and cited:
        return f"{_quoted(mention.source)} could be any of {_some([one.file or one.id for one in cited.sources])}"
    if reason != "no_such_source" or mention.problem:
        return None
    if cited and (source := answer.record.source(mention.source)):
        return f"{source.file or source.id} has no page {cited.pages[0]}; it has {len(source.page_starts or ())}"
    if mention.source == "0" and answer.record.source("1"):
        return "the answer cites source 0, so it may count from 0; if so, give --first-id 0"
    return None


def _some(items: Sequence[str]) -> str:
    more = len(items) - _MOST_QUOTED
    return ", ".join(items[:_MOST_QUOTED]) + (f" and {more:,} more" if more > 0 else "")


def _quoted(text: str) -> str:
    return f"“{shortened(text[: _LONGEST_QUOTE * 4], _LONGEST_QUOTE)}”"
