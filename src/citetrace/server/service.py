"""One model behind two lanes, so that a long trace never holds up a check."""

from collections.abc import Callable
from concurrent.futures import Future

from citetrace.check.answers import Answer
from citetrace.check.intake import BATCH_CHARACTERS, size_of
from citetrace.check.options import CheckOptions
from citetrace.records import Failure
from citetrace.results import Result
from citetrace.server.lane import Lane
from citetrace.traces import Trace

_WAITING_TRACES = 4


class Service:
    def __init__(self, options: CheckOptions, location: str | None, queue: int) -> None:
        from citetrace.check.pipeline import Pipeline
        from citetrace.trace.tracer import Tracer

        pipeline = Pipeline(options, location)
        model = pipeline.model
        # A twin: it shares the weights, and has hooks and a lock of its own.
        tracer = Tracer(model.stock, tokenizer=model.stock_tokenizer)
        self.model, self.revision = model.name, model.revision
        self.intake = pipeline.intake
        self.checks: Lane[Answer | Failure, Result | Failure] = Lane(
            pipeline.check_batch, capacity=queue, batch_size=BATCH_CHARACTERS
        )
        self.traces: Lane[Callable[[Tracer], Trace], Trace] = Lane(
            lambda asked: [ask(tracer).model_copy(update={"revision": self.revision}) for ask in asked],
            capacity=min(queue, _WAITING_TRACES),
        )

    def check(self, answer: Answer) -> Future[Result | Failure]:
        return self.checks.submit(answer, size_of(answer))

    def close(self) -> None:
        self.checks.close()
        self.traces.close()
