"""Reread and replay as scorers: signals from inside a language model."""

from collections.abc import Callable, Sequence

from citetrace.check import repair
from citetrace.check.answers import Answer, Query
from citetrace.check.evidence import closest_sentence, unsupported_words
from citetrace.check.features import features
from citetrace.check.reader import Reader
from citetrace.check.readings import Reading
from citetrace.check.reread import Rereader
from citetrace.check.scorers.scorer import Doubt, Score, Scorer


class RereadScorer:
    def __init__(self, rereader: Rereader) -> None:
        self._rereader = rereader

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        readings = zip(queries, self._rereader.ask(queries), strict=True)
        return [reading.reason or _score(query, reading, self._rereader.characters) for query, reading in readings]

    def alternatives(self, doubted: Query) -> list[Query]:
        return repair.candidates(doubted)


class ReplayScorer:
    """Scores citations alone, each at its own marker. `read` gives a reading for each citation of each answer."""

    def __init__(self, read: Callable[[Sequence[Answer]], Sequence[Sequence[Reading]]]) -> None:
        self._read = read

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        answers = list(dict.fromkeys(query.answer for query in queries))
        readings = {
            answer.about_citation(mention): reading
            for answer, of_answer in zip(answers, self._read(answers), strict=True)
            for mention, reading in zip(answer.parsed.mentions, of_answer, strict=True)
            if not answer.obstacle(mention)
        }
        found = (readings.get(query, Reading(reason="no_id_token")) for query in queries)
        return [one.reason or _score(query, one, None) for query, one in zip(queries, found, strict=True)]

    def alternatives(self, doubted: Query) -> list[Query]:
        return []


def scorer_of(reader: Reader) -> Scorer:
    """Wrap a reader in the scorer of its way of reading."""
    return RereadScorer(reader.way) if isinstance(reader.way, Rereader) else ReplayScorer(reader.read)


def _score(query: Query, reading: Reading, characters: int | None) -> Score:
    """The words in doubt are found by rule, so each has a doubt of 1."""
    lacking, at_odds = (
        [Doubt(start=span.start, end=span.end, doubt=1) for span in unsupported_words(query, reading, contradicted=way)]
        for way in (False, True)
    )
    evidence = closest_sentence(query.text, query.passage(characters), reading)
    return Score(features(query, reading), evidence, lacking, at_odds)
