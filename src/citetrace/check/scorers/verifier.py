"""The verifier: an entailment model reads a claim after its evidence, and a probe on its states gives the scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from citetrace.check.answers import Query
from citetrace.check.readings import Array
from citetrace.check.scorers.pairs import Pair, make_pair
from citetrace.check.scorers.probe import KINDS, Probe, ProbeInput
from citetrace.check.scorers.retrieval import Retriever
from citetrace.check.scorers.scorer import Doubt, Score
from citetrace.check.settings import EntailmentModel, Pinned, VerifierSettings
from citetrace.errors import CitetraceError
from citetrace.model.cross_encoder import CrossEncoder
from citetrace.model.sentence_encoder import SentenceEncoder
from citetrace.signals.numbers import number_summaries
from citetrace.signals.overlap import company_summaries, overlap_summaries
from citetrace.text.words import WORD

_ALTERNATIVES = 3
_MOST_BESIDE = 8
# Of the model's window, what a hypothesis may take; and what is left for context beside the sources.
_LONGEST_HYPOTHESIS = 0.6
_CONTEXT = 0.15
_LETTER, _NOT_LATIN = regex.compile(r"\p{L}"), regex.compile(r"(?!\p{Latin})\p{L}")
_LEAST_NOT_LATIN = 0.2


@dataclass(frozen=True)
class Loader:
    """Where and in what precision the verifier's models run."""

    device: str
    precision: str

    def cross_encoder(self, model: Pinned) -> CrossEncoder:
        return CrossEncoder(model.name, model.revision, device=self.device, precision=self.precision)

    def sentence_encoder(self, model: Pinned) -> SentenceEncoder:
        return SentenceEncoder(model.name, model.revision, device=self.device, precision=self.precision)


@dataclass(frozen=True)
class Verification:
    """What one entailment model made of a query, before any probe."""

    pair: Pair
    input: ProbeInput
    words: list[tuple[int, int]]  # in the answer
    word_of_token: NDArray[np.intp]  # for each token of the input, an index into `words`, or -1
    text_signals: dict[str, Array]


