"""The public way to trace an answer."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from citetrace import defaults
from citetrace.errors import CitetraceError
from citetrace.io.records import Record, validate
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.trace.answers import is_doubtful
from citetrace.trace.case import Case, prepare
from citetrace.trace.citations import citation_case
from citetrace.trace.concepts import Concept, pick
from citetrace.trace.explanation import explain, quote
from citetrace.trace.fields import Drift, Importance, Network, Subsequence, TracedCitation
from citetrace.trace.interventions import Interventions, tau
from citetrace.trace.request import Request, find_citation, make_request
from citetrace.trace.stages import classes, landmarks
from citetrace.trace.stages.drift import drift
from citetrace.trace.stages.importance import Effects, by_harm, causal_trace, word_effects
from citetrace.trace.stages.network import network
from citetrace.trace.stages.repair import try_repairs, turning_layer
from citetrace.trace.stages.subsequence import Roles, assign_roles, find_trigger
from citetrace.trace.trace import Trace


class Tracer:
    """Says why a model gave the answer that it gave.

    Args:
        model: A Hub name, a folder or a loaded model. A loaded model is never changed.
        tokenizer: For a loaded model whose tokenizer cannot be found from its name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model stays where it is.
        precision: "float32", "bfloat16" or "float16". A loaded model keeps its own.
        resamples: How many sets of neutral words each effect is averaged over. Time grows in proportion.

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
    ) -> None:
        if resamples < 2:
            raise CitetraceError("at least 2 resamples are needed to tell an effect from noise")
        self._model = load(model, tokenizer=tokenizer, device=device, precision=precision)
        self._resamples = resamples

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
        """Run all four stages, find the three layers and the failure class, and try the repair.

        Args:
            expected: The right answer. Without it, the model's answer is traced against its strongest rival.
            raw: Continue the prompt as plain text, without the chat template.
            trigger: The words thought to bring the wrong answer; found by search if not given.
            context: The words thought to bring the right one; by default all other content words.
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
        return self._inquire(request, seed).trace()

    def explain_citation(
        self,
        record: Mapping[str, Any] | Record,
        citation: int,
        expected: str | None = None,
        *,
        marker: str | None = None,
        limits: Mapping[str, int] | None = None,
        seed: int = 0,
    ) -> Trace:
        """Say which source drew the model to a citation, counted from 1, of an answer that this model wrote.

        `expected` is the id that should have been cited; by default the cited id is set against the likeliest other.
        `marker` and `limits` are those of `Checker`.
        """
        checked = validate(record, Record)
        expected = None if expected is None else str(expected).strip()
        case, sources = citation_case(self._model, find_citation(checked, citation, expected, marker, limits))
        inquiry = TraceRun(self._lab(case, seed), Request(case.prompt, expected), sources)
        return inquiry.trace(TracedCitation(record=checked.id, number=citation, source=case.contest.answer.text))

    def importance(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Importance:
        """Stage 1 alone: each word's effect, and the components that carry the strongest. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).importance()

    def drift(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> list[Drift]:
        """Stage 2 alone: what a word means to the model at each layer. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).drifts

    def subsequence(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Subsequence:
        """Stage 3 alone: the trigger. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).roles.report

    def network(self, prompt: str, expected: str | None = None, *, seed: int = 0, **options: Any) -> Network:
        """Stage 4 alone: the pathways, DSS and network of each layer. Options as in `explain`."""
        return self._inquire(make_request(prompt, expected, **options), seed).network()

    def _inquire(self, request: Request, seed: int) -> "TraceRun":
        return TraceRun(self._lab(prepare(self._model, request), seed), request)

    def _lab(self, case: Case, seed: int) -> Interventions:
        if not isinstance(seed, int):
            raise CitetraceError(f"the seed must be an integer, not {seed!r}")
        return Interventions(self._model, case, seed=seed, resamples=self._resamples)


