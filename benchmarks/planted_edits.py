"""Plain faults for `fast` to learn from: a sentence of the workplace fitting set with one number or negation changed.

The written faults are subtle. From them alone, a small model's probe does not learn that "100 mg" is not "10 mg".
"""

import random
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

import workplace

from citetrace.check.answers import Answer
from citetrace.check.training.faults import plant
from citetrace.io.records import Record
from citetrace.text.sentences import outline

KINDS = {"number": 1.0, "negation": 0.3}  # and the share of each that is kept
STATEMENTS = 12  # of each scenario
LONGEST = 200


def records() -> Iterator[dict]:
    """Yield labelled records in pairs, true and faulty, each in the group of the scenario that it comes from."""
    for scenario in list(workplace.records("fit"))[::2]:
        chance = random.Random(scenario["group"])
        for source, claim in supported(scenario, chance) if scenario["source_language"] == "en" else ():
            queries = Answer.of(Record(sources=[source], answer=f"{claim} [1].")).citations()
            for kind, edited in plant(queries[0], [], chance) if len(queries) == 1 else ():
                if chance.random() < KINDS.get(kind, 0):
                    true = queries[0].text
                    yield from (labelled(scenario, source, true, text) for text in (true, edited.text))


def supported(scenario: dict, chance: random.Random) -> Iterator[tuple[str, str]]:
    """Yield sources with a sentence that they support: a statement of their own, or a true one of the answer."""
    sources = [source["text"] for source in scenario["sources"]]
    statements = [(text, one.text) for text in sources for one in outline(text) if len(one.text) <= LONGEST]
    for source, statement in chance.sample(statements, min(STATEMENTS, len(statements))):
        yield chance.choice([source, statement]), statement.rstrip(".")
    for label in scenario["labels"] if scenario["language"] == "en" else ():
        start = next(one["start"] for one in scenario["faults"] if one["start"] <= label["start"] < one["end"])
        if label["support"] == "full" and "|" not in (claim := scenario["answer"][start : label["start"] - 1]):
            yield sources[int(label["source"]) - 1], claim.strip()


def shared_start(first: str, second: str) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def labelled(scenario: dict, source: str, true: str, text: str) -> dict:
    start, same_end = shared_start(true, text), shared_start(true[::-1], text[::-1])
    start = min(start, len(text) - 1)
    changed = {"start": start, "end": max(start + 1, len(text) - same_end), "type": "contradicted"}
    label = {"start": len(text) + 2, "end": len(text) + 3, "source": "1", "support": "full" if text == true else "none"}
    record = {"group": scenario["group"], "sources": [source], "answer": f"{text} [1].", "labels": [label]}
    return record | {"unsupported_spans": [] if text == true else [changed]}
