"""Two lanes, so that a long trace never holds up a check."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache

from citetrace import defaults
from citetrace.check.answers import BATCH_CHARACTERS, Answer, size_of
from citetrace.check.checker import CheckOptions
from citetrace.check.result import Result
from citetrace.io.records import Failure
from citetrace.server.queue import BatchQueue
from citetrace.trace.trace import Trace

_WAITING_TRACES = 4


class Service:
    def __init__(self, options: CheckOptions, location: str | None, queue: int) -> None:
        from citetrace.check.checker import Pipeline
        from citetrace.trace.tracer import Tracer

        pipeline = Pipeline(options, location)
        reader, main = pipeline.models.reader, pipeline.detector.main_model
        self.model, self.revision = (reader.model.name, reader.model.revision) if reader else (main.name, main.revision)

        @cache
        def tracer() -> Tracer:
            """A twin of the detector's language model, with its own hooks; without one, loaded for the first trace."""
            if reader:
                return Tracer(reader.model.stock, tokenizer=reader.model.stock_tokenizer)
            return Tracer(defaults.MODEL, device=options.device, precision=options.precision or "float32")

        if reader:
            tracer()
        revision = {"revision": self.revision} if reader else {}
        self.parser = pipeline.parser
        self.checks: BatchQueue[Answer | Failure, Result | Failure] = BatchQueue(
            pipeline.check_batch, capacity=queue, batch_size=BATCH_CHARACTERS
        )
        self.traces: BatchQueue[Callable[[Tracer], Trace], Trace] = BatchQueue(
            lambda asked: [ask(tracer()).model_copy(update=revision) for ask in asked],
            capacity=min(queue, _WAITING_TRACES),
        )

    def check(self, answer: Answer) -> Future[Result | Failure]:
        return self.checks.submit(answer, size_of(answer))

    def close(self) -> None:
        self.checks.close()
        self.traces.close()
