"""Tell the retriever's faults from the generator's, by a corpus and by a record's reference answer."""

from dataclasses import dataclass, replace
from functools import cached_property

from citetrace.check.answers import Answer, Query
from citetrace.check.corpus import Corpus, CorpusPassage, as_retrieved
from citetrace.check.result import Evidence, Quote, ReferenceClaim, Result
from citetrace.check.retrieval import Indexed
from citetrace.check.scorers.loading import Models
from citetrace.check.scorers.scorer import Assessment, Findings, score_together
from citetrace.check.verdicts import Rules, clearly_supports, joined
from citetrace.errors import CitetraceError
from citetrace.io.records import Source
from citetrace.text.sentences import has_words
from citetrace.text.words import stems

# Candidates are new with each record, so fewer of their statements are worth embedding than of a corpus.
_MOST_EMBEDDED = 300
_FEWEST_WORDS = 4  # to search by; a shorter claim is searched for with its context
_ANSWER = "\0answer"  # its key, when it is read as a source


@dataclass(frozen=True)
class Inquiry:
    """Looks beyond what one answer was written from. It changes no verdict."""

    answer: Answer
    rules: Rules
    models: Models
    corpus: Corpus | None

    def completed(self, result: Result, found: Findings) -> Result:
        """Add what the corpus holds of each claim that no source supports, and what became of the reference's."""
        claims, warnings = [], [*result.warnings, *filter(None, [self._too_many_candidates])]
        for claim, query in zip(result.claims, map(self.answer.about_claim, self.answer.claims), strict=True):
            if claim.cause in ("contradicted", "uncovered") and query not in found.unretrieved and self._corpora:
                found.unretrieved[query] = self._unretrieved(query, found.read([query]))
            claims.append(claim.model_copy(update={"unretrieved": found.unretrieved.get(query)}))
        try:
            reference = self._reference_claims()
        except CitetraceError as error:
            reference, warnings = None, [*warnings, f"the reference was not used: {error}"]
        return result.model_copy(update={"claims": claims, "reference_claims": reference, "warnings": warnings})

    def _unretrieved(self, query: Query, own: list[Assessment]) -> list[Quote]:
        """Read passages one by one. If none is enough, read those that back a part together with the sources."""
        risk = max((max(one.citation_risk, one.claim_risk or 0) for one in own), default=None)
        partly: list[tuple[CorpusPassage, Assessment]] = []
        for passage in self._passages(query):
            self.answer.sources.aside |= {passage.key: passage, passage.source.id: passage}
            if one := self._read(query, passage.key):
                if clearly_supports(one, risk):
                    return [_quote(passage, one)]
                partly += [(passage, one)] * (not one.flags_citation)
        sources = joined([*own, *(one for _, one in partly)])
        together = self._read(query, *sources) if partly and len(sources) > 1 else None
        return [_quote(*one) for one in partly] if together and clearly_supports(together, risk) else []

    def _passages(self, query: Query) -> list[CorpusPassage]:
        claim, retriever = query.answer.in_context[query.claim], self.models.retriever
        wanted = claim.words.text
        if len(stems(wanted)) < _FEWEST_WORDS:
            wanted = f"{claim.previous or claim.lead_in or self.answer.record.question} {wanted}"
        return [passage for corpus in self._corpora for passage in corpus.search(wanted, self._retrieved, retriever)]

    def _reference_claims(self) -> list[ReferenceClaim] | None:
        record, sources = self.answer.record, self.answer.sources
        if not record.reference:
            return None
        as_answer = record.model_copy(update={"answer": record.reference, "attributions": []})
        reference = Answer.of(as_answer, limits=self.answer.limits)
        vars(reference)["sources"] = sources  # indexed already
        reference.find_conversation(self.models.converses)
        if not reference.claims:
            raise CitetraceError("it states nothing that can be checked")
        # Only its sentences count, not its markers, its reasoning or its list of references.
        said = "" if self.answer.abstains else "\n".join(one.words.text for one in self.answer.in_context)
        sources.aside[_ANSWER] = Indexed(Source(id=_ANSWER, text=said))
        answer = [_ANSWER] * has_words(said)
        return [self._reference_claim(Query(reference, claim, tuple(sources)), answer) for claim in reference.claims]

    def _reference_claim(self, query: Query, answer: list[str]) -> ReferenceClaim:
        """With no text to read, the claim is not there. With text that cannot be read, that is not known."""
        held, stated = self._read(query, *query.sources), self._read(query, *answer)
        in_sources = not held.flags_claim if held else None if query.sources else False
        in_answer = not stated.flags_claim if stated else None if answer else False
        searches = in_sources is False and in_answer is False and self._corpora
        return ReferenceClaim(
            text=query.text,
            in_answer=in_answer,
            in_sources=in_sources,
            evidence=held.score.evidence if held and in_sources else None,
            unretrieved=self._unretrieved(query, [held] if held else []) if searches else None,
        )

    def _read(self, claim: Query, *sources: str) -> Assessment | None:
        query = replace(claim, sources=sources)
        one = self.rules.assess(query, score_together(self.models.scorers, [query])[0]) if sources else None
        return one if isinstance(one, Assessment) else None

    @cached_property
    def _retrieved(self) -> str:
        return as_retrieved(self.answer.record.sources)

    @cached_property
    def _too_many_candidates(self) -> str | None:
        candidates = self.answer.record.candidates or []
        try:
            self.answer.limits.require("sources", len(candidates))
            self.answer.limits.require("characters", sum(len(one.text) for one in candidates))
        except CitetraceError as error:
            return f"the candidates were not used: {error}"
        return None

    @cached_property
    def _corpora(self) -> list[Corpus]:
        candidates = None if self._too_many_candidates else self.answer.record.candidates
        own = Corpus(candidates, "candidates", _MOST_EMBEDDED) if candidates else None
        return list(filter(None, [own, self.corpus]))


def _quote(passage: CorpusPassage, read: Assessment) -> Quote:
    """Quote the evidence or, if that is a heading, the statement below that shares most words with the claim."""
    evidence, sources, wanted = read.score.evidence, read.query.answer.sources, set(stems(read.query.text))
    headings = {passage.statements[at] for one in passage.statements for at in one.under}
    if any(one.start == evidence.start for one in headings):
        below = (one for one in passage.statements if one not in headings)
        best = max(below, key=lambda one: len(wanted.intersection(stems(one.text))))
        evidence = sources.placed(Evidence(source=evidence.source, start=best.start, end=best.end))
    return sources.quote(evidence).model_copy(update={"source": passage.name})
