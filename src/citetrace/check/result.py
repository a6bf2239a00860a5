"""What `check` gives back. The JSON form is described in docs/formats.md."""

from typing import Any, Literal

from pydantic import Field, JsonValue

from citetrace.check.display import OnFlag, Part, join_parts
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure, Frozen, Record, Source, Span

Verdict = Literal["ok", "suspect", "wrong_source", "no_such_source", "unchecked"]
Kind = Literal["contradicted", "unsupported", "partly_supported"]
Cause = Literal["miscited", "contradicted", "uncovered"]
SkipReason = Literal[
    "reasoning",
    "tool_output",
    "code",
    "math",
    "references",
    "link",
    "marker",
    "heading",
    "lead_in",
    "question",
    "conversation",
]
Status = Literal["passed", "flagged", "abstained", "unchecked"]

FLAGS: tuple[Verdict, ...] = ("suspect", "wrong_source", "no_such_source")
# Who decided a verdict, unless an endpoint did.
BY_DETECTOR = "detector"

REASONS = {
    "malformed_marker": "the marker's ids cannot be read",
    "no_id_token": "replay needs an id that stands in the text",
    "no_claim": "the marker has no sentence to belong to",
    "empty_source": "the source's `text` is missing or empty",
    "empty_page": "the cited page has no text",
    "unreadable_source": "the source's file could not be read",
    "ambiguous_source": "the name fits several sources",
    "too_long": "the text does not fit the model's window",
    "prompt_not_text": "the record's prompt is not valid text",
    "source_not_in_prompt": "the source's text is not in the record's prompt",
    "not_finite": "the model's scores overflowed; try a wider precision",
}


class Evidence(Span):
    """A sentence of a source; the span is into that source's `text`."""

    source: str
    file: str | None = None
    page: int | None = None  # on which it starts, counted from 1

    def quote(self, record: Record) -> str:
        """Give the sentence's text."""
        source = record.source(self.source)
        return self.of(source.text) if source else ""


class Quote(Evidence):
    """Evidence with its text, for a reader who does not have the source."""

    text: str
    title: str | None = None
    url: str | None = None


class Citation(Frozen):
    """The verdict on one cited source."""

    source: str
    start: int | None
    end: int | None
    marker: Span | None
    claim: int | None  # an index into the result's claims
    verdict: Verdict
    risk: float | None = None
    reason: str | None = None
    better_source: str | None = None
    evidence: Evidence | None = None
    signals: dict[str, float | None] | None = None
    decided_by: str | None = None


class Claim(Span):
    """The verdict on one sentence, against all that it cites."""

    cited: bool
    verdict: Verdict | None = None
    risk: float | None = None
    unsupported: list[Span] | None = None
    better_source: str | None = None
    reason: str | None = None
    evidence: Evidence | None = None
    kind: Kind | None = None
    decided_by: str | None = None
    text: str | None = None
    cause: Cause | None = None
    cause_evidence: Evidence | None = None  # in the retrieved source that supports it, or that contradicts it
    unretrieved: list[Quote] | None = None  # what supports it in the corpus; None if that was not searched


class ReferenceClaim(Frozen):
    """A sentence of the record's reference answer. What could not be read is None."""

    text: str
    in_answer: bool | None
    in_sources: bool | None
    evidence: Evidence | None = None  # if the sources hold it
    unretrieved: list[Quote] | None = None


class Disagreement(Frozen):
    """Two sources, of which one supports a claim and the other contradicts it."""

    claim: int
    supports: Quote
    contradicts: Quote


class Origin(Frozen):
    """What a source is known by in every record: its URL, file or title, or else a digest of its text."""

    key: str
    name: str


class Skipped(Span):
    """Text of the answer that was not checked."""

    reason: SkipReason


class DetectorStamp(Frozen):
    """The detector and thresholds that gave a result."""

    name: str
    hash: str
    model: str
    revision: str | None
    threshold: float
    claim_threshold: float | None = None


def _stored_status(fields: dict[str, Any]) -> Status:
    verdicts = {one.verdict for one in (*fields.get("citations", ()), *fields.get("claims", ()))} - {None}
    return "flagged" if verdicts - {"ok", "unchecked"} else "passed" if verdicts == {"ok"} else "unchecked"


def _stored_score(fields: dict[str, Any]) -> float | None:
    verdicts = [claim.verdict for claim in fields.get("claims", ())]
    return round(verdicts.count("ok") / len(verdicts), 4) if set(verdicts) - {None, "unchecked"} else None


class Result(Frozen):
    """The verdicts on one answer, with its marked and repaired text."""

    id: str | None
    format_version: Literal[1] = 1
    detector: DetectorStamp
    citations: list[Citation]
    claims: list[Claim]
    marked: str
    repaired: str | None = None
    warnings: list[str]
    # The defaults migrate a result that was stored without them.
    status: Status = Field(default_factory=_stored_status)
    score: float | None = Field(default_factory=_stored_score)
    parts: list[Part] | None = None
    skipped: list[Skipped] | None = None
    reference_claims: list[ReferenceClaim] | None = None
    disagreements: list[Disagreement] | None = None
    origins: dict[str, Origin] | None = None  # by id, of the sources that are cited or disagree
    # What was kept of the record, if asked.
    meta: dict[str, JsonValue] | None = None
    question: str | None = None
    answer: str | None = None
    sources: list[Source] | None = None

    @property
    def passed(self) -> bool:
        """Whether something was checked, and every verdict is ok."""
        return self.status == "passed"

    def text(self, on_flag: OnFlag = "mark", add_citations: bool = False) -> str:
        """Give the answer as a reader may be shown it, with its citations re-pointed.

        Args:
            on_flag: For what is still flagged or could not be checked: "mark" it, "drop" it or "keep" it.
            add_citations: Cite a source for each supported sentence that has none, in the answer's own style.
        """
        if self.parts is None:
            raise CitetraceError("this result was stored without its parts; check the answer again to get its text")
        return join_parts(self.parts, on_flag, add_citations=add_citations)

    def to_json(self) -> str:
        """Write the result as one line of JSON."""
        return self.model_dump_json()


Checked = tuple[Record | Failure, Result | Failure]
