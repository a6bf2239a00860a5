"""Check answers: parse them, ask of each claim whether its sources support it, score, decide and repair."""

from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from citetrace.check.answers import Answer, Query, RecordParser, batches
from citetrace.check.detector import load_detector
from citetrace.check.display import OnFlag
from citetrace.check.escalation import Escalation
from citetrace.check.guarded import AsyncStream, Stream
from citetrace.check.result import Result
from citetrace.check.scorers.loading import Models, load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Findings, score_together
from citetrace.check.stream import StreamGuard
from citetrace.check.verdicts import Rules
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.io.records import Failure
from citetrace.io.shapes import gather_record
from citetrace.model.interruption import in_thread
from citetrace.model.loading import ModelSource, StockTokenizer
from citetrace.model.transformer import Transformer


def check_answers(
    answers: Sequence[Answer],
    rules: Rules,
    models: Models,
    escalation: Escalation | None = None,
    found: Findings | None = None,
) -> list[Result]:
    """Give each parsed answer its result. What is in `found` is not read again, and the rest is added to it."""
    found = found or Findings()
    assessed, alternatives, failures = found.assessed, found.alternatives, found.failures

    def assess(queries: Iterable[Query]) -> None:
        fresh = [query for query in dict.fromkeys(queries) if query not in assessed]
        assessed.update(zip(fresh, map(rules.assess, fresh, score_together(models.scorers, fresh)), strict=True))

    sentences = sum(len(answer.parsed.sentences) for answer in answers) - len({query.claim for query in assessed})
    with models.turns.taken(sentences):
        # Set refusals, offers and other conversation aside.
        for answer in answers:
            answer.find_conversation(models.converses)
        # Score each citation and each claim against a passage of its sources, and calibrate the scores into risks.
        claims = {answer: [query for query in rules.claims(answer) if query not in assessed] for answer in answers}
        assess(query for answer in answers for query in rules.queries(answer))
    # Let the user's LLM overrule the claims near the threshold.
    for answer in answers:
        failures.setdefault(answer, []).extend(escalation.review(claims[answer], assessed) if escalation else ())
    with models.turns.taken(sentences):
        # Score what is flagged against the few other sources that might support it.
        flagged = dict.fromkeys(query for answer in answers for query in rules.flagged(answer, assessed))
        alternatives |= {query: models.scorers[0].alternatives(query) for query in flagged if query not in alternatives}
        assess(chain.from_iterable(alternatives.values()))
        # Give the verdicts, and point citations to better sources.
        return [
            rules.result(answer, assessed, alternatives, [*models.warnings, *rules.warnings(answer), *failures[answer]])
            for answer in answers
        ]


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
            and "fast" have no language model; given one, they stand for "reread" and "reread-fast".
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: By default the verifier runs in "bfloat16" on a CPU that has it, "int8" on other x86 CPUs,
            "float16" on a GPU, and else in "float32", which is the reference. A language model runs in "float32"
            on a CPU, and elsewhere in the precision that the detector was fitted in.
        attention_mb: The most memory that attention weights may take.
        escalate: The base URL of an OpenAI-compatible endpoint, which then decides the claims near the threshold.
        escalate_model: The model to ask there.
        escalate_share: The greatest share of this checker's claims that may be sent; 0.2 by default.

    One checker may be shared between threads and tasks. They take turns, and a short check goes before a long one.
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
        self._rules = Rules(load_detector(detector, model), max_false_alarms, citations_only=citations_only)
        self._escalation = Escalation.of(escalate, escalate_model, escalate_share, self._rules.claim_threshold)
        # Last, so that a bad option is refused before the models load.
        self._models = load_models(self._rules.detector, Runtime(model, tokenizer, device, precision, attention_mb))

    def check(
        self,
        record: Any = None,
        /,
        *,
        question: Any = "",
        sources: Any = None,
        answer: Any = None,
        prompt: str | None = None,
        id: str | None = None,
    ) -> Result:
        """Check one answer, given as a record in any known shape, or field by field.

        A source is `{"id", "title", "text"}`, a string, a framework's document, or the `Path` of a document or a
        folder. The answer may be the `Path` of a report. A LlamaIndex response or a Haystack answer holds its own
        sources. A question may be a chat history. `prompt` is the exact prompt; only a replay detector reads it.
        """
        given = {"id": id, "question": question, "sources": sources, "answer": answer, "prompt": prompt}
        parser = self._parser
        return self._check(parser.answer(gather_record(parser.opened(record), parser.opened(given), parser.layout)))

    async def acheck(self, record: Any = None, /, **fields: Any) -> Result:
        """Do `check` without blocking the event loop. Cancelling the task stops the work."""
        return await in_thread(partial(self.check, record, **fields))

    def stream(self, deltas: Iterable[Any], *, sources: Any, question: Any = "", on_flag: OnFlag = "mark") -> Stream:
        """Guard an answer while it is written. Iterate for its text; `result` is set once that ends.

        A delta is a string, or a chunk from OpenAI, LangChain or LlamaIndex. A sentence is checked and released once
        the next has begun, and the text adds up to `result.text(on_flag)`. The deltas are read in another thread.
        """
        return Stream(self._guard(sources, question, on_flag).run(deltas), deltas)

    def astream(
        self, deltas: AsyncIterable[Any], *, sources: Any, question: Any = "", on_flag: OnFlag = "mark"
    ) -> AsyncStream:
        """Do `stream` for `async for`."""
        return AsyncStream(self._guard(sources, question, on_flag).arun(deltas), deltas)

    def as_runnable(self, on_flag: OnFlag = "mark") -> Any:
        """Make a LangChain step that keeps streaming.

        It takes a dict of sources, question and answer, under any known names. It gives the same, with the answer
        guarded and the result under "citetrace".
        """
        from citetrace.check.langchain import guarding_step

        return guarding_step(partial(self.stream, on_flag=on_flag), partial(self.astream, on_flag=on_flag))

    def __call__(self, record: Any) -> Result:
        """Check one record, so that a checker can be a step in a LangChain chain."""
        return self.check(record)

    def check_many(self, records: Iterable[Any], *, start: int = 1) -> Iterator[Result | Failure]:
        """Check records as they come, in batches and in order.

        A bad record yields a `Failure` in its place, whose message numbers the records from `start`.
        """
        if isinstance(records, str | Path | Mapping):
            raise CitetraceError(f"check_many takes an iterable of records, not a {type(records).__name__}")
        items = (self._parser.answer_or_failure(record, number) for number, record in enumerate(records, start))
        return chain.from_iterable(map(self._check_batch, batches(items)))

    def _check(self, answer: Answer, found: Findings | None = None) -> Result:
        return check_answers([answer], self._rules, self._models, self._escalation, found)[0]

    def _guard(self, sources: Any, question: Any, on_flag: OnFlag) -> StreamGuard:
        fields = self._parser.opened({"sources": sources, "question": question})
        return StreamGuard(self._parser, fields, self._check, on_flag)

    def _check_batch(self, batch: list[Answer | Failure]) -> list[Result | Failure]:
        answers = [item for item in batch if isinstance(item, Answer)]
        results = iter(check_answers(answers, self._rules, self._models, self._escalation))
        return [next(results) if isinstance(item, Answer) else item for item in batch]


def served_model(checker: Checker) -> tuple[str, Transformer | None]:
    """Name a checker's main model, and give its language model for a tracer to share."""
    internal = checker._models.internal
    return (internal.model.name, internal.model) if internal else (checker._rules.detector.main_model.name, None)
