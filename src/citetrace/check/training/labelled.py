"""Labelled files, and the way from them to examples through the cache."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from citetrace import defaults
from citetrace.check.answers import DEFAULT_PARSER, Answer, RecordParser
from citetrace.check.detector import Detector
from citetrace.check.scorers.cache import cached_scorer, read_cached
from citetrace.check.scorers.loading import Models, Reader, load_models
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.scorer import Scorer, score_together
from citetrace.check.scorers.verifier import CachedLoader
from citetrace.check.training.dataset import LEAST_QUESTIONS, LabelledCitation, group_of, require_both_classes
from citetrace.errors import CitetraceError
from citetrace.io.batching import Progress
from citetrace.io.files import Options, read_all
from citetrace.io.records import AuthoredRecord, LabelledRecord


@dataclass(frozen=True)
class Study:
    paths: Sequence[Path]
    records: Sequence[LabelledRecord]
    cache: Path
    progress: Progress = lambda items, *_: items
    parser: RecordParser = DEFAULT_PARSER

    def examples(self, reader: Reader) -> list[LabelledCitation]:
        records = [record for record in self.records if record.labels]
        read = read_cached(reader, map(self.parser.answer, records), self.cache)
        return self._readable(list(_find_examples(records, self.progress(read, len(records), "Reading"))))

    def load(self, name: str, detector: Detector, model: str | None, **options: Any) -> Models:
        """Load a saved detector's models, to read through the cache. `options` are those of `load_models`."""
        return load_models(name, detector, model, loader=partial(CachedLoader, folder=self.cache), **options)

    def scorers(self, models: Models) -> list[Scorer]:
        return models.scorers(partial(cached_scorer, folder=self.cache))

    def scored(self, models: Models) -> list[LabelledCitation]:
        """List the labelled citations with the signals of a saved detector's scorers."""
        records, scorers = [record for record in self.records if record.labels], self.scorers(models)
        found = []
        for record in self.progress(records, len(records), "Reading"):
            answer = self.parser.answer(record)
            unread = [Reading(reason=answer.obstacle(mention)) for mention in answer.parsed.mentions]
            examples = list(_find_examples([record], [(answer, unread)]))
            found += [example for example in examples if example.reading.reason]
            examples = [example for example in examples if not example.reading.reason]
            scores = score_together(scorers, [answer.about_citation(example.mention) for example in examples])
            found += [
                replace(one, reading=Reading(reason=score))
                if isinstance(score, str)
                else replace(one, scored=score.signals)
                for one, score in zip(examples, scores, strict=True)
            ]
        return self._readable(found)

    def _readable(self, found: list[LabelledCitation]) -> list[LabelledCitation]:
        examples = [example for example in found if not example.reading.reason]
        try:
            require_both_classes((group_of(one.record), one.label.support == "none") for one in examples)
        except CitetraceError:
            reasons = Counter(example.reading.reason or "read" for example in found)
            counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
            hint = "; --reading reread takes sources of any length" * ("too_long" in reasons)
            raise CitetraceError(f"too few labelled citations could be read ({counts or 'none found'}){hint}") from None
        return examples

    @property
    def labels(self) -> int:
        return sum(len(record.labels) for record in self.records)

    @property
    def judges(self) -> list[str]:
        return sorted({label.judge for record in self.records for label in record.labels if label.judge})


def read_labelled(paths: Sequence[Path], options: Options | None = None) -> list[LabelledRecord]:
    """The records that have labels. Too few is an error now, before any model runs."""
    read = (record for path in paths for record in read_all(path, LabelledRecord, options))
    records = [record for record in read if record.labels or record.unsupported_spans is not None]
    names = ", ".join(map(str, paths))
    if not any(record.labels for record in records):
        raise CitetraceError(
            f"{names}: no record has `labels`; `citetrace label` adds them, and `fit --planted` needs none"
        )
    try:
        require_both_classes((group_of(r), label.support == "none") for r in records for label in r.labels)
    except CitetraceError as error:
        raise CitetraceError(f"{names}: {error}") from None
    return records


def read_for_planting(paths: Sequence[Path], options: Options | None = None) -> list[LabelledRecord]:
    records = [record for path in paths for record in read_all(path, LabelledRecord, options)]
    if (questions := len(set(map(group_of, records)))) < LEAST_QUESTIONS:
        raise CitetraceError(
            f"{', '.join(map(str, paths))}: {questions} questions are too few; give {LEAST_QUESTIONS} or more"
        )
    return records


def reading_model(records: Sequence[AuthoredRecord], reading: str) -> str:
    """The model to read with when none is named: replay is for the model that wrote the reports."""
    writers = {record.generator for record in records if record.generator and record.finish and record.prompt}
    if reading != "replay" or not writers:
        return defaults.MODEL
    if len(writers) > 1:
        raise CitetraceError("several models wrote these reports; choose the one to replay them with --model")
    return writers.pop()


def _find_examples(
    records: Sequence[LabelledRecord], read: Iterable[tuple[Answer, list[Reading]]]
) -> Iterator[LabelledCitation]:
    for record, (answer, readings) in zip(records, read, strict=True):
        labels = {label.start: label for label in record.labels}
        for mention, reading in zip(answer.parsed.mentions, readings, strict=True):
            if mention.span and mention.span.start in labels:
                yield LabelledCitation(record, answer, mention, labels[mention.span.start], reading)
