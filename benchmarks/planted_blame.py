"""Plant one retrieval miss or generator error in a sentence of a real record, and gather the corpus to search."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sets
import workplace
from repairs import OneSentence
from sklearn.feature_extraction.text import TfidfVectorizer

from citetrace.check.answers import Answer
from citetrace.check.corpus import Corpus
from citetrace.check.training.faults import plant
from citetrace.io.records import LabelledRecord, Source

KINDS = ("not_retrieved", "miscited", "contradicted", "not_in_corpus")
WRITTEN = {"unsupported": "not_in_corpus", "partly_supported": "not_in_corpus", "contradicted": "contradicted"}
DISTRACTORS = 2
LEFT_OUT = 0.25  # of a public set's questions, whose sources are in no corpus


@dataclass(frozen=True)
class Trial:
    kind: str  # one of KINDS, or "sound"
    record: LabelledRecord
    at: int  # a place in the marker of its sentence
    source: Source | None = None  # the one that supports it

    @property
    def answer(self) -> Answer:
        whole = Answer.of(self.record)
        claim = next(one.claim for one in whole.parsed.mentions if one.span and one.span.start >= self.at)
        return OneSentence(self.record, replace(whole.parsed, mentions=whole.citing[claim]))

    def with_sources(self, kind: str, first: Source, *others: Source) -> "Trial":
        """Let the sentence cite `first`."""
        cited = self.source.id
        ids = [cited, *(str(n) for n in range(1, len(others) + 2) if str(n) != cited)]
        sources = [one.model_copy(update={"id": id}) for one, id in zip((first, *others), ids, strict=False)]
        sources.sort(key=lambda one: int(one.id))
        return replace(self, kind=kind, record=self.record.model_copy(update={"sources": sources}))


class Planted:
    """The trials of a set. Workplace answers bring their written faults, and sources on the same topic."""

    def __init__(self, name: str, records: list[dict]) -> None:
        self.is_written, self.raw = name.startswith("workplace"), records
        self.records = list(map(LabelledRecord.model_validate, records))
        self.documents = {source.text: (record.group, source) for record in self.records for source in record.sources}

    def is_left_out(self, group: str) -> bool:
        return not self.is_written and sets.draw("left out", group) < LEFT_OUT

    @cached_property
    def corpus(self) -> Corpus:
        barred = {one.text for record in self.records if self.is_left_out(record.group) for one in record.sources}
        return Corpus(source for text, (_, source) in self.documents.items() if text not in barred)

    def trials(self, groups: set[str]) -> Iterator[Trial]:
        for raw, record in zip(self.raw, self.records, strict=True):
            if record.group in groups:
                yield from written(raw, record) if self.is_written else ()
                for trial in sound(record):
                    yield trial
                    yield from self.planted(trial)

    def planted(self, trial: Trial) -> Iterator[Trial]:
        chance = random.Random(f"{trial.record.id} {trial.at}")
        others = [one for one in trial.record.sources if one != trial.source] if self.is_written else self.near(trial)
        chance.shuffle(others)
        if others:
            yield trial.with_sources(KINDS[3 if self.is_left_out(trial.record.group) else 0], *others)
        if not self.is_written:
            yield trial.with_sources("miscited", *others, trial.source)
            yield from contradicted(trial.with_sources("contradicted", trial.source, *others), chance)

    def near(self, trial: Trial) -> list[Source]:
        """Take the closest sources of other questions. An answer's own often support the claim too, unlabelled."""
        vectoriser, vectors = self.vectors
        answer, documents = trial.answer, list(self.documents.values())
        wanted = vectoriser.transform([f"{trial.record.question} {answer.about_claim(answer.claims[0]).text}"])
        ranked = (documents[at] for at in (-vectors @ wanted.T).toarray().ravel().argsort(kind="stable")[:50])
        return [one for group, one in ranked if group != trial.record.group and one != trial.source][:DISTRACTORS]

    @cached_property
    def vectors(self):
        vectoriser = TfidfVectorizer(stop_words="english", sublinear_tf=True)
        return vectoriser, vectoriser.fit_transform(self.documents)


def sound(record: LabelledRecord) -> Iterator[Trial]:
    """Yield the sentences that cite one source, which is labelled as supporting all of it."""
    answer = Answer.of(record)
    alone = {ones[0].span.start for ones in answer.citing.values() if len(ones) == 1 and ones[0].span}
    for label in record.labels:
        if label.support == "full" and label.start in alone and label.source in answer.sources:
            yield Trial("sound", record, label.start, record.source(label.source))


def written(raw: dict, record: LabelledRecord) -> Iterator[Trial]:
    for fault in (one for one in raw["faults"] if one["faulty"] and "[" in record.answer[one["start"] : one["end"]]):
        kind = "miscited" if fault["fault"] == "wrong_source" else WRITTEN[workplace.KINDS[fault["fault"]]]
        yield Trial(kind, record, fault["start"])


def contradicted(trial: Trial, chance: random.Random) -> Iterator[Trial]:
    """Change a number, or add or remove a negation."""
    answer = trial.answer
    (query,) = answer.citations()
    edits = [edited.text for kind, edited in plant(query, [], chance) if kind in ("number", "negation")]
    if edits:
        span, text = answer.parsed.sentences[query.claim].extent, trial.record.answer
        sentence = f"{chance.choice(edits).rstrip('.')} [{trial.source.id}]."
        record = trial.record.model_copy(update={"answer": text[: span.start] + sentence + text[span.end :]})
        yield replace(trial, record=record, at=span.start)
