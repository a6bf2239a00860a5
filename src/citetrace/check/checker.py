"""Check answers: parse them, ask of each claim whether its sources support it, score, decide and repair."""

import warnings
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context, get_current

from citetrace.check import telemetry
from citetrace.check.answers import Answer, Query, RecordParser, batches
from citetrace.check.blame import Inquiry
from citetrace.check.corpus import Corpus
from citetrace.check.detector import load_detector
from citetrace.check.display import OnFlag
from citetrace.check.escalation import Escalation
from citetrace.check.guarded import AsyncStream, Stream
from citetrace.check.result import Result
from citetrace.check.scorers.loading import Models, load_models
from citetrace.check.scorers.runtime import Runtime
from citetrace.check.scorers.scorer import Findings, score_together
from citetrace.check.steps import growing_results
from citetrace.check.stream import StreamGuard
from citetrace.check.verdicts import Rules
from citetrace.defaults import ATTENTION_MB
from citetrace.errors import CitetraceError
from citetrace.io.dataframes import records_in
from citetrace.io.kept import missing_message, still_missing
from citetrace.io.records import Failure, KeptRecord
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
    corpus: Corpus | None = None,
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
        # Read the little more that tells why a claim was flagged, and whether its sources disagree.
        fresh = [query for answer in answers for query in rules.claims(answer) if query not in found.follow_ups]
        found.follow_ups.update({query: rules.follow_ups(query, found) for query in fresh})
        assess(chain.from_iterable(found.follow_ups.values()))
        # Give the verdicts and their causes, and point citations to better sources.
        results = []
        for answer in answers:
            result = rules.result(answer, found, [*models.warnings, *rules.warnings(answer), *failures[answer]])
            # With a corpus or a reference answer, tell the retriever's faults from the generator's.
            if rules.claim_threshold is not None and (corpus or answer.record.candidates or answer.record.reference):
                result = Inquiry(answer, rules, models, corpus).completed(result, found)
            results.append(result)
        return results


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
        keep: The keys of a record that its result carries under `meta`, as in `["model", "user.plan"]`. A key that no
            record has had gives a warning.
        keep_text: Let a result carry its question, answer and sources.
        corpus: All that the retriever could have found: the path of a file or folder, or a list of sources. It is
            indexed once, and searched for each flagged claim that no retrieved source supports.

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
        keep: Iterable[str] = (),
        keep_text: bool = False,
        corpus: str | Path | Iterable[Any] | None = None,
    ) -> None:
        self._parser = RecordParser.of(marker, first_id, limits, keep)
        self._keep_text, self._never_seen = keep_text, list(self._parser.keep)
        self._rules = Rules(load_detector(detector, model), max_false_alarms, citations_only=citations_only)
        self._escalation = Escalation.of(escalate, escalate_model, escalate_share, self._rules.claim_threshold)
        if corpus is not None and self._rules.claim_threshold is None:
            raise CitetraceError("a corpus is searched for flagged claims, so it needs a detector that judges claims")
        self._corpus = None if corpus is None else Corpus.of(corpus, self._parser.limits)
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
        with _span() as span, trace.use_span(span, record_exception=False, set_status_on_exception=False):
            gathered = gather_record(parser.opened(record), parser.opened(given), parser.layout)
            result = self._check(parser.answer(gathered, answer if record is None else record))
            if span.is_recording():
                telemetry.describe(span, result)
        self._warn_of_unseen_keys()
        return result

    async def acheck(self, record: Any = None, /, **fields: Any) -> Result:
        """Do `check` without blocking the event loop. Cancelling the task stops the work."""
        return await in_thread(partial(self.check, record, **fields))

    def stream(self, deltas: Iterable[Any], *, sources: Any, question: Any = "", on_flag: OnFlag = "mark") -> Stream:
        """Guard an answer while it is written. Iterate for its text; `result` is set once that ends.

        A delta is a string, or a chunk from OpenAI, LangChain or LlamaIndex. A sentence is checked and released once
        the next has begun, and the text adds up to `result.text(on_flag)`. The deltas are read in another thread.
        """
        releases = self._guard(sources, question, on_flag).run(deltas)
        return Stream(telemetry.spanned(releases, partial(_span, get_current()), lambda one: one.result), deltas)

    def astream(
        self, deltas: AsyncIterable[Any], *, sources: Any, question: Any = "", on_flag: OnFlag = "mark"
    ) -> AsyncStream:
        """Do `stream` for `async for`."""
        releases = self._guard(sources, question, on_flag).arun(deltas)
        return AsyncStream(telemetry.aspanned(releases, partial(_span, get_current())), deltas)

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
        """Check records as they come, in batches and in order. They may be the rows of a pandas or Polars DataFrame.

        A bad record yields a `Failure` in its place, whose message numbers the records from `start`.
        """
        numbered = enumerate(records_in(records), start)
        items = (self._parser.answer_or_failure(record, number) for number, record in numbered)
        return self._check_batches(batches(items), get_current())

    def _check(self, answer: Answer, found: Findings | None = None) -> Result:
        return self._results([answer], found)[0]

    def _results(self, answers: Sequence[Answer], found: Findings | None = None) -> list[Result]:
        results = check_answers(answers, self._rules, self._models, self._escalation, found, self._corpus)
        return [self._with_kept(result, answer) for result, answer in zip(results, answers, strict=True)]

    def _with_kept(self, result: Result, answer: Answer) -> Result:
        record, kept = answer.record, {}
        if isinstance(record, KeptRecord):
            kept["meta"], self._never_seen = record.meta, still_missing(self._never_seen, record)
        texts = {"question": record.question, "answer": record.answer, "sources": record.sources}
        return result.model_copy(update=kept | (texts if self._keep_text else {}))

    def _warn_of_unseen_keys(self) -> None:
        for key in self._never_seen:
            warnings.warn(missing_message(key), stacklevel=3)

    def _guard(self, sources: Any, question: Any, on_flag: OnFlag) -> StreamGuard:
        fields = self._parser.opened({"sources": sources, "question": question})
        return StreamGuard(self._parser, fields, self._check, on_flag)

    def _check_batches(self, work: Iterable[list[Answer | Failure]], parent: Context) -> Iterator[Result | Failure]:
        for batch in work:
            with ExitStack() as stack:
                spans = [stack.enter_context(_span(parent)) for _ in batch]
                results = iter(self._results([item for item in batch if isinstance(item, Answer)]))
                outcomes = [next(results) if isinstance(item, Answer) else item for item in batch]
                for span, outcome in zip(spans, outcomes, strict=True):
                    self._never_seen = still_missing(self._never_seen, outcome)
                    telemetry.describe(span, outcome)
            yield from outcomes
        self._warn_of_unseen_keys()


@contextmanager
def _span(parent: Context | None = None) -> Iterator[trace.Span]:
    """Open one check's span, which does nothing without an OpenTelemetry SDK. It does not become the current one."""
    kind = {"openinference.span.kind": "GUARDRAIL"}
    span = trace.get_tracer("citetrace").start_span("citetrace.check", parent, attributes=kind)
    try:
        yield span
    except BaseException as error:
        telemetry.describe_stop(span, error)
        raise
    finally:
        span.end()


def check_in_steps(checker: Checker, answer: Answer) -> Iterator[tuple[float, Result]]:
    """Yield the share of an answer that is checked, and the result so far, for a page that shows verdicts early."""
    steps = growing_results(answer, checker._check)
    return telemetry.spanned(steps, partial(_span, get_current()), lambda step: step[1] if step[0] == 1 else None)


def served_model(checker: Checker) -> tuple[str, Transformer | None]:
    """Name a checker's main model, and give its language model for a tracer to share."""
    internal = checker._models.internal
    return (internal.model.name, internal.model) if internal else (checker._rules.detector.main_model.name, None)
