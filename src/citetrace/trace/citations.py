"""Prepare a citation for tracing: the concepts are the sources and the claim's words, and the answers are two ids."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch

from citetrace.defaults import REPLAY_PROMPT
from citetrace.errors import CitetraceError
from citetrace.io.records import Record, Span
from citetrace.model.runs import Run
from citetrace.model.tokens import Transcript, transcribe
from citetrace.model.transformer import Transformer
from citetrace.text.claims import Mention, ParsedAnswer
from citetrace.text.words import FUNCTION_WORDS
from citetrace.trace.answers import AnswerPair, Side
from citetrace.trace.case import Case, require_room
from citetrace.trace.concepts import Concept, Segment, group, word_spans
from citetrace.trace.fields import Outcome, TracedCitation, TracedFix
from citetrace.trace.interventions import CachedPrompt, Interventions
from citetrace.trace.request import CitationRequest, Request

# A model chooses nearly all of its own greedy answer again, and most of a sampled one.
_FEWEST_OWN_TOKENS = 0.5
_HASH = re.compile("[0-9a-f]{64}")


def citation_case(model: Transformer, request: CitationRequest) -> Case:
    """Replay the answer up to the token at which the cited id differs from the expected or likeliest other id."""
    record, mention, expected = request.record, request.mention, request.expected
    assert mention.span is not None
    transcript = transcribe(record, model.tokenizer, REPLAY_PROMPT)
    written = record.answer[: mention.span.start]
    rivals = [expected] if expected not in (None, mention.source) else [source.id for source in record.sources]
    spellings = {
        source: transcript.prompt.ids + model.tokenizer.encode(written + source).ids
        for source in [mention.source, *filter(None, rivals)]
    }
    cited = spellings.pop(mention.source)
    require_room(model, max(map(len, [cited, *spellings.values()])) + 1, "prompt with the answer so far")
    # One id may begin with another, as 12 does with 1; the marker's next character tells them apart.
    closing = model.tokenizer.continuation(record.answer[mention.span.end : mention.span.end + 1] or ".")
    rival = _likeliest(model, cited, {source: ids + closing for source, ids in spellings.items()})
    ours, theirs = cited + closing, spellings[rival] + closing
    fork = _fork(ours, theirs)
    said, other = (
        Side(source, [ids[fork]], model.tokenizer.decode_continuation([ids[fork]]))
        for source, ids in ((mention.source, ours), (rival, theirs))
    )

    forced = ours[len(transcript.prompt) : fork]
    shared = model.tokenizer.decode_continuation(forced)[len(written) :]
    if expected == mention.source:
        answers = AnswerPair("right", record.answer, forced, right=said, wrong=other, shared=shared)
    else:
        outcome: Outcome = "contest" if expected is None and record.source(mention.source) else "wrong"
        answers = AnswerPair(outcome, record.answer, forced, right=other, wrong=said, shared=shared)
    sources = _sources(transcript)
    claim = _claim_words(transcript, request.parsed, mention, fork)
    asked, chat = Request(transcript.prompt_text, expected), model.tokenizer.frame is not None
    return Case(asked, written, chat, tuple(ours[:fork]), sources + claim, answers, sources)


def traced_citation(runner: Interventions, request: CitationRequest, fix: TracedFix | None) -> TracedCitation:
    """Record what the check said of a citation, and whether this model wrote its answer."""
    model, record, verdict = runner.model, request.record, request.verdict
    choice = model.logits(runner.prompt.last_states([Run(runner.case.ids)])).argmax(1).tolist()
    writer, own_tokens = getattr(record, "generator", None), _own_tokens(model, record)
    own_answer = _is_named(model, writer) if writer else False if own_tokens < _FEWEST_OWN_TOKENS else None
    written_with = str(getattr(record, "fix", None))
    written_with_fix = written_with if _HASH.fullmatch(written_with) else None
    replaced = _rechosen_from(request)
    return TracedCitation(
        record=record.id,
        number=request.number,
        source=request.mention.source,
        exists=record.source(request.mention.source) is not None,
        verdict=verdict.verdict if verdict else None,
        better_source=verdict.better_source if verdict else None,
        writer=writer,
        fix=written_with_fix,
        rechosen_from=replaced,
        own_answer=own_answer if written_with_fix in (None, fix and fix.sha256) and replaced is None else False,
        own_tokens=round(own_tokens, 4),
        own_choice=model.tokenizer.decode_continuation(choice),
    )


def _rechosen_from(request: CitationRequest) -> str | None:
    changes, verdict = getattr(request.record, "rechosen", None), request.verdict
    if verdict is None or not isinstance(changes, list):
        return None
    for change in changes:
        match change:
            case {"claim": verdict.claim, "chosen": verdict.source, "written": str(written)}:
                return written
    return None


def _is_named(model: Transformer, writer: str) -> bool:
    """A log may name a model without its owner or its folder."""
    return Path(writer).name.casefold() in (Path(name).name.casefold() for name in (model.name, model.location))


def _own_tokens(model: Transformer, record: Record) -> float:
    transcript = transcribe(record, model.tokenizer, REPLAY_PROMPT)
    ids, first = transcript.ids[: model.window], len(transcript.prompt)
    (output,) = model.run([Run(ids)])
    chosen = torch.cat([scores.argmax(-1) for scores in model.distributions(output.final[first - 1 : -1])])
    return float((chosen.cpu() == torch.tensor(ids[first:])).float().mean())


def _fork(first: Sequence[int], second: Sequence[int]) -> int:
    return next(index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)


def _likeliest(model: Transformer, cited: list[int], spellings: dict[str, list[int]]) -> str:
    start = min(_fork([*cited, -1], ids) for ids in spellings.values()) - 1
    runs = [Run(ids[:-1], states_at=[start]) for ids in spellings.values()]
    totals = {}
    for (source, ids), output in zip(spellings.items(), CachedPrompt(model, cited).run(runs), strict=True):
        wanted = torch.tensor(ids[start + 1 :])[:, None]
        totals[source] = float(model.log_probabilities(output.final[-len(wanted) :], wanted).sum())
    return max(totals, key=lambda source: totals[source])


def _content(text: str) -> list[Span]:
    return [span for span in word_spans(text) if span.of(text).casefold() not in FUNCTION_WORDS]


def _sources(transcript: Transcript) -> list[Concept]:
    """Make a concept of each source's text, with its title if that comes just before it, but never its id."""
    text, concepts = transcript.prompt_text, []
    for source in transcript.record.sources:
        if source.id not in transcript.source_starts:
            if source.text.strip():
                raise CitetraceError(f"the text of source {source.id!r} is not in the record's prompt")
            continue
        start = transcript.source_starts[source.id]
        end = start + len(source.text.rstrip())
        start += len(source.text) - len(source.text.lstrip())
        if source.title and text[:start].rstrip().endswith(source.title.strip()):
            start = text.rindex(source.title.strip(), 0, start)
        passage = Segment(text, transcript.prompt, start, end, shown_at=start)
        if mentions := passage.mentions(_content(passage.shown)):
            concepts.append(Concept(f"source {source.id}", tuple(mentions)))
    if not concepts:
        raise CitetraceError("none of the record's sources has any text")
    return concepts


def _claim_words(transcript: Transcript, parsed: ParsedAnswer, cited: Mention, fork: int) -> list[Concept]:
    if cited.claim is None:
        return []
    claim, answer = parsed.sentences[cited.claim].span, transcript.record.answer
    shown_at = len(transcript.prompt_text) + claim.start
    passage = Segment(answer, transcript.answer, claim.start, claim.end, shown_at, len(transcript.prompt))
    markers = [range(m.marker.start, m.marker.end) for m in parsed.mentions if m.marker and m.claim == cited.claim]
    spans = [span for span in _content(passage.shown) if not any(claim.start + span.start in m for m in markers)]
    return group(mention for mention in passage.mentions(spans) if mention.tokens.stop <= fork)
