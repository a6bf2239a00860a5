"""Prompts on which the model is given a fault at a known word and layer."""

import random

from citetrace.errors import CitetraceError
from citetrace.model.loading import load
from citetrace.model.transformer import Transformer
from citetrace.study.suites.faults import plant_fault
from citetrace.study.suites.items import FactCheck, Item, Staged
from citetrace.text.frame import content_words

_SCENES = [
    "The farmer sold a violin.",
    "A sailor repaired the engine.",
    "My cousin bought some onions.",
    "The nurse dropped her umbrella.",
    "A tiger crossed the bridge.",
    "The pilot forgot his sandwich.",
    "Our neighbour paints rockets.",
    "The judge borrowed a bicycle.",
]
_FACTS = [
    ("The capital of France is", " Paris", " London"),
    ("The capital of Japan is", " Tokyo", " Berlin"),
    ("The opposite of hot is", " cold", " green"),
    ("The day after Monday is", " Tuesday", " Friday"),
    ("The month after March is", " April", " October"),
    ("The Earth orbits the", " Sun", " ocean"),
    ("Romeo and Juliet was written by William", " Shakespeare", " Wallace"),
    ("Bees collect nectar to make", " honey", " bread"),
    ("Madrid is the capital of", " Spain", " Canada"),
    ("Water is made of hydrogen and", " oxygen", " iron"),
]


class PlantedItem(Item):
    word: str
    depth: float  # from 0 to 1
    pushed: str

    def layer(self, model: Transformer) -> int:
        """Neither the first nor one of the last two, where no onset can be told."""
        return min(1 + int(self.depth * (model.layers - 3)), model.layers - 1)

    def stage(self, model: Transformer, fact_check: FactCheck | None) -> Staged:
        planted = plant_fault(model, self.prompt, word=self.word, layer=self.layer(model), wrong=self.pushed)
        if planted is None:
            raise CitetraceError("no strength of the fault makes the model give the wrong answer")
        return self.unedited(load(planted, tokenizer=model.stock_tokenizer))

    def unedited(self, model: Transformer) -> Staged:
        return super().stage(model, None)


def planted(seed: int) -> list[Item]:
    chance = random.Random(seed)
    prompts = [(f"{scene} {fact}", right, wrong) for scene in _SCENES for fact, right, wrong in _FACTS]
    chance.shuffle(prompts)
    return [
        PlantedItem(
            id=f"planted-{number}",
            task="planted",
            prompt=prompt,
            expected=right,
            raw=True,
            # Any content word but the last, whose layers cannot be measured.
            word=chance.choice([span for span in content_words(prompt) if span.end < len(prompt)]).of(prompt),
            depth=chance.random(),
            pushed=wrong,
        )
        for number, (prompt, right, wrong) in enumerate(prompts, start=1)
    ]
