"""Reread: a small model reads each claim after a passage of its sources, and after none.

A passage is encoded once for all the claims that are read against it. A long one is read in overlapping parts, and
the part that makes the claim most likely supplies the signals.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from citetrace.check.answers import Answer, Query
from citetrace.check.scorers.evidence import candidates, score_reading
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
from citetrace.check.scorers.settings import Reread
from citetrace.io.batching import batched, overlapping_starts
from citetrace.io.stored import digest
from citetrace.model.runs import Output, Run, Watch
from citetrace.model.tokens import Tokens
from citetrace.model.transformer import PASS_TOKENS, Transformer
from citetrace.text.words import unshared_words

# Every claim ends in the same full stop and marker, so that scores do not depend on the answer's ids or style.
_MARKER = ". [1"
_SHARED_WORD_WEIGHT = 0.05
_PROBE_DEPTH = 2 / 3


@dataclass(frozen=True)
class _Passage:
    """A passage's text and the bounds of its sentences."""

    text: str = ""
    sentences: tuple[tuple[int, int], ...] = ()


_Pair = tuple[_Passage, str]


@dataclass(frozen=True)
class _Part:
    """A stretch of a passage, and the claims to read after it."""

    passage: _Passage
    tokens: list[int]
    sentences: list[range]  # of the whole passage, as positions in this part's sequence
    claims: dict[str, Tokens]


