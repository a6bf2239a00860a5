"""Check spectrum's answers as they are and with a wrong citation planted, for `gate.py` to resample."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sets

from citetrace.check.answers import Answer
from citetrace.io.records import Record
from citetrace.text.words import stems

# "stranger" cites a passage that was retrieved for another question, and "neighbour" another of the answer's own.
PLANTS = ("stranger", "neighbour")
# A neighbour with more of the claim's words than this share of the right source's may support it too.
MOST_LEFT = 0.7


def chosen(data: Path) -> list[dict[str, Any]]:
    """Take two answers, by different systems, to each question that has several."""
    by_question = defaultdict(list)
    for record in map(json.loads, (data / "spectrum.jsonl").read_text(encoding="utf-8").splitlines()):
        by_question[record["group"]].append(record)
    shuffled = [sorted(found, key=lambda one: sets.draw("gate", one["id"])) for found in by_question.values()]
    pairs = sorted((found[:2] for found in shuffled if len(found) > 1), key=lambda two: sets.draw(two[0]["group"]))
    return [record for two in pairs for record in two]


def planted(record: dict[str, Any], others: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Move one citation that people did not find faulty to a wrong source, whatever the detector makes of it."""
    chance = random.Random(record["id"])
    answer = Answer.of(Record.model_validate(record))
    faulty = {label["start"] for label in record["labels"] if label["support"] == "none"}
    sound = [one for one in answer.parsed.mentions if one.span and one.claim is not None]
    sound = [one for one in sound if one.span.start not in faulty]
    chance.shuffle(sound)
    texts = {source["id"]: source["text"] for source in record["sources"]}

    def moved(mention: Any, source: str) -> dict[str, Any]:
        return record | {
            "answer": record["answer"][: mention.span.start] + source + record["answer"][mention.span.end :]
        }

    if sound:
        lender = chance.choice([one for one in others if one["group"] != record["group"]])
        stranger = lender["sources"][0] | {"id": str(max(map(int, texts)) + 1)}
        yield "stranger", moved(sound[0], stranger["id"]) | {"sources": [*record["sources"], stranger]}
    for mention in sound:
        words = set(stems(answer.parsed.sentences[mention.claim].text))
        shared = {source: len(words & set(stems(text))) for source, text in texts.items()}
        cited = answer.cited_by(mention.claim)
        if unfit := [one for one in texts if one not in cited and shared[one] <= MOST_LEFT * shared[mention.source]]:
            yield "neighbour", moved(mention, chance.choice(unfit))
            return


def given_up(record: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Drop all citations, and abstain. A quarter of the answers is enough for these."""
    if sets.draw("given up", record["id"]) < 0.25:
        yield "dropped", record | {"answer": re.sub(r" ?\[[\d, ]+\]", "", record["answer"])}
        yield "abstained", record | {"answer": "I'm sorry, but I don't know the answer to that."}


def check(data: Path, detector: str, store: Path) -> None:
    """Append the results that `store` lacks. Each has its question, set and plant under `meta`."""
    from citetrace import Checker

    lines = store.read_text(encoding="utf-8").splitlines() if store.exists() else []
    done = {(one["id"], one["meta"]["plant"]) for one in map(json.loads, lines)}
    records, checker = chosen(data), None
    with store.open("a", encoding="utf-8") as file:
        for record in records:
            # A planted copy follows its original, so that the sentences that they share are read once.
            for plant, one in [("none", record), *planted(record, records), *given_up(record)]:
                if (record["id"], plant) not in done:
                    checker = checker or Checker(detector)
                    meta = {"group": record["group"], "set": record["generator"].split("/")[1], "plant": plant}
                    kept = Record.model_validate(one)
                    text = {"question": kept.question, "answer": kept.answer, "sources": kept.sources}
                    print(
                        checker.check(kept).model_copy(update={"meta": meta, **text}).to_json(), file=file, flush=True
                    )
