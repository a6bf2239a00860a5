"""The public way to check citations."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from citetrace.check.detector import load_detector
from citetrace.check.reader import Reader
from citetrace.check.readings import Answer
from citetrace.check.settings import Extras
from citetrace.check.verdicts import Verdicts, load_model_of
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.model.loading import ModelSource, StockTokenizer
from citetrace.records import Failure, Record, validate, validate_or_fail
from citetrace.results import Result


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
        loaded = load_detector(detector)
        transformer = load_model_of(loaded, model, tokenizer=tokenizer, device=device, attention_mb=attention_mb)
        self._verdicts = Verdicts(loaded, transformer)
        self._reader = Reader(transformer, loaded.reading, Extras.needed_for(loaded.classifier.signals))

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
        return self._verdicts.result(parsed, self._reader.read([parsed])[0])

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
                yield self._verdicts.result(item, next(readings)) if isinstance(item, Answer) else item


def _prepare(record: Any, number: int) -> Answer | Failure:
    checked = record if isinstance(record, Failure) else validate_or_fail(record, Record, f"record {number}")
    return checked if isinstance(checked, Failure) else Answer.of(checked)
