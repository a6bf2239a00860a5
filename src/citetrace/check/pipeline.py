"""A detector with its model loaded: what `Checker`, a batch worker and the server all run."""

from citetrace.check.answers import Answer
from citetrace.check.detector import load_detector
from citetrace.check.matching import load_model_of
from citetrace.check.options import CheckOptions
from citetrace.check.reader import Reader
from citetrace.check.settings import Extras
from citetrace.check.verdicts import Verdicts
from citetrace.model.loading import ModelSource, StockTokenizer
from citetrace.records import Failure
from citetrace.results import Result


class Pipeline:
    def __init__(
        self, options: CheckOptions, model: ModelSource | None = None, tokenizer: StockTokenizer | None = None
    ) -> None:
        detector = load_detector(options.detector)
        detector.thresholds(options.max_false_alarms)  # a bad budget fails before the model loads
        self.intake = options.intake
        self.model = load_model_of(
            detector,
            model,
            tokenizer=tokenizer,
            device=options.device,
            precision=options.precision,
            attention_mb=options.attention_mb,
        )
        reader = Reader(self.model, detector.reading, Extras.needed_for(detector.signals))
        self._verdicts = Verdicts(
            detector, reader, max_false_alarms=options.max_false_alarms, citations_only=options.citations_only
        )

    def check(self, answer: Answer) -> Result:
        return self._verdicts.results([answer])[0]

    def check_batch(self, batch: list[Answer | Failure]) -> list[Result | Failure]:
        results = iter(self._verdicts.results([item for item in batch if isinstance(item, Answer)]))
        return [next(results) if isinstance(item, Answer) else item for item in batch]