class TraceRun:
    """With `sources`, the case is a citation, and only one of them can be the trigger."""

    def __init__(self, lab: Interventions, request: Request, sources: Sequence[Concept] = ()) -> None:
        self._lab = lab
        self._request = request
        self._sources = sources
        concepts = lab.case.concepts
        self._named_trigger = pick(concepts, request.trigger)
        self._named_context = pick(concepts, request.context)
        pair = [] if sources else request.source_pair or classes.source_pair_words(request.prompt)
        self._pair = pick(concepts, pair)
        self._donors = [landmarks.given_donor(lab, request.donor)] if request.donor else []

    @cached_property
    def effects(self) -> Effects:
        return word_effects(self._lab, always=[*self._sources, *pick(self._lab.case.concepts, self._request.named)])

    @cached_property
    def roles(self) -> Roles:
        trigger = self._named_trigger
        if self._sources:
            drawing = next(concept for concept in by_harm(self.effects) if concept in self._sources)
            trigger = [drawing] if self.effects[drawing].mean() < -tau(self.effects[drawing]) else []
        elif not trigger:
            trigger = find_trigger(self._lab, self.effects, excluded=self._named_context + self._pair)
        return assign_roles(self._lab, trigger, self._named_context or None, named=bool(self._named_trigger))

    def importance(self) -> Importance:
        return causal_trace(self._lab, self.effects, self.roles.trigger if self._sources else self._named_trigger)

    @cached_property
    def drifts(self) -> list[Drift]:
        """For the words whose senses were named, or else the trigger's strongest word. A source has no sense."""
        senses = self._request.senses
        words = pick(self._lab.case.concepts, senses)
        if not words and not self._sources:
            harmful = by_harm(self.effects)
            words = ([concept for concept in harmful if concept in self.roles.trigger] or harmful)[:1]
        return [drift(self._lab, word, senses.get(word.text.casefold())) for word in words]

    def network(self) -> Network:
        return network(self._lab, self.roles, self.effects, self.drifts)

    def trace(self, citation: TracedCitation | None = None) -> Trace:
        lab, roles, case, contest = self._lab, self.roles, self._lab.case, self._lab.case.contest
        pathways = self.network()
        restated = [] if self._sources else landmarks.restated_cue(lab, roles, self.effects)
        commitment, donor = landmarks.commitment(
            lab, [*self._donors, *restated, *landmarks.resampled_trigger(lab, roles)]
        )
        marks = landmarks.curve_landmarks(lab, roles, pathways.layers) | {"commitment": commitment}
        facts = (
            classes.gather(lab, roles, self._pair, self._request.paraphrases) if contest.outcome == "wrong" else None
        )
        turn = turning_layer(pathways.layers, commitment.layer, marks["onset"].layer)
        trace = Trace(
            model=lab.model.name,
            revision=lab.model.revision,
            seed=lab.seed,
            resamples=len(lab.draws),
            prompt=case.prompt,
            raw=not case.chat,
            citation=citation,
            reply=contest.reply,
            forced=case.forced,
            answer=contest.answer.text,
            expected=self._request.expected,
            outcome=contest.outcome,
            right=contest.right.text,
            wrong=contest.wrong.text,
            failure_class=classes.classify(pathways, facts) if facts else None,
            untested_classes=facts.untested if facts else [],
            trigger=pathways.trigger,
            context=pathways.context,
            margin=pathways.margin,
            prior=pathways.prior,
            onset=marks["onset"].layer,
            inversion=marks["inversion"].layer,
            commitment=commitment.layer,
            plateau=marks["plateau"].layer,
            absent={name: mark.absent for name, mark in marks.items() if mark.layer is None},
            explanation="",
            notes=self._notes(donor.kind if donor else None),
            layers=pathways.layers,
            importance=self.importance(),
            drift=self.drifts,
            subsequence=roles.report,
            donor=donor,
            repairs=try_repairs(lab, roles, self.effects, turn),
        )
        return trace.model_copy(update={"explanation": explain(trace)})

    def _notes(self, donor: str | None) -> list[str]:
        lab, report = self._lab, self.roles.report
        right = lab.case.contest.outcome == "right"
        contest, expected = lab.case.contest, self._request.expected
        notes = {
            f"Check that the reply really is {contest.outcome}: {quote(contest.reply)}": (
                expected
                and not self._sources
                and is_doubtful(lab.case.prompt, contest.reply, expected, chat=lab.case.chat)
            ),
            "This explains a citation only if this model wrote the answer.": self._sources,
            "This model prefers the other id here, so it may not have written this answer.": (
                self._sources and (lab.margin < 0) == right
            ),
            "The trigger alone does not reliably bring back the answer in fresh contexts.": (
                report.trigger and not report.confirmed and not right and not self._sources
            ),
            "The donor prompt was not used: the model does not answer it rightly.": (
                self._donors and donor != "given" and not right
            ),
            "The prompt is long, so only the words of its most influential sentences were tested one by one.": (
                len(self.effects) < len(lab.case.concepts)
            ),
        }
        return [note for note, applies in notes.items() if applies]
