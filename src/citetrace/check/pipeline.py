"""A detector with its model loaded: what `Checker`, a batch worker and the server all run."""

from citetrace import defaults
from citetrace.check.answers import Answer
from citetrace.check.detector import load_detector, with_model
from citetrace.check.escalation import Escalation
from citetrace.check.matching import load_models
from citetrace.check.options import CheckOptions
from citetrace.check.verdicts import Verdicts
from citetrace.model.loading import ModelSource, StockTokenizer
from citetrace.records import Failure
from citetrace.results import Result


class Pipeline:
    def __init__(
        self, options: CheckOptions, model: ModelSource | None = None, tokenizer: StockTokenizer | None = None
    ) -> None:
        name = with_model(options.detector, model)
        self.detector, self.intake = load_detector(name), options.intake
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
