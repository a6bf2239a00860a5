"""The public way to check citations."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from citetrace import defaults
from citetrace.check.answers import Answer, RecordParser, batches
from citetrace.check.detector import load_detector, with_model
from citetrace.check.escalation import Endpoint, Escalation
from citetrace.check.result import Result
from citetrace.check.scorers.loading import load_models
from citetrace.check.verdicts import Verdicts
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure
from citetrace.model.loading import ModelSource, StockTokenizer


@dataclass(frozen=True)
class CheckOptions:
    """`Checker` describes each."""

    detector: str | Path = "default"
    max_false_alarms: float | None = None
    citations_only: bool = False
    parser: RecordParser = field(default_factory=RecordParser)
    device: str = "auto"
    precision: str | None = None
    attention_mb: float = ATTENTION_MB
    escalate: Endpoint | None = None


class Pipeline:
    def __init__(
        self, options: CheckOptions, model: ModelSource | None = None, tokenizer: StockTokenizer | None = None
    ) -> None:
        name = with_model(options.detector, model)
        self.detector, self.parser = load_detector(name), options.parser
        # Before the models load, so that a bad budget or endpoint fails at once.
        self._verdicts = Verdicts(
            self.detector,
            max_false_alarms=options.max_false_alarms,
            citations_only=options.citations_only,
            escalation=Escalation(options.escalate, defaults.cache_folder()) if options.escalate else None,
        )
        self.models = load_models(
            name,
            self.detector,
            model,
            tokenizer=tokenizer,
            device=options.device,
            precision=options.precision,
            attention_mb=options.attention_mb,
        )

    def check(self, answer: Answer) -> Result:
        return self._results([answer])[0]

    def check_batch(self, batch: list[Answer | Failure]) -> list[Result | Failure]:
        results = iter(self._results([item for item in batch if isinstance(item, Answer)]))
        return [next(results) if isinstance(item, Answer) else item for item in batch]

    def _results(self, answers: list[Answer]) -> list[Result]:
        return self._verdicts.results(answers, self.models.scorers(), self.models.warnings)


class Checker:
    """Says which citations and claims of an answer should not be trusted, and repairs what it can.

    Args:
        detector: "default", "fast", "reread", "reread-fast", "factum", or a file made by `citetrace fit`.
        max_false_alarms: The share of good citations, and of good claims, that may be flagged; 0.1 by default.
        citations_only: Give no verdicts on claims, and seek no better sources.
        marker: A regular expression for markers in a style of your own; its first group holds the ids.
        first_id: The number of the first source, where sources have no ids.
        limits: Other limits on one record, by name, as in `{"sources": 5000}`.
        model: Where to find the detector's language model, if not under its own name: a Hub name, a folder or a
            loaded model. A loaded model is never changed. Any model but the detector's own is refused. "default"
            and "fast" have no language model; with one, they stand for "reread" and "reread-fast".
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: By default the verifier runs in "bfloat16" on a CPU that has it, and else in "float32". A language
            model runs in "float32" on a CPU, and elsewhere in the precision that the detector was fitted in.
        attention_mb: The most memory that attention weights may take.
        escalate: The base URL of an OpenAI-compatible endpoint, which then decides the claims near the threshold.
        escalate_model: The model to ask there.
        escalate_share: The greatest share of this checker's claims that may be sent; 0.2 by default.

    One checker may be shared between threads; their forward passes take turns.
    """

    def __init__(
        self,
        detector: str | Path = "default",
        *,
        max_false_alarms: float | None = None,
        citations_only: bool = False,
        marker: str | None = None,
        first_id: int = 1,
        limits: Mapping[str, int] | None = None,
        model: ModelSource | None = None,
        tokenizer: StockTokenizer | None = None,
        device: str = "auto",
        precision: str | None = None,
        attention_mb: float = ATTENTION_MB,
        escalate: str | None = None,
        escalate_model: str | None = None,
        escalate_share: float | None = None,
    ) -> None:
        self._parser = RecordParser.of(marker, first_id, limits)
        endpoint = Endpoint.of(escalate, escalate_model, escalate_share)
        options = CheckOptions(
            detector, max_false_alarms, citations_only, self._parser, device, precision, attention_mb, endpoint
        )
        self._pipeline = Pipeline(options, model, tokenizer)

    def check(
        self,
        record: Any = None,
        /,
        *,
        question: str = "",
        sources: Any = None,
        answer: Any = None,
        prompt: str | None = None,
        id: str | None = None,
    ) -> Result:
        """Check one answer, given as a record in any known shape, or field by field.

        A source is `{"id", "title", "text"}`, a string, or a framework's document. A LlamaIndex response or a
        Haystack answer holds its own sources. `prompt` is the exact prompt; only a replay detector reads it.
        """
        given = {"id": id, "question": question or None, "prompt": prompt}
        if record is not None and (sources is not None or answer is not None):
            raise CitetraceError("give either a record, or its sources and answer")
        if record is None and (sources is not None or isinstance(answer, str | None)):
            given |= {"sources": sources, "answer": answer}
            fields = {}
        else:
            fields = self._parser.answer(answer if record is None else record).record.model_dump()
        fields |= {name: value for name, value in given.items() if value is not None}
        return self._pipeline.check(self._parser.answer(fields))

    def __call__(self, record: Any) -> Result:
        """So that a checker can be a step in a LangChain chain."""
        return self.check(record)

    def check_many(self, records: Iterable[Any]) -> Iterator[Result | Failure]:
        """Check records as they come, in batches and in order. A bad record yields a `Failure` in its place."""
        if isinstance(records, str | Path | Mapping):
            raise CitetraceError(f"check_many takes an iterable of records, not a {type(records).__name__}")
        items = (self._parser.answer_or_failure(record, number) for number, record in enumerate(records, start=1))
        return (outcome for batch in batches(items) for outcome in self._pipeline.check_batch(batch))
