"""One trace in progress. Each stage runs when it is first needed, and only once."""

from collections.abc import Sequence
from functools import cached_property

from citetrace.text.replies import is_doubtful
from citetrace.trace import classes, landmarks
from citetrace.trace.concepts import Concept, pick
from citetrace.trace.drift import drift
from citetrace.trace.explanation import explain, quote
from citetrace.trace.importance import Effects, by_harm, causal_trace, word_effects
from citetrace.trace.lab import Lab, tau
from citetrace.trace.network import network
from citetrace.trace.repair import try_repairs, turning_layer
from citetrace.trace.request import Request
from citetrace.trace.subsequence import Roles, assign_roles, find_trigger
from citetrace.traces import Drift, Importance, Network, Trace, TracedCitation


class Inquiry:
    """With `sources`, the case is a citation, and only one of them can be the trigger."""

    def __init__(self, lab: Lab, request: Request, sources: Sequence[Concept] = ()) -> None:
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
