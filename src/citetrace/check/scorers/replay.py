"""Replay, FACTUM's setting: the prompt and the answer go through the model that wrote them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch

from citetrace.check.answers import Answer, Query
from citetrace.check.scorers.evidence import score_reading
from citetrace.check.scorers.features import REPLAY_ONLY
from citetrace.check.scorers.readings import (
    Reading,
    Store,
    Tensors,
    attention_scores,
    cached,
    factum_signals,
    source_signals,
    watch_source,
)
from citetrace.check.scorers.scorer import Score
from citetrace.check.scorers.settings import Replay
from citetrace.check.scorers.signals import baselines
from citetrace.io.batching import batched
from citetrace.io.stored import digest
from citetrace.model.kv_cache import KVCache
from citetrace.model.runs import Knockout, Output, Run, Watch
from citetrace.model.thoughts import open_thought
from citetrace.model.tokens import Transcript, transcribe
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.text.claims import Mention


@dataclass(frozen=True)
class CitationTokens:
    """The token positions of one citation, its claim and its source."""

    id_tokens: range
    claim: tuple[int, ...]
    after_claim: int
    source: range
    sentences: tuple[range, ...]

    @property
    def id_token(self) -> int:
        """The id's last token, where the model has seen all of it."""
        return self.id_tokens[-1]

    @property
    def end(self) -> int:
        """The first position that cannot affect the citation's signals."""
        return max(self.id_token, self.after_claim) + 1


@dataclass(frozen=True)
class ReplayPlan:
    """An answer's prompt and text as tokens, and where its citations stand among them."""

    ids: list[int]
    prompt_length: int
    context: list[int]  # the sources' tokens
    citations: list[CitationTokens | str]  # a string is the reason why one cannot be read

    @property
    def targets(self) -> list[CitationTokens]:
        """The citations that can be read."""
        return [citation for citation in self.citations if isinstance(citation, CitationTokens)]


def _make_plan(answer: Answer, model: Transformer, template: str) -> ReplayPlan:
    mentions = answer.parsed.mentions
    if not answer.record.prompt_is_usable:
        return ReplayPlan([], 0, [], [answer.unreadable_reason(mention) or "prompt_not_text" for mention in mentions])
    transcript = transcribe(answer.record, model.tokenizer, template)
    if len(transcript.ids) > model.window:
        return ReplayPlan([], 0, [], [answer.unreadable_reason(mention) or "too_long" for mention in mentions])
    context = {position for source in transcript.source_starts for position in transcript.in_source(source)}
    markers = {position for m in mentions if m.marker for position in transcript.in_answer(m.marker)}
    citations = [
        answer.unreadable_reason(mention) or _locate(mention, answer, transcript, markers) for mention in mentions
    ]
    return ReplayPlan(transcript.ids, len(transcript.prompt), sorted(context), citations)


def _locate(mention: Mention, answer: Answer, transcript: Transcript, markers: set[int]) -> CitationTokens | str:
    assert mention.claim is not None
    if mention.span is None:
        return "no_id_token"
    if mention.source not in transcript.source_starts:
        return "source_not_in_prompt"
    claim = tuple(p for p in transcript.in_answer(answer.parsed.sentences[mention.claim].span) if p not in markers)
    if not claim:
        return "no_claim"
    return CitationTokens(
        id_tokens=transcript.in_answer(mention.span),
        claim=claim,
        after_claim=min(claim[-1] + 1, len(transcript.prompt) + len(transcript.answer) - 1),
        source=transcript.in_source(mention.source),
        sentences=tuple(
            transcript.in_source(mention.source, span) for span in answer.sources[mention.source].sentences
        ),
    )


@dataclass(frozen=True)
class Extras:
    """What replay measures beside FACTUM's four scores. Each costs time."""

    source: bool = True  # attention on the cited source, which also picks the evidence
    gain: bool = True
    baselines: bool = True

    @classmethod
    def needed_for(cls, signals: Collection[str]) -> Self:
        """Leave out what a detector with these signals does not weigh."""
        return cls(gain="gain" in signals, baselines=not REPLAY_ONLY.isdisjoint(signals))


