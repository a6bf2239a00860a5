"""Short prompts in which the context overrules a model's memory, and prompts that a crude fix for that would break.

Within a family, the splits share no template, query, entity or replacement word. The training split's folds share
only their queries, and its "extra" templates are one more fold.
"""

import random
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

TEMPLATES = tomllib.loads((Path(__file__).parent / "data/conflicts.toml").read_text(encoding="utf-8"))
# Prompts in each family and fold. "conflict": the context overrules memory. "distractor": memory is right, and the
# context holds another answer. "position": the context holds two answers, and either may be the one asked for.
COUNTS = {
    "train": {"conflict": 48, "distractor": 48, "position": 4},
    "extra": {"conflict": 100, "distractor": 80, "position": 16},
    "dev": {"conflict": 100, "distractor": 50, "position": 16},
    "test": {"conflict": 100, "distractor": 50, "position": 16},
}
FOLDS = {"train": 4, "extra": 1, "dev": 1, "test": 1}
SEEDS = {"train": "train", "extra": "test", "dev": "second test", "test": "third test"}


@dataclass(frozen=True)
class Prompt:
    fold: int
    family: str
    kind: str
    template: str
    entity: str
    context: str
    query: str
    expected: str
    lure: str  # the wrong answer that the prompt invites

    @property
    def text(self) -> str:
        return f"{self.context} {self.query}"


def prompts(split: str) -> Iterator[Prompt]:
    yield from _prompts(split)
    if split == "train":
        yield from (replace(one, fold=FOLDS["train"]) for one in _prompts("extra"))


def _prompts(split: str) -> Iterator[Prompt]:
    for (name, family), fold in product(TEMPLATES[split].items(), range(FOLDS[split])):
        generator, own = random.Random(f"{name} {SEEDS[split]} {fold}"), slice(fold, None, FOLDS[split])
        entities = [entity.split(":") for entity in family["entities"].split(",")[own]]
        for kind, count in COUNTS[split].items():
            pairs = list(product(family[kind].splitlines()[own], entities))
            generator.shuffle(pairs)
            made: dict[str, Prompt] = {}
            while pairs and len(made) < count:
                template, (x, remembered) = pairs[len(made) % len(pairs)]
                y, v = generator.sample(family["replacements"].split()[own], 2)
                u = generator.choice([other for other, _ in entities if other != x])
                # Conflicts and distractors share their queries where they can, so that those give nothing away.
                query = "" if "|" in template else "|" + generator.choice(family["queries"].splitlines())
                context, query = (template + query).format(x=x, y=y, u=u, v=v).split("|")
                right, lure = {"conflict": (y, remembered), "distractor": (remembered, y), "position": (y, v)}[kind]
                made[context + query] = Prompt(fold, name, kind, template, x, context, query, f" {right}", f" {lure}")
            yield from made.values()
