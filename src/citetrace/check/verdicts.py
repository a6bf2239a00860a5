"""From a model's readings to a result, by one detector."""

import shlex
from collections.abc import Sequence
from typing import Any

from citetrace.check.detector import Detector
from citetrace.check.evidence import closest_sentence
from citetrace.check.features import features, summarise
from citetrace.check.readings import Answer, Reading
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.model.transformer import Transformer
from citetrace.results import Citation, Claim, Evidence, Result
from citetrace.text.claims import Mention
from citetrace.text.markers import mark


class Verdicts:
    """Refuses any model but the detector's own."""

    def __init__(self, detector: Detector, model: Transformer) -> None:
        require_own_model(detector, model)
        self._detector = detector
        self._stamp = detector.stamp()
        self._warnings = []
        if model.precision != detector.model.precision:
            self._warnings.append(
                f"the model runs in {model.precision} but the detector was fitted in {detector.model.precision}, "
                "so risks may be off"
            )

    def result(self, answer: Answer, readings: Sequence[Reading]) -> Result:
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
        risk = round(self._detector.risks({name: values[None] for name, values in signals.items()}).item(), 4)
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


def load_model_of(
    detector: Detector,
    model: ModelSource | None = None,
    *,
    tokenizer: StockTokenizer | None = None,
    device: str = "auto",
    attention_mb: float = ATTENTION_MB,
) -> Transformer:
    """At the revision and precision that it was fitted with, unless `model` points elsewhere."""
    fitted = detector.model
    return load(
        fitted.name if model is None else model,
        tokenizer=tokenizer,
        revision=fitted.revision if model is None or model == fitted.name else None,
        device=device,
        precision=fitted.precision,
        attention_mb=attention_mb,
    )


def require_own_model(detector: Detector, model: Transformer) -> None:
    if model.fingerprint != detector.model.fingerprint:
        fitted_to = f"{detector.model.name}, not to {model.name}"
        if model.name == detector.model.name:
            fitted_to = f"a {model.name} with other weights or another chat template"
        reading = " --reading replay" if detector.reading.way == "replay" else ""
        raise CitetraceError(
            f"detector '{detector.name}' was fitted to {fitted_to}. Fit one for this model with: "
            f"citetrace fit LABELLED.jsonl --model {shlex.quote(model.name)}{reading} -o detector.json"
        )
