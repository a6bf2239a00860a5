"""The public way to check citations."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from citetrace.check.detector import Detector, load_detector
from citetrace.check.evidence import closest_sentence
from citetrace.check.features import features, summarise
from citetrace.check.reader import Reader
from citetrace.check.readings import Answer, Reading
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.model.transformer import Transformer
from citetrace.records import Failure, Record, validate, validate_or_fail
from citetrace.results import Citation, Claim, Evidence, Result
from citetrace.text.claims import Mention
from citetrace.text.markers import mark


class Checker:
    """Says which citations of an answer should not be trusted.

    Args:
        detector: A shipped detector's name, or a file made by `citetrace fit`.
        model: Where to find the detector's model, if not under its own name: a Hub name, a folder or a
            loaded model. A loaded model is never changed. Any model but the detector's own is refused.
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        attention_mb: The most memory that attention weights may take.

    One checker may be shared between threads; their forward passes take turns.
    """

    def __init__(
        self,
        detector: str | Path = "default",
        *,
        model: ModelSource | None = None,
        tokenizer: StockTokenizer | None = None,
        device: str = "auto",
        attention_mb: float = ATTENTION_MB,
    ) -> None:
        self._detector = load_detector(detector)
        self._stamp = self._detector.stamp()
        fitted = self._detector.model
        by_own_name = model is None or model == fitted.name
        transformer = load(
            fitted.name if model is None else model,
            tokenizer=tokenizer,
            revision=fitted.revision if by_own_name else None,
            device=device,
            precision=fitted.precision,
            attention_mb=attention_mb,
        )
        _refuse_another_model(self._detector, transformer)
        self._reader = Reader(transformer, self._detector.reading)
        self._warnings = []
        if transformer.precision != fitted.precision:
            self._warnings.append(
                f"the model runs in {transformer.precision} but the detector was fitted in {fitted.precision}, "
                "so risks may be off"
            )

    def check(
        self,
        *,
        question: str = "",
        sources: Sequence[Mapping[str, Any] | str] | str,
        answer: str,
        prompt: str | None = None,
        id: str | None = None,
    ) -> Result:
        """Check one answer. A source is `{"id", "title", "text"}`, or a string that takes its number from 1.

        `prompt` is the exact prompt that the answer was written to; only a replay detector reads it.
        """
        fields = {"id": id, "question": question, "sources": sources, "answer": answer, "prompt": prompt}
        parsed = Answer.of(validate(fields, Record))
        return self._result(parsed, self._reader.read([parsed])[0])

    def check_many(self, records: Iterable[Mapping[str, Any] | Record | Failure]) -> Iterator[Result | Failure]:
        """Check records as they come, in batches and in order. A bad record yields a `Failure` in its place."""
        if isinstance(records, str | Path | Mapping):
            raise CitetraceError(f"check_many takes an iterable of records, not a {type(records).__name__}")
        return self._check_many(records)

    def _check_many(self, records: Iterable[Mapping[str, Any] | Record | Failure]) -> Iterator[Result | Failure]:
        items = (_prepare(record, number) for number, record in enumerate(records, start=1))
        for batch in self._reader.batches(items):
            readings = iter(self._reader.read([item for item in batch if isinstance(item, Answer)]))
            for item in batch:
                yield self._result(item, next(readings)) if isinstance(item, Answer) else item

    def _result(self, answer: Answer, readings: list[Reading]) -> Result:
        mentions = answer.parsed.mentions
        citations = [self._citation(answer, *pair) for pair in zip(mentions, readings, strict=True)]
        cited = {mention.claim for mention in mentions}
        doubtful = [(m.marker, m.span) for m, c in zip(mentions, citations, strict=True) if c.verdict != "ok"]
        return Result(
            id=answer.record.id,
            detector=self._stamp,
            citations=citations,
            claims=[
                Claim(start=claim.span.start, end=claim.span.end, cited=index in cited)
                for index, claim in enumerate(answer.parsed.claims)
            ],
            marked=mark(answer.record.answer, doubtful),
            warnings=self._warnings + ([] if citations else ["no citations were found, so nothing was checked"]),
        )

    def _citation(self, answer: Answer, mention: Mention, reading: Reading) -> Citation:
        place: dict[str, Any] = {
            "source": mention.source,
            "start": mention.span.start if mention.span else None,
            "end": mention.span.end if mention.span else None,
            "marker": mention.marker.span,
            "claim": mention.claim,
        }
        if reading.reason == "no_such_source":
            return Citation(**place, verdict="no_such_source")
        if reading.reason:
            return Citation(**place, verdict="unchecked", reason=reading.reason)
        signals = features(answer, mention, reading)
        risk = round(self._detector.risk(signals), 4)
        source, claim = answer.pair(mention)
        spans = answer.sentences[source.id]
        sentences = [span.of(source.text) for span in spans]
        closest = spans[closest_sentence(claim, sentences, reading.arrays["sentence_attention"])]
        return Citation(
            **place,
            verdict="ok" if risk < self._detector.threshold else "suspect",
            risk=risk,
            evidence=Evidence(source=source.id, start=closest.start, end=closest.end),
            signals=summarise(signals),
        )


def _prepare(record: Any, number: int) -> Answer | Failure:
    checked = record if isinstance(record, Failure) else validate_or_fail(record, Record, f"record {number}")
    return checked if isinstance(checked, Failure) else Answer.of(checked)


def _refuse_another_model(detector: Detector, model: Transformer) -> None:
    if model.fingerprint != detector.model.fingerprint:
        fitted_to = f"{detector.model.name}, not to {model.name}"
        if model.name == detector.model.name:
            fitted_to = f"a {model.name} with other weights or another chat template"
        raise CitetraceError(
            f"detector '{detector.name}' was fitted to {fitted_to}. Fit one for this model with: "
            f"citetrace fit LABELLED.jsonl --model {shlex.quote(model.name)} -o detector.json"
        )
