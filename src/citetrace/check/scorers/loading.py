"""A model together with a way of reading."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from citetrace.check.answers import Answer, Query
from citetrace.check.detector import Detector, Extras, ModelIdentity, ReadingSettings, Reread, read_probes
from citetrace.check.scorers.evidence import candidates, score_reading
from citetrace.check.scorers.probe import load_probes
from citetrace.check.scorers.readings import Reading
from citetrace.check.scorers.replay import Replayer
from citetrace.check.scorers.reread import Rereader, Store
from citetrace.check.scorers.scorer import Score, Scorer
from citetrace.check.scorers.verifier import Entailment, Loader, Verifier
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer, encoder_precision, is_cpu, load
from citetrace.model.transformer import Transformer


class Reader:
    def __init__(
        self, model: Transformer, settings: ReadingSettings, extras: Extras | None = None, store: Store | None = None
    ) -> None:
        self.model = model
        self.settings = settings
        self.extras = extras or Extras()
        self.way = (
            Rereader(model, settings, store) if isinstance(settings, Reread) else Replayer(model, settings, self.extras)
        )

    def read(self, answers: Sequence[Answer]) -> list[list[Reading]]:
        """One reading for each citation of each answer."""
        return self.way.read(answers)


class RereadScorer:
    def __init__(self, rereader: Rereader) -> None:
        self._rereader = rereader

    def score(self, queries: Sequence[Query]) -> list[Score | str]:
        readings = zip(queries, self._rereader.ask(queries), strict=True)
        return [
            reading.reason or score_reading(query, reading, self._rereader.characters) for query, reading in readings
        ]

    def alternatives(self, doubted: Query) -> list[Query]:
        return candidates(doubted)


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
        return [one.reason or score_reading(query, one, None) for query, one in zip(queries, found, strict=True)]

    def alternatives(self, doubted: Query) -> list[Query]:
        return []


def scorer_of(reader: Reader) -> Scorer:
    """Wrap a reader in the scorer of its way of reading."""
    return RereadScorer(reader.way) if isinstance(reader.way, Rereader) else ReplayScorer(reader.read)


@dataclass(frozen=True)
class Models:
    """A detector's verifier and its language model, as far as it has them."""

    verifier: Verifier | None
    reader: Reader | None
    warnings: Sequence[str] = ()

    def scorers(self, of_reader: Callable[[Reader], Scorer] = scorer_of) -> list[Scorer]:
        """The verifier comes first, so it supplies the evidence and the words in doubt."""
        return [*filter(None, [self.verifier]), *map(of_reader, filter(None, [self.reader]))]


def load_models(
    name: str | Path,
    detector: Detector,
    model: ModelSource | Transformer | None = None,
    *,
    tokenizer: StockTokenizer | None = None,
    device: str = "auto",
    precision: str | None = None,
    attention_mb: float = ATTENTION_MB,
    loader: Callable[[str, str], Loader] = Loader,
) -> Models:
    """Load the models of the detector that was read from `name`. `model` stands in for its language model."""
    verifier = reader = None
    precisions = []
    if model is not None and detector.model is None:
        raise CitetraceError(f"detector '{detector.shown_name}' reads with no language model, so leave out --model")
    if fitted := detector.verifier:
        probes = load_probes(read_probes(name, fitted))
        verifier = Verifier(Entailment(fitted, loader(device, encoder_precision(precision, device))), probes)
        precisions.append((precision or fitted.precision, fitted.precision))
    if detector.model and detector.reading:
        if not isinstance(model, Transformer):
            model = _language_model(detector.model, model, tokenizer, device, precision, attention_mb)
        _require_own_model(detector, detector.model, model)
        reader = Reader(model, detector.reading, Extras.needed_for(detector.signals))
        precisions.append((model.precision, detector.model.precision))
    warnings = [
        f"the model runs in {used} but the detector was fitted in {fitted_in}, so risks may be off"
        for used, fitted_in in precisions
        if used not in (fitted_in, "float32")
    ]
    return Models(verifier, reader, warnings)


def _language_model(
    fitted: ModelIdentity,
    model: ModelSource | None,
    tokenizer: StockTokenizer | None,
    device: str,
    precision: str | None,
    attention_mb: float,
) -> Transformer:
    """Load it at the revision that it was fitted with, unless `model` points elsewhere.

    Most CPUs are slow in half precision, so there the default is float32, whatever it was fitted in.
    """
    return load(
        fitted.name if model is None else model,
        tokenizer=tokenizer,
        revision=fitted.revision if model is None or model == fitted.name else None,
        device=device,
        precision=precision or ("float32" if is_cpu(device) else fitted.precision),
        attention_mb=attention_mb,
    )


def _require_own_model(detector: Detector, fitted: ModelIdentity, model: Transformer) -> None:
    if model.fingerprint != fitted.fingerprint:
        fitted_to = f"{fitted.name}, not to {model.name}"
        if model.name == fitted.name:
            fitted_to = f"a {model.name} with other weights or another chat template"
        reading = " --reading replay" if detector.replays else ""
        raise CitetraceError(
            f"detector '{detector.shown_name}' was fitted to {fitted_to}. Fit one for this model with: "
            f"citetrace fit LABELLED.jsonl --model {shlex.quote(model.name)}{reading} -o detector.json"
            + ("" if reading else " (without labels, add --planted)")
        )
