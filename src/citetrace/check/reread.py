"""Reread: a small model reads each claim after the cited source, and after no source.

A source is encoded once for all the claims that cite it. A long one is read in overlapping parts, and the part
that makes the claim most likely speaks for it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from citetrace.batching import batched, overlapping_starts
from citetrace.check.readings import (
    Answer,
    Reading,
    attention_scores,
    factum_signals,
    source_signals,
    watch_source,
)
from citetrace.check.settings import Reread
from citetrace.model.runs import Output, Run, Watch
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.records import Source, Span

# Every claim ends in the same full stop and marker, so that scores do not depend on the answer's ids or style.
_MARKER = ". [1"
_NO_SOURCE = ("", "")


@dataclass(frozen=True)
class _Part:
    """A stretch of a source, and the claims to read after it."""

    key: tuple[str, str]  # the source's title and text
    tokens: list[int]
    sentences: list[range]  # of the whole source, as positions in this part's sequence
    claims: dict[str, list[int]]


class Rereader:
    def __init__(self, model: Transformer, settings: Reread) -> None:
        tokenizer = model.tokenizer
        before, _, after = settings.prompt.partition("{source}")
        frame = tokenizer.frame
        # Without a template there may be no BOS either, and the attention sink must not be a source token.
        opening = frame.opening + before if frame else f"Text:\n{before}"
        self._model = model
        self._opening = tokenizer.begin(opening, templated=frame is not None).ids
        self._closing = tokenizer.continuation(after + (frame.closing if frame else "\n"), markup=True)
        self._marker = tokenizer.continuation(_MARKER)
        self._past = model.run([Run(self._opening, remember=True)])[0].past
        room = model.window - len(self._opening) - len(self._closing) - len(self._marker)
        self._part_tokens = max(1, min(settings.part_tokens, room // 2))
        self._claim_tokens = room - self._part_tokens

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        """One reading for each citation of each answer."""
        parts = batched(self._parts(answers), lambda part: len(part.tokens) + len(self._closing), PASS_TOKENS)
        best: dict[tuple[tuple[str, str], str], dict[str, Tensor]] = {}
        for batch in parts:
            for part, claim, signals in self._read_parts(batch):
                rival = best.get((part.key, claim))
                if rival is None or not signals["with_source"].sum() <= rival["with_source"].sum():
                    best[part.key, claim] = signals

        def reading(source: Source, claim: str) -> Reading:
            if (_NO_SOURCE, claim) not in best:
                return Reading(reason="too_long")
            without_source = best[_NO_SOURCE, claim]["with_source"]
            return Reading.of(best[(source.title, source.text), claim] | {"without_source": without_source})

        return [
            [
                Reading(reason=reason) if (reason := answer.obstacle(mention)) else reading(*answer.pair(mention))
                for mention in answer.parsed.mentions
            ]
            for answer in answers
        ]

    def _parts(self, answers: Sequence[Answer]) -> Iterator[_Part]:
        claims: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)
        sentences: dict[tuple[str, str], list[Span]] = {}
        for answer in answers:
            for mention in answer.parsed.mentions:
                if answer.obstacle(mention):
                    continue
                source, claim = answer.pair(mention)
                tokens = self._model.tokenizer.encode(claim).ids
                if 0 < len(tokens) <= self._claim_tokens:
                    claims[_NO_SOURCE][claim] = claims[source.title, source.text][claim] = tokens
                    sentences[source.title, source.text] = answer.sentences[source.id]
        for key, cited_by in claims.items():
            title, text = key
            heading = f"{title}\n" if title else ""
            encoded = self._model.tokenizer.encode(heading + text)
            spans = [encoded.covering(s.start + len(heading), s.end + len(heading)) for s in sentences.get(key, [])]
            for start in overlapping_starts(len(encoded), self._part_tokens):
                shift = len(self._opening) - start
                shifted = [range(span.start + shift, span.stop + shift) for span in spans]
                yield _Part(key, encoded.ids[start : start + self._part_tokens], shifted, cited_by)

    def _read_parts(self, parts: list[_Part]) -> Iterator[tuple[_Part, str, dict[str, Tensor]]]:
        start = len(self._opening)
        contexts = self._model.run(Run(p.tokens + self._closing, self._past, start, remember=True) for p in parts)
        jobs = [(part, context, claim) for part, context in zip(parts, contexts, strict=True) for claim in part.claims]
        for batch in batched(jobs, lambda job: len(job[0].claims[job[2]]) + len(self._marker), PASS_TOKENS):
            outputs = self._model.run(self._claim_run(*job) for job in batch)
            claims = [part.claims[claim] for part, _, claim in batch]
            predicting = [
                torch.cat([context.final[-1:], output.final[: len(tokens) - 1]])
                for (_, context, _), output, tokens in zip(batch, outputs, claims, strict=True)
            ]
            wanted = torch.tensor([[token] for tokens in claims for token in tokens])
            scores = self._model.log_probabilities(torch.cat(predicting), wanted)[:, 0]
            for (part, context, claim), output, with_source in zip(
                batch, outputs, scores.split([len(tokens) for tokens in claims]), strict=True
            ):
                yield part, claim, {"with_source": with_source, **self._signals(part, context, output)}

    def _claim_run(self, part: _Part, context: Output, claim: str) -> Run:
        tokens = part.claims[claim]
        source = self._source_positions(part)
        start = source.stop + len(self._closing)
        if not source:
            return Run(tokens, context.past, start)
        at_id = [start + len(tokens) + len(self._marker) - 1]
        inside = [part.sentences[index] for index in self._sentences_inside(part)]
        watches = [watch_source([*range(start, start + len(tokens) + 1), *at_id], source, inside), Watch(at_id)]
        return Run(tokens + self._marker, context.past, start, states_at=at_id, watches=watches)

    def _signals(self, part: _Part, context: Output, output: Output) -> dict[str, Tensor]:
        if not part.tokens:
            return {}
        on_source, id_rows = output.watched
        final = torch.cat([context.final, output.final])
        score = attention_scores(self._source_positions(part), lambda at: final[at - len(self._opening)])
        scores = score(id_rows.flatten(0, 1), torch.tensor([id_rows.shape[-1] - 1])).unflatten(0, id_rows.shape[:2])
        signals = source_signals(on_source, self._model.heads)
        by_sentence = on_source.new_zeros(len(part.sentences))
        by_sentence[self._sentences_inside(part)] = signals["sentence_attention"]
        four = factum_signals(scores, output.states, updates=self._model.separates_updates)[0]
        return four | signals | {"sentence_attention": by_sentence}

    def _source_positions(self, part: _Part) -> range:
        return range(len(self._opening), len(self._opening) + len(part.tokens))

    def _sentences_inside(self, part: _Part) -> list[int]:
        source = self._source_positions(part)
        return [i for i, span in enumerate(part.sentences) if span.start < source.stop and span.stop > source.start]
