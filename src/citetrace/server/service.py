"""A checker and a tracer behind two queues, so that a long trace never holds up a check."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any

import citetrace
from citetrace import defaults
from citetrace.check.answers import BATCH_CHARACTERS, Answer, RecordParser, size_of
from citetrace.check.result import Result
from citetrace.io.records import Failure
from citetrace.server.queue import BatchQueue
from citetrace.trace.trace import Trace

_WAITING_TRACES = 4


class Service:
    """Loads a `Checker` with these arguments. `queue` checks may wait."""

    def __init__(self, arguments: dict[str, Any], queue: int) -> None:
        from citetrace.check.checker import served_model

        self.parser = RecordParser.of(arguments["marker"], 1, arguments["limits"])  # refuses before a request waits
        checker = citetrace.Checker(**arguments)
        self.model, shared = served_model(checker)

        @cache
        def tracer() -> citetrace.Tracer:
            """Share the weights of the detector's language model; without one, load the default for the first trace."""
            if shared:
                return citetrace.Tracer(shared.stock, tokenizer=shared.stock_tokenizer)
            precision = "float32" if arguments["precision"] in (None, "int8") else arguments["precision"]
            return citetrace.Tracer(defaults.MODEL, device=arguments["device"], precision=precision)

        if shared:
            tracer()
        revision = {"revision": shared.revision} if shared else {}
        self.checks: BatchQueue[Answer, Result | Failure] = BatchQueue(
            lambda answers: list(checker.check_many(answers)), capacity=queue, batch_size=BATCH_CHARACTERS
        )
        self.traces: BatchQueue[Callable[[citetrace.Tracer], Trace], Trace] = BatchQueue(
            lambda asked: [ask(tracer()).model_copy(update=revision) for ask in asked],
            capacity=min(queue, _WAITING_TRACES),
        )

    def check(self, answer: Answer) -> Future[Result | Failure]:
        """Queue an answer."""
        return self.checks.submit(answer, size_of(answer))

    def close(self) -> None:
        """Finish what was accepted."""
        self.checks.close()
        self.traces.close()
