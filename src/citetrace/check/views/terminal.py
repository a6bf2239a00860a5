"""Checked answers in the terminal. Users' text goes through `plain`, which escapes control characters."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from citetrace.check.causes import STRAY_CITATION, finding_of, finding_of_reference
from citetrace.check.result import Citation, Claim, Evidence, Quote, Result
from citetrace.check.views.answers import cited_in_words, evidence_in_words, flagged_claims, pieces, verdict_in_words
from citetrace.check.views.summary import Summary
from citetrace.io.records import Failure, Record
from citetrace.io.terminal import DOUBT_STYLE, STYLES, plain, table
from citetrace.text.words import shortened

_Row = tuple[str, str | None]  # a label, and its text if there is any


def answer_view(record: Record, result: Result) -> RenderableType:
    """Show an answer with its citations marked, then the details of each flag."""
    answer = Text()
    for piece in pieces(record, result):
        style = "" if piece.citation is None else STYLES.get(result.citations[piece.citation].verdict, DOUBT_STYLE)
        answer.append(plain(piece.text, "underline" if piece.unsupported else style))
    body = Padding(Group(answer, doubts_view(record, result)), (0, 0, 0, 2), expand=False)
    return Group(heading_view(record), body, "")


def heading_view(record: Record) -> RenderableType:
    """Show a record's id and question."""
    return Text.assemble(plain(record.id or "", "bold"), "  ", plain(shortened(record.question), "italic"))


def doubts_view(record: Record, result: Result) -> RenderableType:
    """Show each flagged citation and claim with its evidence and cause, then what else was found, and warnings."""
    doubts = [
        _doubt(
            f"[{cited_in_words(record, one)}]*", one, None if one.claim is None else result.claims[one.claim], record
        )
        for one in result.citations
        if one.verdict != "ok"
    ]
    for claim in flagged_claims(result):
        doubts.append(_doubt("sentence" if claim.cited else "uncited sentence", claim, claim, record))
    doubts += [*_disagreements(result), *_absent_from_answer(record, result)]
    if result.repaired not in (None, record.answer):
        doubts.append(Group("", table([(plain("repaired", "green"), plain(result.repaired or ""))])))
    return Group(*doubts, *(plain(f"warning: {warning}", "yellow") for warning in result.warnings))


def failure_view(failure: Failure) -> RenderableType:
    """Show why a record was not checked."""
    cause = plain(f"not checked: {failure.error}", DOUBT_STYLE)
    return Group(Text.assemble(plain(failure.id or "?", "bold"), "  ", cause), "")


def summary_view(summary: Summary) -> RenderableType:
    """Show a file's worst answers and its tables of verdicts."""
    worst = [(shortened(one.id), f"{one.flagged} of {one.sentences}", f"{one.faults:.1f}") for one in summary.worst]
    tables = [table(worst, ("Worst answers", "Sentences flagged", "Expected faults"))] * bool(worst)
    tables += [table(one.rows, one.header) for one in summary.tables()]
    return Group(*(part for one in tables for part in (one, "")))


def _doubt(name: str, judged: Citation | Claim, claim: Claim | None, record: Record) -> RenderableType:
    in_a_file = judged.evidence and judged.evidence.file
    marker = judged.marker if isinstance(judged, Citation) and (judged.start is None or in_a_file) else None
    rows = {name: span.of(record.answer) for name, span in (("cited as", marker), ("claim", claim)) if span}
    if claim and claim.unsupported:
        words = " … ".join(span.of(record.answer) for span in claim.unsupported)
        rows[(claim.kind or "unbacked").replace("_", " ")] = words
    if evidence := judged.evidence:
        place = f"[{evidence_in_words(judged)}]"
        closest = f"closest, in {place}" if evidence.file or evidence.page else "closest"
        rows[f"{place} says" if judged.better_source else closest] = evidence.quote(record)
    heading = plain(f"{name} {verdict_in_words(judged)}", STYLES.get(judged.verdict or "", DOUBT_STYLE))
    return _block(heading, [*rows.items(), *(_cause(judged, claim, record) if claim else ())])


def _cause(judged: Citation | Claim, claim: Claim, record: Record) -> Iterator[_Row]:
    is_stray = claim.verdict == "ok" and judged.verdict != "unchecked"
    if finding := STRAY_CITATION if is_stray else finding_of(claim):
        yield "cause", str(finding)
    if (evidence := claim.cause_evidence) and evidence != judged.evidence:
        yield f"[{_place(evidence)}] says", evidence.quote(record)
    yield from _unretrieved(claim.unretrieved)


def _disagreements(result: Result) -> Iterator[RenderableType]:
    for one in result.disagreements or ():
        quotes = [(f"[{_place(quote)}] says", quote.text) for quote in (one.supports, one.contradicts)]
        yield _block(plain("sources disagree", "yellow"), [("claim", result.claims[one.claim].text), *quotes])


def _absent_from_answer(record: Record, result: Result) -> Iterator[RenderableType]:
    for claim in result.reference_claims or ():
        if finding := finding_of_reference(claim):
            rows: list[_Row] = [("reference", claim.text), ("cause", str(finding)), *_unretrieved(claim.unretrieved)]
            rows += [(f"[{_place(claim.evidence)}] says", claim.evidence.quote(record))] if claim.evidence else []
            yield _block(plain("missing from the answer", "yellow"), rows)


def _unretrieved(quotes: list[Quote] | None) -> Iterator[_Row]:
    for quote in quotes or ():
        yield from (("found in", _place(quote, quote.url or quote.title)), ("which says", quote.text))


def _place(evidence: Evidence, name: str | None = None) -> str:
    return (evidence.file or name or evidence.source) + (f", p. {evidence.page}" if evidence.page else "")


def _block(heading: Text, rows: Iterable[_Row]) -> RenderableType:
    cells = [(plain(label, "dim"), plain(shortened(text))) for label, text in rows if text]
    return Group("", heading, Padding(table(cells), (0, 0, 0, 2), expand=False))
