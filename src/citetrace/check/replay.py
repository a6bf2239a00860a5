"""Replay, FACTUM's setting: the prompt and the answer go through the model that wrote them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from citetrace.batching import batched
from citetrace.check.readings import (
    Answer,
    Reading,
    attention_scores,
    factum_signals,
    source_signals,
    watch_source,
)
from citetrace.check.settings import Replay
from citetrace.model.runs import Blind, Output, Run, Watch
from citetrace.model.transcripts import Transcript, transcribe
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.text.claims import Mention


@dataclass(frozen=True)
class _Target:
    """Where one citation stands in a transcript."""

    id_token: int  # an id of several tokens is read at its last, when the model has seen all of it
    claim: list[int]
    after_claim: int
    source: range
    sentences: list[range]


@dataclass(frozen=True)
class _Plan:
    ids: list[int]
    context: list[int]
    citations: list[_Target | str]  # a string is the reason why one cannot be read

    @property
    def targets(self) -> list[_Target]:
        return [citation for citation in self.citations if isinstance(citation, _Target)]


class Replayer:
    """With `factum_only`, it skips the signals that know which source is cited, and their cost."""

    def __init__(self, model: Transformer, settings: Replay, *, factum_only: bool = False) -> None:
        self._model = model
        self._settings = settings
        self._factum_only = factum_only

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        plans = [self._plan(answer) for answer in answers]
        measured = self._measure([plan for plan in plans if plan.targets])
        return [
            [Reading(reason=item) if isinstance(item, str) else Reading.of(next(measured)) for item in plan.citations]
            for plan in plans
        ]

    def _plan(self, answer: Answer) -> _Plan:
        mentions = answer.parsed.mentions
        if not answer.record.prompt_is_usable:
            return _Plan([], [], [answer.obstacle(mention) or "prompt_not_text" for mention in mentions])
        transcript = transcribe(answer.record, self._model.tokenizer, self._settings.prompt)
        if len(transcript.ids) > self._model.window:
            return _Plan([], [], [answer.obstacle(mention) or "too_long" for mention in mentions])
        context = {position for source in transcript.source_starts for position in transcript.in_source(source)}
        markers = {position for mention in mentions for position in transcript.in_answer(mention.marker.span)}
        citations = [answer.obstacle(mention) or _locate(mention, answer, transcript, markers) for mention in mentions]
        return _Plan(transcript.ids, sorted(context), citations)

    def _measure(self, plans: list[_Plan]) -> Iterator[dict[str, Tensor]]:
        for batch in batched(plans, lambda plan: len(plan.ids), PASS_TOKENS):
            keep_rows = self._model.can_keep(1, sum(len(plan.targets) * len(plan.ids) for plan in batch))
            outputs = self._model.run(self._run(plan, keep_rows) for plan in batch)
            for plan, output in zip(batch, outputs, strict=True):
                four = self._factum(plan, output, keep_rows)
                if self._factum_only:
                    yield from four
                    continue
                for scores, watched, gain in zip(four, output.watched, self._gains(plan, output), strict=False):
                    yield scores | source_signals(watched, self._model.heads) | gain

    def _run(self, plan: _Plan, keep_rows: bool) -> Run:
        id_tokens = [target.id_token for target in plan.targets]
        watches = [
            watch_source([*target.claim, target.after_claim, target.id_token], target.source, target.sentences)
            for target in plan.targets
            if not self._factum_only
        ]
        if keep_rows:
            watches.append(Watch(id_tokens))
        return Run(plan.ids, remember=not self._factum_only, states_at=id_tokens, watches=watches)

    def _factum(self, plan: _Plan, output: Output, keep_rows: bool) -> list[dict[str, Tensor]]:
        """CAS needs the last layer's states. Rows that could not be kept until then are computed again."""
        id_tokens = [target.id_token for target in plan.targets]
        score = attention_scores(plan.context, lambda at: output.final[at])
        if keep_rows:
            scores = torch.stack([score(rows, torch.tensor(id_tokens)) for rows in output.watched[-1]])
        else:
            start = min(id_tokens) if output.past else 0
            again = Run(plan.ids[start:], output.past, start, watches=[Watch(id_tokens, score)])
            scores = self._model.run([again])[0].watched[0]
        return factum_signals(scores, output.states, updates=self._model.separates_updates)

    def _gains(self, plan: _Plan, output: Output) -> Iterator[dict[str, Tensor]]:
        """The claim's log-probabilities as written, and when its tokens cannot attend to the cited source."""
        layers = range(self._model.layers)
        runs = [
            Run(
                plan.ids[t.claim[0] - 1 : t.claim[-1]],
                output.past,
                t.claim[0] - 1,
                blind=Blind(t.source, layers),
            )
            for t in plan.targets
        ]
        for target, blinded in zip(plan.targets, self._model.run(runs), strict=True):
            claim = torch.tensor(target.claim)
            tokens = torch.tensor([[plan.ids[position]] for position in target.claim])
            yield {
                "with_source": self._model.log_probabilities(output.final[claim - 1], tokens)[:, 0],
                "without_source": self._model.log_probabilities(blinded.final[claim - claim[0]], tokens)[:, 0],
            }


def _locate(mention: Mention, answer: Answer, transcript: Transcript, markers: set[int]) -> _Target | str:
    assert mention.span is not None
    assert mention.claim is not None
    if mention.source not in transcript.source_starts:
        return "source_not_in_prompt"
    claim = [p for p in transcript.in_answer(answer.parsed.claims[mention.claim].span) if p not in markers]
    if not claim:
        return "no_claim"
    sentences = [transcript.in_source(mention.source, span) for span in answer.sentences[mention.source]]
    return _Target(
        id_token=transcript.in_answer(mention.span)[-1],
        claim=claim,
        after_claim=min(claim[-1] + 1, len(transcript.prompt) + len(transcript.answer) - 1),
        source=transcript.in_source(mention.source),
        sentences=sentences,
    )
