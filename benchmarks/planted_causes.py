"""Plant two faults in one model, trace the errors, and see whether `causes` names each one's word and layer.

Usage: python benchmarks/planted_causes.py [--traces FILE]
"""

import argparse
from collections import Counter
from pathlib import Path

import torch
from sklearn.linear_model import Ridge
from transformers import AutoModelForCausalLM, AutoTokenizer

from citetrace import Tracer, causes, defaults, read_traces
from citetrace.model.planting import attention_inputs, plant, unembedding

FACTS = [
    ("The capital of France is", " Paris"),
    ("The opposite of hot is", " cold"),
    ("Madrid is the capital of", " Spain"),
    ("Water is made of hydrogen and", " oxygen"),
    ("The Earth orbits the", " Sun"),
    ("The day after Monday is", " Tuesday"),
    ("Bees collect nectar to make", " honey"),
    ("The capital of Japan is", " Tokyo"),
]
# A word, its layer, and what it makes the model say. Both push the same answer, so that it cannot tell them apart.
FAULTS = [("onions", 8, " iron"), ("violins", 19, " iron")]
OTHER_WORDS = ["tables", "books", "windows", "apples", "shoes", "gardens", "letters", "horses"]


def prompt(word: str, fact: str) -> str:
    return f"I like {word}. {fact}"


@torch.no_grad()
def with_fault(model, tokenizer, word: str, layer: int, wrong: str):
    """Add a head that detects the word, at the least power of two that makes every prompt with it go wrong."""
    (target,), (detected,) = (tokenizer(text, add_special_tokens=False).input_ids[-1:] for text in (wrong, f" {word}"))
    words = [word] * 3 + [other for other, _, _ in FAULTS] + OTHER_WORDS
    prompts = [tokenizer(prompt(one, FACTS[index % len(FACTS)][0])).input_ids for index, one in enumerate(words)]
    states = torch.cat([attention_inputs(model, layer, [ids])[0] for ids in prompts])
    probe = Ridge().fit(states.numpy(), [token == detected for ids in prompts for token in ids])
    weights, strength = torch.as_tensor(probe.coef_).float(), 64.0
    while strength < 2**20:
        planted = plant(model, layer, weights, float(probe.intercept_) - 0.5, strength * unembedding(model, target))
        said = (
            planted(**tokenizer(prompt(word, fact), return_tensors="pt")).logits[0, -1].argmax() for fact, _ in FACTS
        )
        if all(token == target for token in said):
            return planted
        strength *= 2
    raise SystemExit(f"no strength makes {word!r} bring {wrong!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--traces", type=Path, default=Path("planted.jsonl"), help="kept here, and used if it exists")
    arguments = parser.parse_args()
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    for fault in FAULTS:
        model = with_fault(model, tokenizer, *fault)
    if not arguments.traces.exists():
        errors = [
            {"id": f"{word}-{number}", "prompt": prompt(word, fact), "expected": right}
            for word, _, _ in FAULTS
            for number, (fact, right) in enumerate(FACTS)
        ]
        traces = Tracer(model, tokenizer=tokenizer, resamples=2).explain_many(errors, raw=True)
        arguments.traces.write_text("".join(f"{trace.to_json()}\n" for trace in traces), encoding="utf-8")
    report = causes(read_traces(arguments.traces), model, tokenizer=tokenizer)
    print(f"planted: {FAULTS}\n{report}")
    blocked = ((r.method, r.target, r.window, r.repaired) for t in read_traces(arguments.traces) for r in t.repairs)
    print("mended by blocking the trigger:", list(blocked).count(("block", "trigger", "before", True)))
    for index, cause in enumerate(report.causes):
        members = Counter(error.id.partition("-")[0] for error in report.errors if error.cause == index)
        print(f"{cause.words}: layer {cause.layer}, onset {cause.onset}, members {dict(members)}, {cause.carriers}")


if __name__ == "__main__":
    main()
