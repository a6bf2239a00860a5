"""Give each claim one verdict in plain words, which sums up its own and those of its citations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from citetrace.check.causes import STRAY_CITATION, Finding, finding_of
from citetrace.check.result import BY_DETECTOR, FLAGS, REASONS, Citation, Claim, Disagreement, Kind, Result
from citetrace.check.views.answers import cited_in_words, evidence_in_words
from citetrace.io.records import Record
from citetrace.io.terminal import count

Tone = Literal["good", "bad", "unsure", "plain"]

_MOST_NAMED = 4
# The headline, and what one source or several do to the claim.
_KINDS: dict[Kind, tuple[str, str, str]] = {
    "contradicted": ("Contradicted", "contradicts it", "contradict it"),
    "unsupported": ("Not supported", "does not support it", "do not support it"),
    "partly_supported": ("Partly supported", "supports only a part of it", "support only a part of it"),
}


class Headline(NamedTuple):
    """A verdict in a few words."""

    tone: Tone
    words: str


@dataclass(frozen=True)
class ClaimRow:
    """A claim with its citations; or, with no claim, a citation that belongs to none."""

    claim: Claim | None
    citations: dict[int, Citation]  # by their indexes in the result
    headline: Headline
    reason: str
    facts: str  # its risk, and what it cites
    cause: Finding | None
    disagreements: Sequence[Disagreement]

    @property
    def needs_a_look(self) -> bool:
        """Whether it is flagged or could not be checked, or its sources disagree."""
        return self.headline.tone in ("bad", "unsure") or bool(self.disagreements)

    def tone_of(self, citation: Citation) -> Tone:
        """Choose a citation's tone. One that passes is not drawn as good under a claim that does not."""
        if citation.verdict != "ok":
            return "bad" if citation.verdict in FLAGS else "unsure"
        return "good" if self.claim is None or self.claim.verdict in (None, "ok") else "plain"


def claim_rows(record: Record, result: Result) -> list[ClaimRow]:
    """List the claims in order, and then the citations that belong to none."""
    citing: dict[int | None, dict[int, Citation]] = defaultdict(dict)
    for index, citation in enumerate(result.citations):
        citing[citation.claim][index] = citation
    disputed = defaultdict[int, list[Disagreement]](list)
    for one in result.disagreements or ():
        disputed[one.claim].append(one)
    rows = [_row(record, claim, citing[index], disputed[index]) for index, claim in enumerate(result.claims)]
    return rows + [_row(record, None, {index: citation}, []) for index, citation in citing[None].items()]


def overall(result: Result, rows: Sequence[ClaimRow]) -> Headline:
    """Sum up an answer, as in "1 of 3 claims flagged"."""
    tones, claims = [row.headline.tone for row in rows], count(len(rows), "claim")
    if flagged := tones.count("bad"):
        return Headline("bad", f"{flagged:,} of {claims} flagged")
    if result.passed:
        return Headline("good", f"{count(tones.count('good'), 'claim')} checked, none flagged")
    if unchecked := tones.count("unsure"):
        return Headline("unsure", f"{unchecked:,} of {claims} not checked")
    return Headline("unsure", "The answer makes no claim" if result.status == "abstained" else "Nothing was checked")


def _row(record: Record, claim: Claim | None, citations: dict[int, Citation], disputed: list[Disagreement]) -> ClaimRow:
    cited = list(citations.values())
    judged: list[Claim | Citation]
    if claim and claim.verdict in ("suspect", "wrong_source"):
        judged, headline, reasons = [claim], _flagged_headline(claim, cited), [_flagged_reason(record, claim, cited)]
        # The claim's reason covers what was read, but not the citations that could not be.
        reasons += _citation_reasons(record, [one for one in cited if one.risk is None])
    elif cited:
        faulty = [one for one in cited if one.verdict in FLAGS]
        judged = [*faulty] or ([claim] if claim and claim.verdict else [*cited])
        headline, reasons = _cited_headline(claim, cited), list(_citation_reasons(record, cited))
    else:
        assert claim
        judged, headline, reasons = [claim], _uncited_headline(claim), []
    if claim and claim.reason and not any(one.reason for one in cited):
        reasons.append(f"It could not be checked: {REASONS.get(claim.reason, claim.reason)}.")
    if against := list(dict.fromkeys(one.contradicts.file or one.contradicts.source for one in disputed)):
        reasons.append(f"The sources disagree: see {_listed(against)}.")
    reasons += [f"Decided by {by}." for by in {one.decided_by for one in judged} - {None, BY_DETECTOR}]
    risk = max((one.risk for one in judged if one.risk is not None), default=None)
    facts = [f"cites {_listed(_names(record, cited))}"] if cited else []
    facts += [] if risk is None else [f"risk {risk:.2f}"]
    is_stray = claim and claim.verdict == "ok" and headline.tone == "bad"
    cause = STRAY_CITATION if is_stray else finding_of(claim) if claim else None
    return ClaimRow(claim, citations, headline, " ".join(reasons), " · ".join(facts), cause, disputed)