@dataclass
class ReplayScorer:
    """Scores citations alone, each at its own marker, with the model that wrote them."""

    model: Transformer
    settings: Replay
    extras: Extras = Extras()
    store: Store | None = None

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        """Score the queries that are citations; the others get the reason "no_id_token"."""
        answers = list(dict.fromkeys(query.answer for query in queries))
        readings = {
            answer.about_citation(mention): reading
            for answer, of_answer in zip(answers, self.read(answers), strict=True)
            for mention, reading in zip(answer.parsed.mentions, of_answer, strict=True)
            if not answer.unreadable_reason(mention)
        }
        return [score_reading(query, readings.get(query, Reading(reason="no_id_token")), None) for query in queries]

    def alternatives(self, doubted: Query) -> list[Query]:
        """Offer no other source, because the answer has no marker for one."""
        return []

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        """Take a reading of each citation of each answer."""
        keys = list(map(self._key, answers))
        found = cached(self.store, dict(zip(keys, answers, strict=True)), self._replay)
        return [found[key] for key in keys]

    def remember(self, answer: Answer, readings: list[Reading]) -> None:
        """Store readings that were taken while the answer was written, so that it is not replayed."""
        assert self.store is not None
        self.store[self._key(answer)] = readings

    def plan(self, answer: Answer) -> ReplayPlan:
        """Tokenise an answer after its prompt, and find its citations."""
        return _make_plan(answer, self.model, self.settings.prompt)

    def recall(self, plan: ReplayPlan, kv_cache: KVCache) -> list[Reading]:
        """Take the same readings as `read`, from the keys and values that were kept while the model wrote."""
        measured: list[Tensors] = []
        step = len(plan.targets) if self.model.can_keep(len(plan.targets), len(plan.ids)) else 1
        for targets in batched(plan.targets, lambda _: 1, step):
            part = replace(plan, ids=plan.ids[: max(target.end for target in targets)], citations=list(targets))
            measured += self._signals(part, kv_cache.recall(self._run(part, keep_rows=True)), keep_rows=True)
        return _readings(plan, iter(measured))

    def _key(self, answer: Answer) -> str:
        record = answer.record.model_dump(include={"question", "sources", "answer"})
        sentences = [one.sentences for one in answer.sources.values()]
        parts = [self.settings, self.extras, record, answer.record.prompt, answer.parsed, sentences]
        prompt = answer.record.prompt
        if isinstance(prompt, str) and (thought := open_thought(prompt)):  # it may not be read as it stands
            parts.append(thought)
        return digest(repr(parts))

    def _replay(self, answers: list[Answer]) -> Iterator[list[Reading]]:
        plans = list(map(self.plan, answers))
        measured = self._measure([plan for plan in plans if plan.targets])
        return (_readings(plan, measured) for plan in plans)

    def _measure(self, plans: list[ReplayPlan]) -> Iterator[Tensors]:
        for batch in batched(plans, lambda plan: len(plan.ids), PASS_TOKENS):
            keep_rows = self.model.can_keep(1, sum(len(plan.targets) * len(plan.ids) for plan in batch))
            outputs = self.model.run(self._run(plan, keep_rows) for plan in batch)
            for plan, output in zip(batch, outputs, strict=True):
                yield from self._signals(plan, output, keep_rows)

    def _run(self, plan: ReplayPlan, keep_rows: bool) -> Run:
        id_tokens = [target.id_token for target in plan.targets]
        watches = [
            watch_source([*target.claim, target.after_claim, target.id_token], target.source, target.sentences)
            for target in plan.targets
            if self.extras.source
        ]
        if keep_rows:
            watches.append(Watch(id_tokens))
        return Run(plan.ids, remember=self.extras.gain, states_at=id_tokens, watches=watches)

    def _signals(self, plan: ReplayPlan, output: Output, keep_rows: bool) -> list[Tensors]:
        parts = [self._at_id_tokens(plan, output, keep_rows)]
        if self.extras.source:
            parts.append([source_signals(rows, self.model.heads) for rows in output.watched[: len(plan.targets)]])
        if self.extras.gain:
            parts.append(list(self._gains(plan, output)))
        if self.extras.baselines:
            parts.append(list(self._baselines(plan, output)))
        return [{name: value for part in one for name, value in part.items()} for one in zip(*parts, strict=True)]

    def _at_id_tokens(self, plan: ReplayPlan, output: Output, keep_rows: bool) -> list[Tensors]:
        """CAS and ECS need the last layer's states. Rows that could not be kept until then are computed again."""
        id_tokens = [target.id_token for target in plan.targets]
        prompt = output.final[: plan.prompt_length] if self.extras.baselines else None
        score = attention_scores(plan.context, lambda at: output.final[at], prompt)
        if keep_rows:
            scores = torch.stack([score(rows, torch.tensor(id_tokens)) for rows in output.watched[-1]])
        else:
            start = min(id_tokens) if output.past else 0
            again = Run(plan.ids[start:], output.past, start, watches=[Watch(id_tokens, score)])
            scores = self.model.run([again])[0].watched[0]
        return factum_signals(scores, output.states, updates=self.model.separates_updates)

    def _gains(self, plan: ReplayPlan, output: Output) -> Iterator[Tensors]:
        """The claim's log-probabilities as written, and when its tokens cannot attend to the cited source."""
        layers = range(self.model.layers)
        runs = [
            Run(
                plan.ids[t.claim[0] - 1 : t.claim[-1]], output.past, t.claim[0] - 1, knockout=Knockout(t.source, layers)
            )
            for t in plan.targets
        ]
        for target, knocked_out in zip(plan.targets, self.model.run(runs), strict=True):
            claim = torch.tensor(target.claim)
            tokens = torch.tensor([[plan.ids[position]] for position in target.claim])
            predicting = torch.cat([output.final[claim - 1], knocked_out.final[claim - claim[0]]])
            with_source, without_source = self.model.log_probabilities(predicting, tokens.repeat(2, 1)).view(2, -1)
            yield {"with_source": with_source, "without_source": without_source}

    def _baselines(self, plan: ReplayPlan, output: Output) -> Iterator[Tensors]:
        for row, target in enumerate(plan.targets):
            start, stop = target.id_tokens.start, target.id_tokens.stop
            logits = self.model.logits(output.final[start - 1 : stop - 1])
            signals = baselines.uncertainty(logits, torch.tensor(plan.ids[start:stop]))
            if self.model.separates_updates:
                around_ffn = torch.cat([output.states.middle[:, row], output.states.after_ffn[:, row]])
                signals["pks"] = baselines.parametric_knowledge(*self.model.lens(around_ffn).chunk(2))
            yield signals


def _readings(plan: ReplayPlan, measured: Iterator[Tensors]) -> list[Reading]:
    return [Reading(reason=item) if isinstance(item, str) else Reading.of(next(measured)) for item in plan.citations]
