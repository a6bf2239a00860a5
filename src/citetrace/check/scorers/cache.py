"""Keep readings on disk, so that signals are extracted once and a stopped run carries on."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open

from citetrace.check.answers import Answer, batches
from citetrace.check.detector import SIGNALS_VERSION, Reread
from citetrace.check.scorers.loading import Reader, ReplayScorer, RereadScorer
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.reread import Rereader, _Pair
from citetrace.check.scorers.scorer import Scorer
from citetrace.io.arrays import save_arrays
from citetrace.io.stored import digest
from citetrace.model.transformer import Transformer

_FORMAT_VERSION = 1


class _PairFiles:
    """A file for each passage and claim, which any answer may share."""

    def __init__(self, folder: Path, context: object) -> None:
        self._folder, self._context = folder, context

    def get(self, pair: _Pair) -> Reading | None:
        return next(iter(_load(self._path(pair)) or []), None)

    def __setitem__(self, pair: _Pair, reading: Reading) -> None:
        _save(self._path(pair), [reading])

    def _path(self, pair: _Pair) -> Path:
        return self._folder / f"{digest([self._context, asdict(pair[0]), pair[1]])}.safetensors"


def cached_rereader(model: Transformer, settings: Reread, folder: Path) -> Rereader:
    folder.mkdir(parents=True, exist_ok=True)
    context = [_FORMAT_VERSION, SIGNALS_VERSION, model.checksum, settings.model_dump(exclude={"passage_characters"})]
    return Rereader(model, settings, _PairFiles(folder, context))


def cached_scorer(reader: Reader, folder: Path) -> Scorer:
    """Score as the reader does, through the cache."""
    if isinstance(reader.settings, Reread):
        return RereadScorer(cached_rereader(reader.model, reader.settings, folder))
    return ReplayScorer(lambda answers: [readings for _, readings in read_cached(reader, answers, folder)])


def read_cached(reader: Reader, answers: Iterable[Answer], folder: Path) -> Iterator[tuple[Answer, list[Reading]]]:
    """A file is named by everything that its readings depend on, so none is ever stale."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(reader.settings, Reread):
        rereader = cached_rereader(reader.model, reader.settings, folder)
        for batch in batches(answers):
            yield from zip(batch, rereader.read(batch), strict=True)
        return
    for batch in batches(answers):
        paths = [folder / f"{_key(reader, answer)}.safetensors" for answer in batch]
        found = [_load(path) for path in paths]
        fresh = iter(reader.read([answer for answer, stored in zip(batch, found, strict=True) if stored is None]))
        for answer, path, readings in zip(batch, paths, found, strict=True):
            if readings is None:
                readings = next(fresh)
                _save(path, readings)
            yield answer, readings


def store(reader: Reader, answer: Answer, readings: list[Reading], folder: Path) -> None:
    """For readings that were taken while the answer was written."""
    folder.mkdir(parents=True, exist_ok=True)
    _save(folder / f"{_key(reader, answer)}.safetensors", readings)


def _key(reader: Reader, answer: Answer) -> str:
    model = reader.model
    parts = [
        [_FORMAT_VERSION, SIGNALS_VERSION, model.checksum],
        reader.settings.model_dump(),
        asdict(reader.extras),
        answer.record.model_dump(include={"question", "sources", "answer", "prompt"}),
        [[claim.text, claim.span.start, claim.span.end] for claim in answer.parsed.claims],
        [[mention.source, mention.claim] for mention in answer.parsed.mentions],
        {source: [[span.start, span.end] for span in one.sentences] for source, one in answer.sources.items()},
    ]
    return digest(parts)


def _save(path: Path, readings: list[Reading]) -> None:
    arrays = {f"{i}/{name}": array for i, reading in enumerate(readings) for name, array in reading.arrays.items()}
    save_arrays(path, arrays, {"reasons": json.dumps([reading.reason for reading in readings])})


def _load(path: Path) -> list[Reading] | None:
    try:
        with safe_open(path, "numpy") as stored:
            readings = [Reading(reason=reason) for reason in json.loads(stored.metadata()["reasons"])]
            for key in stored.offset_keys():
                index, _, name = key.partition("/")
                readings[int(index)].arrays[name] = stored.get_tensor(key)
    except (OSError, KeyError, SafetensorError, TypeError, ValueError):
        return None
    return readings
