"""Judges, their prompts, and a cache of their answers."""

import hashlib
import json
import random
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from scipy.special import expit, logit

from citetrace.errors import CitetraceError
from citetrace.io.batching import batched
from citetrace.io.records import Source
from citetrace.judges.replies import READING, read_verdict

# The probability of "yes", or a score. Where there is none: the cause, or None for a reply that could not be read.
Said = float | str | None

UNREADABLE = "the judge's reply could not be read"
_STORE = "judgements-1.sqlite"
_PAIRS_AT_ONCE = 32


@dataclass(frozen=True)
class Pair:
    """A claim, and the document that should support it."""

    document: str
    claim: str

    @classmethod
    def of(cls, source: Source, claim: str) -> "Pair":
        """Pair a source's title and text with a claim."""
        return cls(f"{source.title}\n{source.text}".strip(), f"{claim}.")


@dataclass(frozen=True)
class Wording:
    """A chat judge's prompt, before and after the document, and the parser of its reply."""

    before: str
    after: str  # holds {claim}
    read: Callable[[str], float | None] = read_verdict

    @property
    def identity(self) -> list[object]:
        """What a cached answer depends on."""
        return [self.before, self.after, READING]

    def message(self, pair: Pair) -> str:
        """Write the prompt for a pair."""
        return self.before + pair.document + self.after.replace("{claim}", pair.claim)


# ARGUE's narrow question. A sentence may cite several sources, each for its own part.
ATTESTATION = Wording(
    "Document:\n", "\n\nSentence: {claim}\n\nDoes the document attest the sentence, or a part of it? Answer yes or no."
)
# For pairs whose document is empty.
TRUTH = Wording("", "Statement: {claim}\n\nIs the statement true? Answer yes or no.")


@dataclass(frozen=True)
class Trial:
    """One of several repeats of a question, at a temperature."""

    temperature: float = 0.0
    run: int = 0


@dataclass(frozen=True)
class Judge:
    """A model that says whether documents support claims."""

    name: str  # as labels record it
    identity: object  # everything else that its answers depend on, as JSON
    ask: Callable[[Sequence[Pair], Trial], Iterable[Said]]
    # Where temperature acts: in the judge's own replies, in sampling its probabilities here, or nowhere.
    randomness: Literal["replies", "sampling"] | None = None

    def verdict(self, pair: Pair, probability: float | None, trial: Trial) -> bool | None:
        """Decide yes or no: p >= 0.5, or for a sampled judge a draw from sigmoid(logit(p) / temperature)."""
        if probability is None:
            return None
        if self.randomness != "sampling" or not trial.temperature:
            return probability >= 0.5
        return bool(random.Random(repr((pair, trial))).random() < expit(logit(probability) / trial.temperature))


def consult(
    judge: Judge,
    pairs: Sequence[Pair],
    folder: Path,
    trial: Trial | None = None,
    unanswered: Callable[[str], None] = lambda _: None,
) -> Iterator[float | None]:
    """Ask the judge, caching each answer in `folder` as it comes, so that a stopped run resumes.

    A pair without an answer gives None, after `unanswered` is told why. It is not cached, so a later run asks again.
    """
    trial = trial if trial and judge.randomness == "replies" else Trial()

    def key(pair: Pair) -> str:
        parts = [judge.name, judge.identity, vars(pair), vars(trial)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / _STORE, isolation_level=None, timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, yes REAL NOT NULL)")
            for batch in batched(pairs, lambda _: 1, _PAIRS_AT_ONCE):
                rows = {p: store.execute("SELECT yes FROM answers WHERE key = ?", [key(p)]).fetchone() for p in batch}
                known: dict[Pair, Said] = {pair: row[0] for pair, row in rows.items() if row}
                if missing := [pair for pair in rows if pair not in known]:
                    for pair, yes in zip(missing, judge.ask(missing, trial), strict=True):
                        known[pair] = yes
                        if not isinstance(yes, str | None):
                            store.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", [key(pair), yes])
                for said in map(known.get, batch):
                    if isinstance(said, str | None):
                        unanswered(said or UNREADABLE)
                    yield None if isinstance(said, str) else said
    except sqlite3.DatabaseError as error:
        raise CitetraceError(f"{folder / _STORE}: {error}; it is a cache, and can be deleted") from None