class Entailment:
    """The verifier's models. One for other scripts is loaded when such text first comes."""

    def __init__(self, settings: VerifierSettings, loader: Loader) -> None:
        self.settings, self._loader = settings, loader
        self._encoder = cache(self._load)
        self._encoder(settings.models[0])
        self.retriever = Retriever(loader.sentence_encoder(settings.retriever).embed)

    def read(self, query: Query) -> dict[int, Verification] | str:
        """Have each model that applies read the query, by its place in the settings. A string says why none can."""
        read: dict[int, Verification] = {}
        for index, model in enumerate(self.settings.models):
            if model.scripts == "all" or _in_another_script(read[0].pair):
                verification = self._verify(query, self._encoder(model))
                if isinstance(verification, str):
                    return verification
                read[index] = verification
        return read

    def _verify(self, query: Query, encoder: CrossEncoder) -> Verification | str:
        (length,) = encoder.count_tokens([query.answer.in_context[query.claim].words.text])
        if length > encoder.window * _LONGEST_HYPOTHESIS and not query.part:
            return "too_long"
        room = min(self.settings.premise_tokens, int(encoder.window * (1 - _CONTEXT)) - length)
        pair = make_pair(query, self.retriever, encoder.count_tokens, max(room, encoder.window // 4))
        if encoder.count_tokens([pair.hypothesis])[0] > encoder.window * (_LONGEST_HYPOTHESIS + _CONTEXT):
            return "too_long"
        encoding = encoder.encode(pair.premise, pair.hypothesis)
        if not (np.isfinite(encoding.log_odds).all() and np.isfinite(encoding.states).all()):
            return "not_finite"
        own = encoding.offsets[:, 1] > pair.start
        if not (own.any() and WORD.search(pair.words.text)):
            return "no_claim"
        signals = _text_signals(query, pair)
        probed = ProbeInput(
            encoding.states[:, own], encoding.summary, encoding.log_odds, np.concatenate([*signals.values()])
        )
        return Verification(pair, probed, *_words(pair, encoding.offsets[own] - pair.start), signals)

    def _load(self, model: EntailmentModel) -> CrossEncoder:
        encoder = self._loader.cross_encoder(model)
        if encoder.fingerprint != model.fingerprint:
            raise CitetraceError(f"the detector was fitted to a {model.name} with other weights; fit it again")
        return encoder


class Verifier:
    """The scorer."""

    def __init__(self, entailment: Entailment, probes: Mapping[int, Probe]) -> None:
        self._entailment, self._probes = entailment, probes

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        found = map(self._entailment.read, queries)
        return [read if isinstance(read, str) else apply_probes(self._probes, read) for read in found]

    def alternatives(self, doubted: Query) -> list[Query]:
        answer = doubted.answer
        taken = {answer.sources[source].source.text.strip() for source in (*doubted.sources, *doubted.beside)}
        others = [one for one in answer.sources.values() if one.source.text.strip() not in taken]
        if len(others) > _ALTERNATIVES:
            merits = self._entailment.retriever.rank(answer.in_context[doubted.claim].words.text, others)
            others = [others[index] for index in np.argsort(np.negative(merits), kind="stable")[:_ALTERNATIVES]]
        return [replace(doubted, sources=(one.source.id,)) for one in others]


def apply_probes(probes: Mapping[int, Probe], read: Mapping[int, Verification], fold: int | None = None) -> Score:
    """Average the probes' outputs over the models that read the query."""
    outputs = {index: probes[index].predict(one.input, fold) for index, one in read.items() if index in probes}
    by_word = np.mean([_by_word(read[index], output.doubt) for index, output in outputs.items()], axis=0)
    first = read[0]
    doubts = [Doubt(start=start, end=end, doubt=one) for (start, end), one in zip(first.words, by_word, strict=True)]
    signals = {
        "verifier": np.mean([one.faults for one in outputs.values()], axis=0),
        "entailment": first.input.log_odds,
    }
    kind = KINDS[np.mean([one.kinds for one in outputs.values()], axis=0).argmax()]
    return Score(signals | first.text_signals, first.pair.passage.evidence, doubts, doubts, kind)


def _in_another_script(pair: Pair) -> bool:
    texts = (pair.words.text, pair.passage.text)
    return any(len(_NOT_LATIN.findall(text)) > len(_LETTER.findall(text)) * _LEAST_NOT_LATIN for text in texts)


def _text_signals(query: Query, pair: Pair) -> dict[str, Array]:
    """What needs no model. Unlike reread's, these see no markup."""
    answer, claim, passage = query.answer, pair.words.text, pair.passage
    beside = (
        [] if query.part else [answer.sources[source].best_statements(claim) for source in query.beside[:_MOST_BESIDE]]
    )
    earlier = [one.words.text for one in answer.in_context[max(0, query.claim - 3) : query.claim]]
    return {
        "overlap": overlap_summaries(claim, passage.quotes, "", answer.record.question),
        "company": company_summaries(claim, passage.text, beside, earlier),
        "numbers": number_summaries(pair.numbers),
    }


def _words(pair: Pair, offsets: NDArray[np.int32]) -> tuple[list[tuple[int, int]], NDArray[np.intp]]:
    """Find the claim's words in the answer, and the word that each token ends in."""
    words: list[tuple[int, int]] = []
    word_at = np.full(len(pair.words.text) + 1, -1)
    for word in WORD.finditer(pair.words.text):
        if places := [at for at in pair.words.places[word.start() : word.end()] if at is not None]:
            word_at[word.start() : word.end()] = len(words)
            words.append((places[0], places[-1] + 1))
    return words, word_at[np.minimum(offsets[:, 1] - 1, len(word_at) - 1)]


def _by_word(read: Verification, by_token: Array) -> Array:
    """A word has the doubt of its most doubtful token. One that lies inside a token takes that of the next word."""
    doubts = np.zeros(len(read.words) + 1, dtype=np.float32)
    np.maximum.at(doubts, read.word_of_token, by_token)
    for index in np.flatnonzero(doubts[:-2] == 0)[::-1]:
        doubts[index] = doubts[index + 1]
    return doubts[:-1]
