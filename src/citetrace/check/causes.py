"""Why a claim was flagged and who is to blame, in plain words. Every view takes its wording from here."""

from typing import Literal, NamedTuple

from citetrace.check.result import Claim, Quote, ReferenceClaim

Side = Literal["retriever", "generator", "unknown"]


class Finding(NamedTuple):
    """A row of a table of blame."""

    side: Side
    label: str
    meaning: str

    def __str__(self) -> str:
        return f"{self.meaning} {SIDES[self.side]}"


SIDES: dict[Side, str] = {
    "retriever": "The retriever is to blame.",
    "generator": "The generator is to blame.",
    "unknown": "Who is to blame is unknown.",
}
OF_CLAIMS = {
    "not_retrieved": Finding(
        "retriever", "Not retrieved", "The corpus has a passage that supports it, which was not retrieved."
    ),
    "miscited": Finding("generator", "Miscited", "A retrieved source supports it, but was not cited."),
    "contradicted": Finding("generator", "Contradicted", "A retrieved source says otherwise."),
    "no_such_source": Finding("generator", "No such source", "It cites a source that the generator was not given."),
    "not_in_corpus": Finding(
        "unknown",
        "Not found in the corpus",
        "Nothing retrieved covers it, and nothing was found in the corpus: it is made up, or the corpus has a gap.",
    ),
    "uncovered": Finding(
        "unknown", "Not covered", "Nothing retrieved covers it, and no corpus was searched for a passage that does."
    ),
}
# Of a claim that passes.
STRAY_CITATION = Finding("generator", "Stray citation", "The claim holds without this citation.")
UNCITED = Finding("generator", "Uncited", "A retrieved source supports it, but none was cited.")
OF_REFERENCE = {
    "not_retrieved": OF_CLAIMS["not_retrieved"],
    "missed": Finding("generator", "Left out", "The sources hold it, but the answer left it out."),
    "not_in_corpus": Finding(
        "unknown", "Not found in the corpus", "The sources lack it, and nothing was found in the corpus."
    ),
    "lacked": Finding("unknown", "Not in the sources", "The sources lack it, and no corpus was searched."),
}


def finding_of(claim: Claim) -> Finding | None:
    """Explain a flagged claim, as in `str(finding_of(claim))`. A claim with no cause gives None."""
    if claim.cause is None:
        return None
    if claim.verdict == "no_such_source":
        return OF_CLAIMS["no_such_source"]
    if claim.cause == "uncovered" or claim.unretrieved:
        return OF_CLAIMS[_searched(claim.unretrieved) or "uncovered"]
    return OF_CLAIMS[claim.cause]


def finding_of_reference(claim: ReferenceClaim) -> Finding | None:
    """Explain why an answer lacks a claim of the reference; None if it has it, or that could not be read."""
    if claim.in_answer is not False or claim.in_sources is None:
        return None
    return OF_REFERENCE["missed" if claim.in_sources else _searched(claim.unretrieved) or "lacked"]


def _searched(unretrieved: list[Quote] | None) -> str | None:
    return None if unretrieved is None else "not_retrieved" if unretrieved else "not_in_corpus"
