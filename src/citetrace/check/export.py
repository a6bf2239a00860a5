"""Raw signals as labelled arrays, for any model and with no detector."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from citetrace.check.answers import RecordParser, batches
from citetrace.check.detector import SIGNALS_VERSION
from citetrace.check.scorers.features import AXES, REPLAY_ONLY, REREAD_ONLY, SUMMARIES, features
from citetrace.check.scorers.loading import internal_scorer
from citetrace.check.scorers.settings import WAYS
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.io.arrays import Arrays
from citetrace.io.records import Record
from citetrace.model.loading import ModelSource, StockTokenizer, load


def read_signals(
    records: Iterable[Mapping[str, Any] | Record],
    *,
    model: ModelSource,
    reading: str = "reread",
    marker: str | None = None,
    first_id: int = 1,
    limits: Mapping[str, int] | None = None,
    tokenizer: StockTokenizer | None = None,
    device: str = "auto",
    precision: str = "float32",
    attention_mb: float = ATTENTION_MB,
) -> Arrays:
    """Measure a language model's raw signals, with one row for each citation.

    A citation that could not be read has NaN signals and a `reason`.
    `reading` is "reread" or "replay". The other options are those of `Checker`.
    """
    if reading not in WAYS:
        raise CitetraceError(f"unknown way of reading '{reading}'; use reread or replay")
    settings, parser = WAYS[reading], RecordParser.of(marker, first_id, limits)
    transformer = load(model, tokenizer=tokenizer, device=device, precision=precision, attention_mb=attention_mb)
    reader = internal_scorer(transformer, settings)
    labels: dict[str, list[Any]] = {"record": [], "source": [], "start": [], "reason": []}
    rows = []
    for batch in batches(map(parser.answer, records)):
        for answer, readings in zip(batch, reader.read(batch), strict=True):
            for mention, read in zip(answer.parsed.mentions, readings, strict=True):
                labels["record"].append(answer.record.id or "")
                labels["source"].append(mention.source)
                labels["start"].append(mention.span.start if mention.span else mention.shown_at[0])
                labels["reason"].append(read.reason or "")
                rows.append({} if read.reason else features(answer.about_citation(mention), read))

    ticks = {
        "layer": np.arange(transformer.layers),
        "head": np.arange(transformer.heads),
        "hidden": np.arange(transformer.hidden_size),
    } | {f"{signal}_summary": np.array(names) for signal, names in SUMMARIES.items()}
    values = {name: np.array(column, dtype=int if name == "start" else str) for name, column in labels.items()}
    for name, axes in AXES.items():
        if name in (REREAD_ONLY if reading == "replay" else REPLAY_ONLY):
            continue
        values[name] = np.full((len(rows), *(len(ticks[axis]) for axis in axes)), np.nan, dtype=np.float32)
        for index, row in enumerate(rows):
            values[name][index] = row.get(name, np.nan)
    return Arrays(
        values | ticks,
        axes={name: ("citation", *AXES.get(name, ())) for name in values} | {axis: (axis,) for axis in ticks},
        about={
            "model": transformer.name,
            "revision": transformer.revision,
            "precision": transformer.precision,
            "reading": settings.model_dump(),
            "signals_version": SIGNALS_VERSION,
        },
    )
