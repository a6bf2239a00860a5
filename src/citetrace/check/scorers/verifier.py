"""The verifier: an entailment model reads a claim after its evidence, and a probe on its states gives the scores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from citetrace.check.answers import Query
from citetrace.check.retrieval import CountTokens, Premise, Retriever
from citetrace.check.scorers.conversation import Encoder, fact_scorer
from citetrace.check.scorers.probe import KINDS, Probe, ProbeInput
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Doubt, Score
from citetrace.check.scorers.settings import EntailmentModel, VerifierSettings
from citetrace.check.scorers.signals.numbers import NumberMatch, compare_numbers, number_summaries
from citetrace.check.scorers.signals.overlap import company_summaries, overlap_summaries
from citetrace.errors import CitetraceError
from citetrace.io.arrays import Array
from citetrace.io.records import Span
from citetrace.model.encoders import CrossEncoder, Encoding
from citetrace.text.markup import Excerpt, without_markup
from citetrace.text.words import WORD

# Lengths are in bytes of UTF-8, in which a sentence is about as long in Chinese as in English.
_BARE_REPLY = 24
_FRAGMENT = 45
_LIST_FRAGMENT = 110
_LONGEST_CONTEXT = 240
_OPENING_WORDS = 32
_REFERS_BACK = re.compile(
    r"\b(?:it|its|they|their|them|this|that|these|those|he|his|she|her|such|both|there|then|otherwise"
    r"|the (?:same|latter)"
    r"|er|sie|es|diese?[mnrs]?|da(?:s|nn|bei|für|von|zu|mit|nach)|dort|ihre?|seine?"
    r"|él|ellas?|ellos|est[aeo]s?|es[aeo]s?|sus?|dich[ao]s?|allí"
    r"|ils?|elles?|cela|ce|cet|cette|ces|celui|celle|son|sa|ses|leurs?)\b"
    r"|[它他她其该这那此]|それ|その|これ|この|同",
    re.IGNORECASE,
)
# After a bare question, the model would accept any phrase that it knows to be true and that the source mentions.
_ANSWERS = 'The text states that the answer to the question "{}" is'
_YES_OR_CLAUSE = re.compile(
    r"(?i)\A(?:yes|no|ja|nein|s[ií]|oui|non)\b|\A(?:はい|いいえ|是|不|可以)|, |\b(?:is|are|do|does|can|will)\b"
)
_STOPS = tuple(".!?:。！？：")

_ALTERNATIVES = 3
_CLOSE = 0.3  # in the retriever's score: a cosine, plus the share of the claim's words
_QUERIES_AT_ONCE = 32
_MOST_BESIDE = 8
# Of the model's window, what a hypothesis may take; and what is left for context beside the sources.
_LONGEST_HYPOTHESIS = 0.6
_CONTEXT = 0.15
_LETTER, _NOT_LATIN = regex.compile(r"\p{L}"), regex.compile(r"(?!\p{Latin})\p{L}")
_LEAST_NOT_LATIN = 0.2


@dataclass(frozen=True)
class NliPair:
    """A premise from the sources, and a hypothesis that can stand alone."""

    premise: str
    hypothesis: str  # ends with the claim's own words, and a full stop
    words: Excerpt
    start: int  # of those words in the hypothesis
    passage: Premise  # the sources' share of the premise
    numbers: list[NumberMatch]


def make_pair(query: Query, retriever: Retriever, count: CountTokens, tokens: int) -> NliPair:
    """Put a query to an entailment model, with at most `tokens` of its sources.

    Context goes into the premise where it can. In the hypothesis, the model would try to verify it too.
    """
    claim, question = query.answer.in_context[query.claim], _short(without_markup(query.answer.record.question))
    question += "?" * bool(question and not question.endswith(_STOPS))  # a search query must not read as a fact
    earlier, words = _split(claim.words, query.part)
    above = _short(claim.lead_in or (claim.heading and f"{claim.heading}:"))
    is_fragment = _size(words.text) <= (_LIST_FRAGMENT if claim.lead_in else _FRAGMENT) or words.text[:1].islower()
    if earlier:
        opening, context = "", [above, earlier]
    elif above and is_fragment and not claim.previous:
        opening, context = above, []
    elif _size(claim.previous + words.text) <= _BARE_REPLY and (claim.opens_answer or claim.previous):
        is_phrase = question and not claim.previous and not _YES_OR_CLAUSE.search(words.text)
        asked = _ANSWERS.format(question) if is_phrase else _sentences(question, claim.previous)
        opening, context, question = asked, [], ""
    else:
        refers_back = _size(words.text) <= _FRAGMENT or _REFERS_BACK.search(words.text, 0, _OPENING_WORDS)
        opening, context = "", [above, claim.previous if refers_back else ""]
    sources = [query.answer.sources[source] for source in query.sources]
    passage = retriever.premise(_sentences(opening, words.text), sources, count, tokens)
    numbers = compare_numbers(words.text, passage.text, query.answer.record.question)
    worked_out = [
        f"{one.stated_as} = {words.text[one.start : one.end]}"
        for one in numbers
        if one.status in ("converted", "derived") and one.stated_as
    ]
    premise = _sentences(question, passage.text, *worked_out, *map(_short, context))
    start = len(opening) + 1 if opening else 0
    return NliPair(premise, f"{opening} "[:start] + _sentences(words.text), words, start, passage, numbers)


def _split(words: Excerpt, part: Span | None) -> tuple[str, Excerpt]:
    """Give the words before a part of a sentence, and those of the part."""
    inside = [i for i, at in enumerate(words.places) if part and at is not None and part.start <= at < part.end]
    if not inside:
        return "", words
    first = max((i + 1 for i, at in enumerate(words.places[: inside[0]]) if at is not None), default=0)
    first += len(words.text[first:]) - len(words.text[first:].lstrip(" ,;，、；"))
    return words.text[:first].rstrip(" ,;，、；"), words[first : inside[-1] + 1]


def _sentences(*texts: str) -> str:
    return " ".join(text if text.rstrip("\"'”’)").endswith(_STOPS) else f"{text}." for text in texts if text)


def _short(context: str) -> str:
    """Keep the end, which is nearest to the claim."""
    return context.encode()[-_LONGEST_CONTEXT:].decode(errors="ignore")


def _size(text: str) -> int:
    return len(text.encode())


@dataclass(frozen=True)
class Verification:
    """What one entailment model made of a query, before any probe."""

    pair: NliPair
    input: ProbeInput
    words: list[tuple[int, int]]  # in the answer
    word_of_token: NDArray[np.intp]  # for each token of the input, an index into `words`, or -1
    text_signals: dict[str, Array]


class Entailment:
    """The verifier's models. One for other scripts is loaded when such text first comes."""

    def __init__(self, settings: VerifierSettings, runtime: Runtime) -> None:
        self.settings, self._runtime = settings, runtime
        self._encoder = cache(self._load)
        first = self._encoder(settings.models[0])
        embedder = runtime.sentence_encoder(settings.retriever) if settings.retriever else None
        self.retriever = Retriever(embedder.embed if embedder else None)
        self.encoders: list[Encoder] = [embedder, first] if embedder else [first]

    def read(self, queries: Sequence[Query]) -> list[dict[int, Verification] | str]:
        """Have each model that applies read each query, by its place in the settings. A string says why none can."""
        read: dict[Query, dict[int, Verification]] = {query: {} for query in queries}
        reasons: dict[Query, str] = {}
        for index, model in enumerate(self.settings.models):
            wanted = [query for query in read if query not in reasons]
            wanted = [query for query in wanted if model.scripts == "all" or _in_another_script(read[query][0].pair)]
            for query, found in self._verify(wanted, self._encoder(model)) if wanted else ():
                if isinstance(found, str):
                    reasons[query] = found
                else:
                    read[query][index] = found
        return [reasons.get(query) or read[query] for query in queries]

    def _verify(self, queries: Sequence[Query], encoder: CrossEncoder) -> Iterator[tuple[Query, Verification | str]]:
        pairs = {query: pair for query in queries if (pair := self._pair(query, encoder))}
        yield from ((query, "too_long") for query in queries if query not in pairs)
        encodings = encoder.encode([(pair.premise, pair.hypothesis) for pair in pairs.values()])
        yield from zip(pairs, map(_verification, pairs, pairs.values(), encodings), strict=True)

    def _pair(self, query: Query, encoder: CrossEncoder) -> NliPair | None:
        """Fit the query into the model's window; None if its claim is too long."""
        (length,) = encoder.count_tokens([query.answer.in_context[query.claim].words.text])
        if length > encoder.window * _LONGEST_HYPOTHESIS and not query.part:
            return None
        room = min(self.settings.premise_tokens, int(encoder.window * (1 - _CONTEXT)) - length)
        pair = make_pair(query, self.retriever, encoder.count_tokens, max(room, encoder.window // 4))
        fits = encoder.count_tokens([pair.hypothesis])[0] <= encoder.window * (_LONGEST_HYPOTHESIS + _CONTEXT)
        return pair if fits else None

    def _load(self, model: EntailmentModel) -> CrossEncoder:
        encoder = self._runtime.cross_encoder(model)
        if encoder.fingerprint != model.fingerprint:
            raise CitetraceError(f"the detector was fitted to a {model.name} with other weights; fit it again")
        return encoder


class Verifier:
    """Scores claims with entailment models and the probes on their states."""

    def __init__(self, entailment: Entailment, probes: Mapping[int, Probe]) -> None:
        self._entailment, self._probes = entailment, probes
        self.fact_score, self.retriever = fact_scorer(entailment.encoders), entailment.retriever

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        """Score the queries, a few at a time, since their states are large."""
        starts = range(0, len(queries), _QUERIES_AT_ONCE)
        found = (read for at in starts for read in self._entailment.read(queries[at : at + _QUERIES_AT_ONCE]))
        return [read if isinstance(read, str) else apply_probes(self._probes, read) for read in found]

    def alternatives(self, doubted: Query) -> list[Query]:
        """Put the claim to the other source that comes closest in meaning and words, and up to two that are near it."""
        answer = doubted.answer
        taken = {answer.sources[source].text for source in (*doubted.sources, *doubted.co_cited)}
        others = [one for one in answer.sources.values() if one.text not in taken]
        if len(others) > 1:
            merits = self._entailment.retriever.rank(answer.in_context[doubted.claim].words.text, others)
            best = sorted(range(len(others)), key=lambda index: -merits[index])[:_ALTERNATIVES]
            others = [others[index] for index in sorted(best) if merits[index] >= max(merits) - _CLOSE]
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
        "probe_state": outputs[0].state,
    }
    kind = KINDS[np.mean([one.kinds for one in outputs.values()], axis=0).argmax()]
    return Score(signals | first.text_signals, first.pair.passage.evidence, doubts, doubts, kind)


def _verification(query: Query, pair: NliPair, encoding: Encoding) -> Verification | str:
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


def _in_another_script(pair: NliPair) -> bool:
    texts = (pair.words.text, pair.passage.text)
    return any(len(_NOT_LATIN.findall(text)) > len(_LETTER.findall(text)) * _LEAST_NOT_LATIN for text in texts)


def _text_signals(query: Query, pair: NliPair) -> dict[str, Array]:
    """Compute the signals that need no model. Unlike reread's, these see no markup."""
    answer, claim, passage = query.answer, pair.words.text, pair.passage
    beside = (
        []
        if query.part
        else [answer.sources[source].best_statements(claim) for source in query.co_cited[:_MOST_BESIDE]]
    )
    earlier = [one.words.text for one in answer.in_context[max(0, query.claim - 3) : query.claim]]
    return {
        "overlap": overlap_summaries(claim, passage.quotes, "", answer.record.question),
        "company": company_summaries(claim, passage.text, beside, earlier),
        "numbers": number_summaries(pair.numbers),
    }


def _words(pair: NliPair, offsets: NDArray[np.int32]) -> tuple[list[tuple[int, int]], NDArray[np.intp]]:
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
