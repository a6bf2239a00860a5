"""Replay, FACTUM's setting: the prompt and the answer go through the model that wrote them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from citetrace.check.answers import Answer
from citetrace.check.detector import Extras, Replay
from citetrace.check.scorers.readings import Reading, attention_scores, factum_signals, source_signals, watch_source
from citetrace.check.scorers.signals import baselines
from citetrace.io.batching import batched
from citetrace.model.kv_cache import KVCache
from citetrace.model.runs import Knockout, Output, Run, Watch
from citetrace.model.tokens import Transcript, transcribe
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.text.claims import Mention

Signals = dict[str, Tensor]


@dataclass(frozen=True)
class CitationTokens:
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
class ReplayPlan:
    ids: list[int]
    prompt_length: int
    context: list[int]  # the sources' tokens
    citations: list[CitationTokens | str]  # a string is the reason why one cannot be read

    @property
    def targets(self) -> list[CitationTokens]:
        return [citation for citation in self.citations if isinstance(citation, CitationTokens)]


def make_plan(answer: Answer, model: Transformer, template: str) -> ReplayPlan:
    mentions = answer.parsed.mentions
    if not answer.record.prompt_is_usable:
        return ReplayPlan([], 0, [], [answer.obstacle(mention) or "prompt_not_text" for mention in mentions])
    transcript = transcribe(answer.record, model.tokenizer, template)
    if len(transcript.ids) > model.window:
        return ReplayPlan([], 0, [], [answer.obstacle(mention) or "too_long" for mention in mentions])
    context = {position for source in transcript.source_starts for position in transcript.in_source(source)}
    markers = {position for m in mentions if m.marker for position in transcript.in_answer(m.marker)}
    citations = [answer.obstacle(mention) or _locate(mention, answer, transcript, markers) for mention in mentions]
    return ReplayPlan(transcript.ids, len(transcript.prompt), sorted(context), citations)


def _locate(mention: Mention, answer: Answer, transcript: Transcript, markers: set[int]) -> CitationTokens | str:
    assert mention.claim is not None
    if mention.span is None:
        return "no_id_token"
    if mention.source not in transcript.source_starts:
        return "source_not_in_prompt"
    claim = tuple(p for p in transcript.in_answer(answer.parsed.claims[mention.claim].span) if p not in markers)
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


class Replayer:
    def __init__(self, model: Transformer, settings: Replay, extras: Extras) -> None:
        self._model = model
        self._settings = settings
        self._extras = extras

    def plan(self, answer: Answer) -> ReplayPlan:
        return make_plan(answer, self._model, self._settings.prompt)

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        plans = [self.plan(answer) for answer in answers]
        measured = self._measure([plan for plan in plans if plan.targets])
        return [_readings(plan, measured) for plan in plans]

    def recall(self, plan: ReplayPlan, kv_cache: KVCache) -> list[Reading]:
        """The same readings, from what the model left on the tape as it wrote."""
        measured: list[Signals] = []
        step = len(plan.targets) if self._model.can_keep(len(plan.targets), len(plan.ids)) else 1
        for targets in batched(plan.targets, lambda _: 1, step):
            part = replace(plan, ids=plan.ids[: max(target.end for target in targets)], citations=list(targets))
            measured += self._signals(part, kv_cache.recall(self._run(part, keep_rows=True)), keep_rows=True)
        return _readings(plan, iter(measured))

    def _measure(self, plans: list[ReplayPlan]) -> Iterator[Signals]:
        for batch in batched(plans, lambda plan: len(plan.ids), PASS_TOKENS):
            keep_rows = self._model.can_keep(1, sum(len(plan.targets) * len(plan.ids) for plan in batch))
            outputs = self._model.run(self._run(plan, keep_rows) for plan in batch)
            for plan, output in zip(batch, outputs, strict=True):
                yield from self._signals(plan, output, keep_rows)

    def _run(self, plan: ReplayPlan, keep_rows: bool) -> Run:
        id_tokens = [target.id_token for target in plan.targets]
        watches = [
            watch_source([*target.claim, target.after_claim, target.id_token], target.source, target.sentences)
            for target in plan.targets
            if self._extras.source
        ]
        if keep_rows:
            watches.append(Watch(id_tokens))
        return Run(plan.ids, remember=self._extras.gain, states_at=id_tokens, watches=watches)

    def _signals(self, plan: ReplayPlan, output: Output, keep_rows: bool) -> list[Signals]:
        parts = [self._at_id_tokens(plan, output, keep_rows)]
        if self._extras.source:
            parts.append([source_signals(rows, self._model.heads) for rows in output.watched[: len(plan.targets)]])
        if self._extras.gain:
            parts.append(list(self._gains(plan, output)))
        if self._extras.baselines:
            parts.append(list(self._baselines(plan, output)))
        return [{name: value for part in one for name, value in part.items()} for one in zip(*parts, strict=True)]

    def _at_id_tokens(self, plan: ReplayPlan, output: Output, keep_rows: bool) -> list[Signals]:
        """CAS and ECS need the last layer's states. Rows that could not be kept until then are computed again."""
        id_tokens = [target.id_token for target in plan.targets]
        prompt = output.final[: plan.prompt_length] if self._extras.baselines else None
        score = attention_scores(plan.context, lambda at: output.final[at], prompt)
        if keep_rows:
            scores = torch.stack([score(rows, torch.tensor(id_tokens)) for rows in output.watched[-1]])
        else:
            start = min(id_tokens) if output.past else 0
            again = Run(plan.ids[start:], output.past, start, watches=[Watch(id_tokens, score)])
            scores = self._model.run([again])[0].watched[0]
        return factum_signals(scores, output.states, updates=self._model.separates_updates)

    def _gains(self, plan: ReplayPlan, output: Output) -> Iterator[Signals]:
        """The claim's log-probabilities as written, and when its tokens cannot attend to the cited source."""
        layers = range(self._model.layers)
        runs = [
            Run(
                plan.ids[t.claim[0] - 1 : t.claim[-1]], output.past, t.claim[0] - 1, knockout=Knockout(t.source, layers)
            )
            for t in plan.targets
        ]
        for target, knocked_out in zip(plan.targets, self._model.run(runs), strict=True):
            claim = torch.tensor(target.claim)
            tokens = torch.tensor([[plan.ids[position]] for position in target.claim])
            predicting = torch.cat([output.final[claim - 1], knocked_out.final[claim - claim[0]]])
            with_source, without_source = self._model.log_probabilities(predicting, tokens.repeat(2, 1)).view(2, -1)
            yield {"with_source": with_source, "without_source": without_source}

    def _baselines(self, plan: ReplayPlan, output: Output) -> Iterator[Signals]:
        for row, target in enumerate(plan.targets):
            start, stop = target.id_tokens.start, target.id_tokens.stop
            logits = self._model.logits(output.final[start - 1 : stop - 1])
            signals = baselines.uncertainty(logits, torch.tensor(plan.ids[start:stop]))
            if self._model.separates_updates:
                around_ffn = torch.cat([output.states.middle[:, row], output.states.after[:, row]])
                signals["pks"] = baselines.parametric_knowledge(*self._model.lens(around_ffn).chunk(2))
            yield signals


def _readings(plan: ReplayPlan, measured: Iterator[Signals]) -> list[Reading]:
    return [Reading(reason=item) if isinstance(item, str) else Reading.of(next(measured)) for item in plan.citations]