class RereadScorer:
    """Scores any system's answers with a small language model."""

    def __init__(self, model: Transformer, settings: Reread, store: Store | None = None) -> None:
        tokenizer = model.tokenizer
        before, _, after = settings.prompt.partition("{source}")
        frame = tokenizer.frame
        # Without a template there may be no BOS either, and the attention sink must not be a source token.
        opening = frame.opening + before if frame else f"_Passage:\n{before}"
        self.model, self.settings, self.store = model, settings, store
        self._probed = max(1, round(model.layers * _PROBE_DEPTH)) - 1
        self._shallow = settings.shallow
        self._model = model.first_layers(self._probed + 1) if settings.shallow else model
        self._opening = tokenizer.begin(opening, templated=frame is not None).ids
        self._closing = tokenizer.continuation(after + (frame.closing if frame else "\n"), markup=True)
        self._marker = tokenizer.continuation(_MARKER)
        self._past = self._model.run([Run(self._opening, remember=True)])[0].past
        room = model.window - len(self._opening) - len(self._closing) - len(self._marker)
        self._part_tokens = max(1, min(settings.part_tokens, room // 2))
        self._claim_tokens = min(room - self._part_tokens, PASS_TOKENS)

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        """Score each claim after its passage."""
        characters, readings = self.settings.passage_characters, self._read_queries(queries)
        return [score_reading(query, one, characters) for query, one in zip(queries, readings, strict=True)]

    def alternatives(self, doubted: Query) -> list[Query]:
        """Put the claim to the other sources whose words fit it better."""
        return candidates(doubted)

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        """Take a reading of each citation of each answer."""
        found = iter(self._read_queries([query for answer in answers for query in answer.citations()]))
        return [
            [
                Reading(reason=why) if (why := answer.unreadable_reason(m)) else next(found)
                for m in answer.parsed.mentions
            ]
            for answer in answers
        ]

    def _read_queries(self, queries: Sequence[Query]) -> list[Reading]:
        passages = (query.passage(self.settings.passage_characters) for query in queries)
        texts = (_Passage(passage.text, tuple((s.start, s.end) for s in passage.sentences)) for passage in passages)
        pairs = [(text, query.text) for text, query in zip(texts, queries, strict=True)]
        settings = self.settings.model_dump(exclude={"passage_characters"})
        keys = [digest([settings, vars(text), claim]) for text, claim in pairs]
        found = cached(self.store, dict(zip(keys, pairs, strict=True)), self._measure)
        return [found[key][0] for key in keys]

    def _measure(self, pairs: list[_Pair]) -> list[list[Reading]]:
        best: dict[_Pair, Tensors] = {}
        for batch in batched(self._parts(pairs), lambda part: len(part.tokens) + len(self._closing), PASS_TOKENS):
            for pair, signals in self._read_parts(batch):
                if pair not in best or not _merit(signals) <= _merit(best[pair]):
                    best[pair] = signals

        def reading(pair: _Pair) -> Reading:
            if pair not in best:
                return Reading(reason="too_long")
            signals, bare = best[pair], best.get((_Passage(), pair[1]))
            if bare:
                signals |= {"without_source": bare["with_source"], "state_shift": signals["state"] - bare["state"]}
            return Reading.of(signals)

        return [[reading(pair)] for pair in pairs]

    def _parts(self, pairs: list[_Pair]) -> Iterator[_Part]:
        claims: dict[_Passage, dict[str, Tokens]] = defaultdict(dict)
        for passage, claim in pairs:
            tokens = self._model.tokenizer.encode(claim)
            if 0 < len(tokens) <= self._claim_tokens:
                for text in [passage] if self._shallow else [_Passage(), passage]:
                    claims[text][claim] = tokens
        for passage, readers in claims.items():
            encoded = self._model.tokenizer.encode(passage.text)
            spans = [encoded.covering(*sentence) for sentence in passage.sentences]
            for start in overlapping_starts(len(encoded), self._part_tokens):
                shift = len(self._opening) - start
                shifted = [range(span.start + shift, span.stop + shift) for span in spans]
                yield _Part(passage, encoded.ids[start : start + self._part_tokens], shifted, readers)

    def _read_parts(self, parts: list[_Part]) -> Iterator[tuple[_Pair, Tensors]]:
        start = len(self._opening)
        contexts = self._model.run(Run(p.tokens + self._closing, self._past, start, remember=True) for p in parts)
        jobs = [(part, context, claim) for part, context in zip(parts, contexts, strict=True) for claim in part.claims]
        for batch in batched(jobs, lambda job: len(job[0].claims[job[2]]) + len(self._marker), PASS_TOKENS):
            outputs = self._model.run(self._claim_run(*job) for job in batch)
            likelihoods = [{} for _ in batch] if self._shallow else self._likelihoods(batch, outputs)
            for (part, context, claim), output, likelihood in zip(batch, outputs, likelihoods, strict=True):
                yield (part.passage, claim), likelihood | self._signals(part, context, claim, output)

    def _likelihoods(self, jobs: list[tuple[_Part, Output, str]], outputs: list[Output]) -> list[Tensors]:
        """Each token's log-probability, and that of the token which the model would have written there."""
        claims = [part.claims[claim].ids for part, _, claim in jobs]
        predicting = [
            torch.cat([context.final[-1:], output.final[: len(tokens) - 1]])
            for (_, context, _), output, tokens in zip(jobs, outputs, claims, strict=True)
        ]
        wanted = torch.tensor([token for tokens in claims for token in tokens], device=self._model.device)
        columns = []
        for scores in self._model.distributions(torch.cat(predicting)):
            columns.append(torch.stack([scores.gather(-1, wanted[: len(scores), None])[:, 0], scores.amax(-1)]))
            wanted = wanted[len(scores) :]
        by_claim = torch.cat(columns, dim=1).split([len(tokens) for tokens in claims], dim=1)
        return [{"with_source": written, "likeliest": likeliest} for written, likeliest in by_claim]

    def _claim_run(self, part: _Part, context: Output, claim: str) -> Run:
        tokens = part.claims[claim].ids
        source = self._source_positions(part)
        start = source.stop + len(self._closing)
        if not source:
            return Run(tokens, context.past, start, stream_after=self._probed)
        at_id = [start + len(tokens) + len(self._marker) - 1]
        inside = [part.sentences[index] for index in self._sentences_inside(part)]
        watches = [watch_source([*range(start, start + len(tokens) + 1), *at_id], source, inside)]
        if self._shallow:
            return Run(tokens + self._marker, context.past, start, watches=watches, stream_after=self._probed)
        watches.append(Watch(at_id))
        return Run(
            tokens + self._marker, context.past, start, states_at=at_id, watches=watches, stream_after=self._probed
        )

    def _signals(self, part: _Part, context: Output, claim: str, output: Output) -> Tensors:
        tokens = part.claims[claim]
        assert output.stream is not None
        stream = normalize(output.stream[: len(tokens)], dim=-1)
        if not part.tokens:
            return {"state": stream.mean(dim=0)}
        weights = stream.new_full([len(tokens)], _SHARED_WORD_WEIGHT)
        for word in unshared_words(claim, part.passage.text):
            weights[list(tokens.covering(*word))] = 1
        weights /= weights.sum()
        signals = source_signals(output.watched[0], self._model.heads)
        by_sentence = stream.new_zeros(len(part.sentences))
        by_sentence[self._sentences_inside(part)] = signals["sentence_attention"]
        signals |= {"sentence_attention": by_sentence, "token_ends": torch.tensor(tokens.ends)}
        signals |= {"state": stream.mean(dim=0), "novel_state": weights @ stream}
        return signals if self._shallow else signals | self._factum(part, context, output)

    def _factum(self, part: _Part, context: Output, output: Output) -> Tensors:
        id_rows = output.watched[1]
        final = torch.cat([context.final, output.final])
        score = attention_scores(self._source_positions(part), lambda at: final[at - len(self._opening)])
        scores = score(id_rows.flatten(0, 1), torch.tensor([id_rows.shape[-1] - 1])).unflatten(0, id_rows.shape[:2])
        return factum_signals(scores, output.states, updates=self._model.separates_updates)[0]

    def _source_positions(self, part: _Part) -> range:
        return range(len(self._opening), len(self._opening) + len(part.tokens))

    def _sentences_inside(self, part: _Part) -> list[int]:
        source = self._source_positions(part)
        return [i for i, span in enumerate(part.sentences) if span.start < source.stop and span.stop > source.start]


def _merit(signals: Tensors) -> Tensor:
    """Score a part of a passage; the best part supplies the passage's signals."""
    return signals["with_source" if "with_source" in signals else "source_focus"].sum()
