"""Name the kind of failure. The first rule that matches wins."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from citetrace.text.words import words
from citetrace.trace.answers import find_expected, reply_to
from citetrace.trace.case import encode_prompt
from citetrace.trace.concepts import Concept
from citetrace.trace.fields import FailureClass, Network
from citetrace.trace.interventions import Interventions, tau
from citetrace.trace.stages.subsequence import Roles

_ANALOGY = re.compile(
    r"([^.:!?\n]{1,80}?) (?:is|are) to ([^.:!?\n]{1,80}?),? (?:as|what) [^.!?\n]+? (?:is|are) to\b", re.I
)


@dataclass(frozen=True)
class Facts:
    """What the rules need beyond the pathways. None where it could not be tested."""

    lacks_knowledge: bool | None
    ignores_pair: bool | None
    trigger_suffices: bool
    repaired_share: float  # of the margin's deficit, by resampling the trigger

    @property
    def untested(self) -> list[FailureClass]:
        tests: dict[FailureClass, bool | None] = {
            "missing_knowledge": self.lacks_knowledge,
            "analogical_collapse": self.ignores_pair,
        }
        return [name for name, result in tests.items() if result is None]


def source_pair_words(prompt: str) -> list[str]:
    """A and B of "A is to B as C is to"."""
    match = _ANALOGY.search(prompt)
    return words(f"{match[1]} {match[2]}") if match else []


def gather(lab: Interventions, roles: Roles, pair: Sequence[Concept], paraphrases: Sequence[str]) -> Facts:
    without_trigger, without_pair = lab.score_without([roles.trigger, pair]).margin - lab.margin
    return Facts(
        lacks_knowledge=_lacks_knowledge(lab, paraphrases),
        ignores_pair=bool(abs(without_pair.mean()) < tau(without_pair)) if pair else None,
        trigger_suffices=roles.report.confirmed,
        repaired_share=float(without_trigger.mean()) / max(-lab.margin, 1e-6),
    )


def classify(network: Network, facts: Facts) -> FailureClass:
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


def _lacks_knowledge(lab: Interventions, paraphrases: Sequence[str]) -> bool | None:
    case, expected = lab.case, lab.case.contest.right.text
    if words(expected) and set(words(expected)) <= set(words(case.prompt)) - {"yes", "no"}:
        return False
    for paraphrase in paraphrases:
        ids = encode_prompt(lab.model, paraphrase, chat=case.chat, what="paraphrase").tokens.ids
        if find_expected(reply_to(lab.model, ids, expected, chat=case.chat).text, expected, chat=case.chat) is not None:
            return False
    return True if paraphrases else None
