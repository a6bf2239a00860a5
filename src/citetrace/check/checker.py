"""The public way to check citations."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from citetrace.check.answers import Answer
from citetrace.check.detector import load_detector
from citetrace.check.intake import Intake, batches
from citetrace.check.matching import load_model_of
from citetrace.check.reader import Reader
from citetrace.check.settings import Extras
from citetrace.check.verdicts import Verdicts
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer
from citetrace.records import Failure
from citetrace.results import Result


class Checker:
    """Says which citations and claims of an answer should not be trusted, and repairs what it can.

    Args:
        detector: "default", "fast", "factum", or a file made by `citetrace fit`.
        max_false_alarms: The share of good citations, and of good claims, that may be flagged; 0.1 by default.
        citations_only: Give no verdicts on claims, and seek no better sources.
        marker: A regular expression for markers in a style of your own; its first group holds the ids.
        first_id: The number of the first source, where sources have no ids.
        limits: Other limits on one record, by name, as in `{"sources": 5000}`.
        model: Where to find the detector's model, if not under its own name: a Hub name, a folder or a
            loaded model. A loaded model is never changed. Any model but the detector's own is refused.
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: By default "float32" on a CPU, and elsewhere the one that the detector was fitted in.
        attention_mb: The most memory that attention weights may take.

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
    ) -> None:
        self._intake = Intake.of(marker, first_id, limits)
        loaded = load_detector(detector)
        loaded.thresholds(max_false_alarms)  # a bad budget fails before the model loads
        self._model = load_model_of(
            loaded, model, tokenizer=tokenizer, device=device, precision=precision, attention_mb=attention_mb
        )
        reader = Reader(self._model, loaded.reading, Extras.needed_for(loaded.signals))
        self._verdicts = Verdicts(loaded, reader, max_false_alarms=max_false_alarms, citations_only=citations_only)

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
        fields = {"id": id, "question": question or None, "prompt": prompt}
        if record is None and (sources is not None or isinstance(answer, str | None)):
            record = {"sources": sources, "answer": answer} | fields
            return self._verdicts.results([self._intake.answer({k: v for k, v in record.items() if v is not None})])[0]
        if record is not None and (sources is not None or answer is not None):
            raise CitetraceError("give either a record, or its sources and answer")
        whole = self._intake.answer(answer if record is None else record).record
        given = {name: value for name, value in fields.items() if value is not None}
        return self._verdicts.results([self._intake.answer(whole.model_dump() | given)])[0]

    def __call__(self, record: Any) -> Result:
        """So that a checker can be a step in a LangChain chain."""
        return self.check(record)

    def check_many(self, records: Iterable[Any]) -> Iterator[Result | Failure]:
        """Check records as they come, in batches and in order. A bad record yields a `Failure` in its place."""
        if isinstance(records, str | Path | Mapping):
            raise CitetraceError(f"check_many takes an iterable of records, not a {type(records).__name__}")
        items = (self._intake.answer_or_failure(record, number) for number, record in enumerate(records, start=1))
        return (outcome for batch in batches(items) for outcome in self._check_batch(batch))

    def _check_batch(self, batch: list[Answer | Failure]) -> list[Result | Failure]:
        results = iter(self._verdicts.results([item for item in batch if isinstance(item, Answer)]))
        return [next(results) if isinstance(item, Answer) else item for item in batch]
