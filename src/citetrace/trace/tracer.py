"""`Tracer`, and the steps of Distributional Semantics Tracing (DST) in order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from citetrace import defaults
from citetrace.errors import CitetraceError, DeviceMemoryError
from citetrace.io.dataframes import records_in
from citetrace.io.files import Options
from citetrace.io.records import Failure, Limits, Record, Row, fail
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.trace.answers import is_doubtful
from citetrace.trace.case import Case, prepare
from citetrace.trace.citations import citation_case, traced_citation
from citetrace.trace.concepts import pick
from citetrace.trace.explanation import caveats, describe
from citetrace.trace.fields import Drift, Importance, Network, Subsequence, TracedCitation, TracedFix
from citetrace.trace.interventions import Interventions
from citetrace.trace.jobs import Job, JobReader
from citetrace.trace.request import CitationRequest, Request, cited_record, find_citation, make_request, own_result
from citetrace.trace.stages import landmarks
from citetrace.trace.stages.carriers import CarrierSwaps
from citetrace.trace.stages.classes import classify, measure_facts
from citetrace.trace.stages.drift import find_drifts
from citetrace.trace.stages.importance import causal_trace, word_effects
from citetrace.trace.stages.network import build_network
from citetrace.trace.stages.repair import try_repairs, turning_layer
from citetrace.trace.stages.subsequence import find_roles
from citetrace.trace.steering.fix import Fix
from citetrace.trace.trace import Trace


class Tracer:
    """Says why a model gave the answer that it gave.

    Args:
        model: A Hub name, a folder or a loaded model. A loaded model is never changed.
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: "float32", "bfloat16" or "float16". A loaded model keeps its own.
        resamples: How many sets of neutral words each effect is averaged over. Time grows in proportion.
        steer: A `Fix`, or its file. The model is then traced with the fix in force, and each trace records that.

    One tracer may be shared between threads; their forward passes take turns.
    """

    def __init__(
        self,
        model: ModelSource = defaults.MODEL,
        *,
        tokenizer: StockTokenizer | None = None,
        device: str = "auto",
        precision: str = "float32",
        resamples: int = defaults.RESAMPLES,
        steer: Fix | str | Path | None = None,
    ) -> None:
        if resamples < 2:
            raise CitetraceError("at least 2 resamples are needed to tell an effect from noise")
        fix = Fix.load(steer) if isinstance(steer, str | Path) else steer
        if not isinstance(fix, Fix | None):
            raise CitetraceError(f"steer must be a Fix or its file, not {type(fix).__name__}")
        self._model = load(model, tokenizer=tokenizer, device=device, precision=precision)
        self._resamples = resamples
        self._fix = TracedFix(sha256=fix.report.sha256, summary=str(fix)) if fix else None
        # The tracer runs its own copy of the modules, so the fix can stay in force for as long as the tracer lives.
        self._in_force = ExitStack()
        if fix:
            self._in_force.enter_context(fix.applied(self._model))

    def explain(
        self,
        prompt: str,
        expected: str | None = None,
        *,
        raw: bool = False,
        trigger: Sequence[str] = (),
        context: Sequence[str] = (),
        senses: Mapping[str, Sequence[str]] | None = None,
        paraphrases: Sequence[str] = (),
        source_pair: Sequence[str] = (),
        donor: str | None = None,
        seed: int = 0,
    ) -> Trace:
        """Run all four stages, find the landmark layers and the failure class, and try the repair.

        Args:
            expected: The right answer. Without it, the model's answer is traced against its strongest rival.
            raw: Continue the prompt as plain text, without the chat template.
            trigger: The words thought to cause the wrong answer; found by search if not given.
            context: The words thought to cause the right one; by default all other content words.
            senses: For an ambiguous word, its right and wrong sense: `{"trunk": ("tree", "car")}`.
            paraphrases: Direct ways to ask the same thing, to test for missing knowledge.
            source_pair: The words of an analogy's first pair, unless it reads "A is to B as C is to".
            donor: A prompt that the model gets right and that ends in the same token, to test commitment.
        """
        request = make_request(
            prompt,
            expected,
            raw=raw,
            trigger=trigger,
            context=context,
            senses=senses,
            paraphrases=paraphrases,
            source_pair=source_pair,
            donor=donor,
        )
        return self._trace(request, seed)

    def explain_citation(
        self,
        record: Mapping[str, Any] | Record | BaseModel,
        citation: int,
        expected: str | BaseModel | None = None,
        *,
        result: Mapping[str, Any] | BaseModel | None = None,
        marker: str | None = None,
        limits: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> Trace:
        """Say which source drew the model to a citation, counted from 1, of an answer that this model wrote.

        Args:
            record: The answer with its sources; or its `Result`, if that was checked with `keep_text`.
            expected: The id that should have been cited. Without it or a result, the rival is the likeliest other.
            result: The record's `Result`. A flagged citation is then traced against its `better_source`.
            marker: As for `Checker`, and so is `limits`.
        """
        if isinstance(expected, BaseModel):  # a result says what was expected
            expected, result = None, expected
        source = None if expected is None else str(expected).strip()
        checked = own_result(record) if result is None else result
        return self._trace(find_citation(cited_record(record), citation, source, marker, limits, checked), seed)

    def explain_many(
        self,
        errors: Iterable[Any],
        *,
        raw: bool = False,
        marker: str | None = None,
        limits: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> Iterator[Trace | Failure]:
        """Trace each item of a list or DataFrame, lazily and in order. A bad one gives a `Failure` in its place.

        An item has a `prompt`, and may have an `id`, `expected` and the options of `explain`. Or it is a record with
        the number of a `citation`. A `Result` that kept its text, or a record with its result under `check`, gives a
        trace for each flagged citation. An item's `group`, such as its template, is kept for `causes` and `steer`.
        """
        _require_integer(seed)
        rows = (Row(f"record {number}", data) for number, data in enumerate(records_in(errors), start=1))
        jobs = JobReader(raw, marker, Options(limits=Limits.of(limits))).jobs(rows)
        return (job if isinstance(job, Failure) else self._attempt(job, seed) for job in jobs)

    def importance(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Importance:
        """Run stage 1 alone: find each word's effect, and the components that carry it. Options as in `explain`."""
        runner = self._prepare(make_request(prompt, expected, **options), seed)
        return causal_trace(runner, word_effects(runner), pick(runner.case.concepts, runner.case.request.trigger))

    def drift(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> list[Drift]:
        """Run stage 2 alone: decode what a word means to the model at each layer. Options as in `explain`."""
        return find_drifts(self._prepare(make_request(prompt, expected, **options), seed))

    def subsequence(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Subsequence:
        """Run stage 3 alone: find the trigger. Options as in `explain`."""
        return find_roles(self._prepare(make_request(prompt, expected, **options), seed)).report

    def network(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Network:
        """Run stage 4 alone: measure each layer's pathways, DSS and network. Options as in `explain`."""
        runner = self._prepare(make_request(prompt, expected, **options), seed)
        return build_network(runner, find_roles(runner), word_effects(runner), find_drifts(runner))

    def _attempt(self, job: Job, seed: int) -> Trace | Failure:
        try:
            return self._trace(job.request, seed).model_copy(update={"id": job.id, "group": job.group})
        except DeviceMemoryError:
            raise
        except CitetraceError as error:
            return fail({"id": job.id}, f"{job.place}: {error}")

    def _trace(self, request: Request | CitationRequest, seed: int) -> Trace:
        if isinstance(request, Request):
            return run_dst(self._prepare(request, seed), fix=self._fix)
        runner = self._interventions(citation_case(self._model, request), seed)
        return run_dst(runner, traced_citation(runner, request, self._fix), self._fix)

    def _prepare(self, request: Request, seed: int) -> Interventions:
        runner = self._interventions(prepare(self._model, request), seed)
        landmarks.given_donor(runner)  # refuses a bad donor before the slow stages run
        return runner

    def _interventions(self, case: Case, seed: int) -> Interventions:
        _require_integer(seed)
        return Interventions(self._model, case, seed=seed, resamples=self._resamples)


def _require_integer(seed: object) -> None:
    if not isinstance(seed, int):
        raise CitetraceError(f"the seed must be an integer, not {seed!r}")


def run_dst(runner: Interventions, citation: TracedCitation | None = None, fix: TracedFix | None = None) -> Trace:
    """Run every step of the method on a prepared case. Prompts, citations and `compare` are all traced here."""
    case, answers, request = runner.case, runner.case.answers, runner.case.request
    effects = word_effects(runner)  # stage 1, for words
    roles = find_roles(runner)  # stage 3: which words are the trigger, and which the context
    drifts = find_drifts(runner)  # stage 2
    network = build_network(runner, roles, effects, drifts)  # stage 4
    marks = landmarks.curve_landmarks(runner, roles, network.layers)
    marks["commitment"], donor = landmarks.commitment(runner, roles, effects)
    errs = answers.outcome == "wrong" and not runner.not_reproduced
    facts = measure_facts(runner, roles) if errs else None
    # Stage 1, for components, waits for the trigger.
    importance = causal_trace(runner, effects, roles.trigger if case.sources or roles.report.named else [])
    turn = turning_layer(network.layers, marks["commitment"].layer, marks["onset"].layer)
    repairs = [] if runner.not_reproduced else try_repairs(runner, roles, effects, turn)
    tokens = runner.tokens(roles.trigger)
    carriers = CarrierSwaps(runner.prompt, tokens).measure() if errs and not answers.closed else None

    by_layer: dict[str, Any] = dict(network) | {name: mark.layer for name, mark in marks.items()}
    trace = Trace(
        model=runner.model.name,
        revision=runner.model.revision,
        seed=runner.seed,
        resamples=len(runner.draws),
        prompt=request.prompt,
        raw=not case.chat,
        citation=citation,
        reply=answers.reply,
        forced=case.forced,
        answer=answers.answer.text,
        expected=request.expected,
        outcome=answers.outcome,
        right=answers.right.text,
        wrong=answers.wrong.text,
        failure_class=classify(network, facts) if facts else "not_reproduced" if answers.outcome == "wrong" else None,
        untested_classes=facts.untested if facts else [],
        absent={name: mark.absent for name, mark in marks.items() if mark.layer is None},
        explanation="",
        notes=[],
        importance=importance,
        drift=drifts,
        subsequence=roles.report,
        donor=donor,
        repairs=repairs,
        tokens=tokens,
        fix=fix,
        carriers=carriers,
        **by_layer,
    )
    doubtful = bool(request.expected and is_doubtful(request.prompt, answers.reply, request.expected, chat=case.chat))
    notes = caveats(trace, doubtful=doubtful, donor_given=bool(request.donor))
    statements = describe(trace)
    explanation = " ".join(statement.text for statement in statements)
    return trace.model_copy(update={"explanation": explanation, "statements": statements, "notes": notes})
