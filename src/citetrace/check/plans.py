"""Where an answer's citations stand among the tokens of its transcript."""

from dataclasses import dataclass

from citetrace.check.answers import Answer
from citetrace.model.transcripts import Transcript, transcribe
from citetrace.model.transformer import Transformer
from citetrace.text.claims import Mention


@dataclass(frozen=True)
class Target:
    """One citation that can be read."""

    id_tokens: range
    claim: tuple[int, ...]
    after_claim: int
    source: range
    sentences: tuple[range, ...]

    @property
    def id_token(self) -> int:
        """An id of several tokens is read at its last, when the model has seen all of it."""
        return self.id_tokens[-1]

    @property
    def end(self) -> int:
        """No token from here on affects the citation's signals."""
        return max(self.id_token, self.after_claim) + 1


@dataclass(frozen=True)
class Plan:
    ids: list[int]
    prompt_length: int
    context: list[int]  # the sources' tokens
    citations: list[Target | str]  # a string is the reason why one cannot be read

    @property
    def targets(self) -> list[Target]:
        return [citation for citation in self.citations if isinstance(citation, Target)]


def make_plan(answer: Answer, model: Transformer, template: str) -> Plan:
    mentions = answer.parsed.mentions
    if not answer.record.prompt_is_usable:
        return Plan([], 0, [], [answer.obstacle(mention) or "prompt_not_text" for mention in mentions])
    transcript = transcribe(answer.record, model.tokenizer, template)
    if len(transcript.ids) > model.window:
        return Plan([], 0, [], [answer.obstacle(mention) or "too_long" for mention in mentions])
    context = {position for source in transcript.source_starts for position in transcript.in_source(source)}
    markers = {position for m in mentions if m.marker for position in transcript.in_answer(m.marker)}
    citations = [answer.obstacle(mention) or _locate(mention, answer, transcript, markers) for mention in mentions]
    return Plan(transcript.ids, len(transcript.prompt), sorted(context), citations)


def _locate(mention: Mention, answer: Answer, transcript: Transcript, markers: set[int]) -> Target | str:
    assert mention.claim is not None
    if mention.span is None:
        return "no_id_token"
    if mention.source not in transcript.source_starts:
        return "source_not_in_prompt"
    claim = tuple(p for p in transcript.in_answer(answer.parsed.claims[mention.claim].span) if p not in markers)
    if not claim:
        return "no_claim"
    return Target(
        id_tokens=transcript.in_answer(mention.span),
        claim=claim,
        after_claim=min(claim[-1] + 1, len(transcript.prompt) + len(transcript.answer) - 1),
        source=transcript.in_source(mention.source),
        sentences=tuple(
            transcript.in_source(mention.source, span) for span in answer.sources[mention.source].sentences
        ),
    )