def _flagged_headline(claim: Claim, cited: list[Citation]) -> Headline:
    if claim.verdict == "wrong_source" and cited:
        return Headline("bad", "Wrong page" if _is_of_a_page(claim, cited) else "Wrong source")
    return Headline("bad", _KINDS[claim.kind or "unsupported"][0])


def _is_of_a_page(judged: Claim | Citation, cited: list[Citation]) -> bool:
    """Tell whether the support is in the very source that is cited, on another page."""
    return bool(judged.evidence and judged.evidence.page) and {one.source for one in cited} == {judged.better_source}


def _flagged_reason(record: Record, claim: Claim, cited: list[Citation]) -> str:
    _, of_one, of_several = _KINDS[claim.kind or "unsupported"]
    if not (read := [one for one in cited if one.risk is not None]):
        return f"It cites nothing, and the sources {of_several}."
    reason = f"The cited page {of_one}" if _is_of_a_page(claim, read) else _sentence(record, read, of_one, of_several)
    if claim.better_source or not (passing := [one for one in cited if one.verdict == "ok"]):
        return f"{reason}.{_mend(claim)}"
    fault = "the underlined words" if claim.unsupported else "what the claim says as a whole"
    return f"{reason}. The fault lies in {fault}, not in citing {_listed(_names(record, passing))}."


def _cited_headline(claim: Claim | None, cited: list[Citation]) -> Headline:
    verdicts, holds = {one.verdict for one in cited}, claim.verdict if claim else None
    if verdicts.isdisjoint(FLAGS):
        if "unchecked" not in (*verdicts, holds):
            return Headline("good", "Supported" if holds else "Well cited")
        return Headline("unsure", "Partly checked" if "ok" in verdicts else "Not checked")
    if "wrong_source" in verdicts:
        return Headline("bad", "Wrong source")
    if holds == "ok" or "ok" in verdicts:
        return Headline("bad", "Stray citation")
    return Headline("bad", "No such source" if "no_such_source" in verdicts else "Not supported")


def _uncited_headline(claim: Claim) -> Headline:
    if claim.verdict is None:
        return Headline("plain", "Not cited, so not checked")
    return Headline("good", "Supported, but not cited") if claim.verdict == "ok" else Headline("unsure", "Not checked")


def _citation_reasons(record: Record, cited: list[Citation]) -> Iterator[str]:
    """Say what is wrong with each citation, with one sentence for all that share a fault."""
    by_fault: dict[tuple[str, str], list[Citation]] = defaultdict(list)
    for one in cited:
        if one.verdict != "ok":
            by_fault[_fault(record, one)].append(one)
    yield from (_sentence(record, faulty, *words) for words, faulty in by_fault.items())
    if by_fault and (passing := [one for one in cited if one.verdict == "ok"]):
        yield _sentence(record, passing, "can stay.", "can stay.")


def _fault(record: Record, citation: Citation) -> tuple[str, str]:
    if citation.verdict == "unchecked":
        words = f"could not be checked: {REASONS.get(citation.reason or '', citation.reason)}."
        return words, words
    mend = _mend(citation)
    if citation.verdict != "no_such_source":
        where = " on the cited page" * _is_of_a_page(citation, [citation])
        return f"does not support it{where}.{mend}", f"do not support it{where}.{mend}"
    if (source := record.source(citation.source)) and source.page_starts:
        return f"has no such page.{mend}", f"have no such page.{mend}"
    return f"is not among the sources.{mend}", f"are not among the sources.{mend}"


def _mend(judged: Claim | Citation) -> str:
    if not judged.better_source:
        return ""
    is_file = judged.evidence and judged.evidence.file and judged.evidence.source == judged.better_source
    return f" Cite {'' if is_file else 'source '}{evidence_in_words(judged)}, which supports it."


def _sentence(record: Record, cited: list[Citation], of_one: str, of_several: str) -> str:
    """Say something of the cited sources. A file goes by its name alone."""
    names = _names(record, cited)
    noun = "" if names[0] != cited[0].source else "Source " if len(names) == 1 else "Sources "
    return f"{noun}{_listed(names)} {of_one if len(names) == 1 else of_several}"


def _names(record: Record, cited: list[Citation]) -> list[str]:
    return list(dict.fromkeys(cited_in_words(record, one) for one in cited))


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1:,} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
