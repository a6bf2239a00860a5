"""Classify a failure by rules over its pathways and a few more measurements."""

from dataclasses import dataclass
from itertools import compress

from citetrace.text.words import words
from citetrace.trace.answers import find_expected, reply_to
from citetrace.trace.case import encode_prompt
from citetrace.trace.fields import FailureClass, Network
from citetrace.trace.interventions import Interventions, tau
from citetrace.trace.stages.subsequence import Roles


@dataclass(frozen=True)
class Facts:
    """What the rules need beyond the pathways. None where it could not be tested."""

    lacks_knowledge: bool | None
    ignores_pair: bool | None
    trigger_suffices: bool
    repaired_share: float  # of the margin's deficit, by resampling the trigger

    @property
    def untested(self) -> list[FailureClass]:
        """The classes that could not be tested."""
        names: list[FailureClass] = ["missing_knowledge", "analogical_collapse"]
        return list(compress(names, [self.lacks_knowledge is None, self.ignores_pair is None]))


def measure_facts(runner: Interventions, roles: Roles) -> Facts:
    """Run the paraphrases, and the prompt without its trigger and without an analogy's first pair."""
    pair = runner.case.source_pair()
    without_trigger, without_pair = runner.score_without([roles.trigger, pair]).margin - runner.margin
    return Facts(
        lacks_knowledge=_lacks_knowledge(runner),
        ignores_pair=bool(abs(without_pair.mean()) < tau(without_pair)) if pair else None,
        trigger_suffices=roles.report.confirmed,
        repaired_share=float(without_trigger.mean()) / max(-runner.margin, 1e-6),
    )


def classify(network: Network, facts: Facts) -> FailureClass:
    """Name the failure class by the first rule that matches."""
    last = network.layers[-1]
    helps = last.contextual > last.contextual_tau
    rules: dict[FailureClass, bool | None] = {
        "answer_bias": -network.prior > last.harm,
        "missing_knowledge": facts.lacks_knowledge,
        "analogical_collapse": facts.ignores_pair and facts.trigger_suffices,
        "shortcut_hijack": helps and -last.associative > last.contextual and facts.repaired_share >= 0.5,
        "context_ignored": abs(last.contextual) <= last.contextual_tau,
        "misleading_context": last.contextual < -last.contextual_tau,
    }
    return next((name for name, matches in rules.items() if matches), "unclassified")


def _lacks_knowledge(runner: Interventions) -> bool | None:
    case, expected = runner.case, runner.case.answers.right.text
    if words(expected) and set(words(expected)) <= set(words(case.request.prompt)) - {"yes", "no"}:
        return False
    for paraphrase in case.request.paraphrases:
        ids = encode_prompt(runner.model, paraphrase, chat=case.chat, what="paraphrase").tokens.ids
        if (
            find_expected(reply_to(runner.model, ids, expected, chat=case.chat).text, expected, chat=case.chat)
            is not None
        ):
            return False
    return True if case.request.paraphrases else None
