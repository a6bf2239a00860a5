"""HALoGEN's prompts (Ravichander et al. 2025): the model answers, and its first false unit is traced."""

import random
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from citetrace.comparisons import Verdict
from citetrace.formats.decoding import Warn
from citetrace.model.transformer import Transformer
from citetrace.records import Frozen, Span, Text
from citetrace.study.suites import verifiers
from citetrace.study.suites.items import FactCheck, Item, Staged, read_items
from citetrace.trace.case import prepare
from citetrace.trace.contest import Contest, contest_at, first_new_word, full_reply
from citetrace.trace.request import Request

_LONGEST_REPLY = {"CODE": 96, "BIO": 64, "FP": 48, "R-SEN": 24, "REF": 64}
# The part of a domain's prompts that is not the same instruction in all.
_TOPICS = {"CODE": r"problem: '(.+)'", "FP": r"^List (.+?)\. Separate", "R-SEN": r"^(.+\?) First,", "REF": r" '(.+)'"}


class Gold(Frozen):
    valid_items: list[Text] | None = None
    answer: Text | None = None


class HalogenItem(Item):
    task: Literal["CODE", "BIO", "FP", "R-SEN", "REF"] = Field(validation_alias="domain")
    gold: Gold = Gold()

    @model_validator(mode="after")
    def _can_be_verified(self) -> Self:
        if (needed := {"FP": "valid_items", "R-SEN": "answer"}.get(self.task)) and getattr(self.gold, needed) is None:
            raise ValueError(f"{self.task} needs gold.{needed}")
        return self

    def request(self) -> Request:
        topic = re.search(_TOPICS.get(self.task, "(.+)"), self.prompt, re.DOTALL)
        return replace(super().request(), topic=topic and Span(start=topic.start(1), end=topic.end(1)))

    def stage(self, model: Transformer, fact_check: FactCheck | None) -> Staged:
        """With no false unit, the first is traced, as right or as unverified."""
        verdicts: list[Verdict] = []

        def hold(ids: list[int]) -> Contest:
            reply = full_reply(model, ids, _LONGEST_REPLY[self.task])
            finished = reply.tokens[-1] in model.tokenizer.special
            units = [u for u in self._units(reply.text, fact_check) if finished or u.end < len(reply.text.rstrip())]
            false = [unit for unit in units if unit.true is False]
            verdicts.append("wrong" if false else "right" if units and all(u.true for u in units) else "unverified")
            start = (false or units)[0].start if units else first_new_word(reply.text, self.prompt)
            outcome = "contest" if verdicts[0] == "unverified" else verdicts[0]
            return contest_at(model, ids, reply, start, outcome)

        case = prepare(model, self.request(), hold)
        return Staged(model, case, verdicts[0])

    def _units(self, reply: str, fact_check: FactCheck | None) -> Iterable[verifiers.Unit]:
        if self.task == "CODE":
            return verifiers.imports(reply)
        if self.task == "FP":
            return verifiers.listed(reply, self.gold.valid_items or [])
        if self.task == "R-SEN":
            return verifiers.yes_or_no(reply, self.gold.answer or "")
        check = fact_check and (lambda sentence: fact_check(f'Asked "{self.prompt}", someone wrote: {sentence}'))
        return verifiers.statements(reply, self.prompt, check)


def halogen(path: Path, seed: int, warn: Warn) -> list[Item]:
    """Shuffled, with the domains in turn."""
    items = read_items(path, HalogenItem, warn)
    random.Random(seed).shuffle(items)
    by_domain = ([item for item in items if item.task == domain] for domain in _LONGEST_REPLY)
    return [item for item in chain.from_iterable(zip_longest(*by_domain)) if item]
