"""What `check` gives back. The JSON form is described in docs/formats.md."""

from typing import Literal

from citetrace.io.records import Failure, Frozen, Record, Span

Verdict = Literal["ok", "suspect", "wrong_source", "no_such_source", "unchecked"]
Kind = Literal["contradicted", "unsupported", "partly_supported"]

# Who decided a verdict, unless an endpoint did.
BY_DETECTOR = "detector"

REASONS = {
    "malformed_marker": "the marker's ids cannot be read",
    "no_id_token": "replay needs an id that stands in the text",
    "no_claim": "the marker has no sentence to belong to",
    "empty_source": "the source's `text` is missing or empty",
    "too_long": "the text does not fit the model's window",
    "prompt_not_text": "the record's prompt is not valid text",
    "source_not_in_prompt": "the source's text is not in the record's prompt",
    "not_finite": "the model's scores overflowed; try a wider precision",
}


class Evidence(Span):
    """A sentence of a source; the span is into that source's `text`."""

    source: str

    def quote(self, record: Record) -> str:
        """Give the sentence's text."""
        source = record.source(self.source)
        return self.of(source.text) if source else ""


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


class DetectorStamp(Frozen):
    """The detector and thresholds that gave a result."""

    name: str
    hash: str
    model: str
    revision: str | None
    threshold: float
    claim_threshold: float | None = None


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

    @property
    def passed(self) -> bool:
        """Whether something was checked, and every verdict is ok."""
        verdicts = {citation.verdict for citation in self.citations} | {claim.verdict for claim in self.claims}
        return verdicts - {None} == {"ok"}

    def to_json(self) -> str:
        """Write the result as one line of JSON."""
        return self.model_dump_json()


Checked = tuple[Record | Failure, Result | Failure]
