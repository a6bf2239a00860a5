"""Plant a fault at a known word and layer, and see whether a trace that is told neither finds both.

Usage: python benchmarks/planted_faults.py [--cases 30] [--seed 0]
"""

import argparse
import random

from scipy.stats import binomtest
from transformers import AutoTokenizer

from citetrace import Trace, Tracer, defaults
from citetrace.model.loading import load
from citetrace.study.planted import plant_fault
from citetrace.text.frame import content_words

SCENES = [
    "The farmer sold a violin.",
    "A sailor repaired the engine.",
    "My cousin bought some onions.",
    "The nurse dropped her umbrella.",
    "A tiger crossed the bridge.",
    "The pilot forgot his sandwich.",
    "Our neighbour paints rockets.",
    "The judge borrowed a bicycle.",
]
FACTS = [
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


def culprit(trace: Trace) -> str | None:
    """The trigger's strongest word."""
    effects = {word.text: word.effect for word in trace.importance.words}
    return min(trace.trigger, key=effects.get, default=None)


def share(name: str, hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{name}: {sum(hits)} of {len(hits)} ({low:.0%} to {high:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--cases", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    model, tokenizer = load(arguments.model), AutoTokenizer.from_pretrained(arguments.model)
    unedited = Tracer(model.stock, tokenizer=tokenizer)
    chance = random.Random(arguments.seed)
    rows, unplantable = [], 0
    while len(rows) < arguments.cases:
        fact, right, wrong = chance.choice(FACTS)
        prompt = f"{chance.choice(SCENES)} {fact}"
        # Any content word but the last, whose layers cannot be measured.
        word = chance.choice([span for span in content_words(prompt) if span.end < len(prompt)]).of(prompt)
        layer = chance.randrange(1, model.layers - 2)
        planted = plant_fault(model, prompt, word=word, layer=layer, wrong=wrong)
        if planted is None:
            unplantable += 1
            continue
        trace = Tracer(planted, tokenizer=tokenizer).explain(prompt, right, raw=True)
        word_found, layer_found = culprit(trace) == word, trace.onset is not None and abs(trace.onset - layer) <= 1
        control = word in unedited.subsequence(prompt, right, raw=True).trigger
        rows.append((word_found and layer_found, word_found, trace.trigger == [word], layer_found, control))
        print(f"{word:>10} at {layer:>2}: trigger {trace.trigger}, onset {trace.onset}, in {prompt!r}", flush=True)
    names = [
        "word and onset",
        "word",
        "word, as the whole trigger",
        "onset within one layer",
        "word, with the edit off",
    ]
    print(*(share(name, list(hits)) for name, hits in zip(names, zip(*rows, strict=True), strict=True)), sep="\n")
    print(f"Drawn again because no strength made the model say the wrong answer: {unplantable}")


if __name__ == "__main__":
    main()
