"""Results that need no model, and a stand-in for the person who reviews them."""

from citetrace.check.answers import Answer
from citetrace.check.result import Citation, Claim, DetectorStamp, Evidence, Result
from citetrace.io.records import Record
from citetrace.text.words import stems

STAMP = DetectorStamp(name="default", hash="0", model="none", revision=None, threshold=0.5, claim_threshold=0.5)


def result_of(record, risk=0.1, *, keep_text=True, pattern=None):
    """Give each claim and citation of a record this risk."""
    record = Record.model_validate(record)
    answer, verdict = Answer.of(record, pattern), "suspect" if risk >= 0.5 else "ok"
    spans = [answer.parsed.sentences[index].span for index in answer.claims]
    claims = [
        Claim(**vars(span), text=span.of(record.answer), cited=index in answer.citing, verdict=verdict, risk=risk)
        for index, span in zip(answer.claims, spans, strict=True)
    ]
    citations = [
        Citation(
            **(vars(one.span) if one.span else {"start": None, "end": None}),
            source=one.source,
            marker=one.marker,
            claim=answer.claims.index(one.claim),
            verdict=verdict,
            risk=risk,
            evidence=Evidence(source=one.source, **vars(answer.sources[one.source].sentences[-1])),
        )
        for one in answer.parsed.mentions
    ]
    texts = {"question": record.question, "answer": record.answer, "sources": record.sources} if keep_text else {}
    return Result(
        id=record.id, detector=STAMP, citations=citations, claims=claims, marked=record.answer, warnings=[], **texts
    )


def towers(count, **options):
    """Results of one claim each, with risks spread from 0 to 1."""
    texts = [f"Tower {number} is {number + 20} metres tall" for number in range(count)]
    records = [{"id": n, "question": f"Tower {n}?", "sources": [t], "answer": f"{t} [1]."} for n, t in enumerate(texts)]
    return records, [result_of(record, (number + 0.5) / count, **options) for number, record in enumerate(records)]


def write_results(path, results):
    path.write_text("".join(f"{result.to_json()}\n" for result in results), encoding="utf-8")
    return path


def decide_by_words(session, *_):
    """Stand in for `serve_review`: a claim is supported if its sources have all its words."""
    while card := session.card():
        extracts = [*card.uncited, *(one for own in card.cited.values() for one in own)]
        known = set(stems(" ".join(one.source.text for one in extracts)))
        words = {word for word in stems(card.claim.of(card.record.answer)) if not word.isdecimal()}
        session.decide("supported" if words <= known else "unsupported")
