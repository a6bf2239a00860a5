"""Questions whose citations can be labelled with no judge: exactly one known source holds each fact asked for.

Each source is the opening of a real passage with invented facts set into it. A fact has a name and a number that
stand nowhere else, so a rule can tell which fact a sentence states and which source attests it.

Usage: python benchmarks/known_facts.py build questions.jsonl > asked.jsonl
       citetrace answer asked.jsonl --sentences 8 --model NAME -o reports.jsonl
       python benchmarks/known_facts.py label reports.jsonl > labelled.jsonl
"""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path

from citetrace.check.labelling.labels import find_citations, relabel
from citetrace.io.files import read_all, read_all_lines, to_line
from citetrace.io.records import LabelledRecord, Question
from citetrace.text.sentences import find_sentences

SOURCES, FACTS, PASSAGE_CHARACTERS = 5, 8, 200
NAMES = """Alder Brandt Calloway Dunmore Ekberg Fenwick Garland Halden Ingram Jarvis Keller Lowell Marlow Norwood
Oakley Prescott Quinlan Radley Sutton Thorne Upton Varley Whitby Yates""".split()  # noqa: SIM905
QUESTION = "What do the sources say about each of these? Give one short sentence for each, with its number."
KINDS = [
    ("survey", "interviewed {} people"),
    ("trial", "lasted {} days"),
    ("review", "covered {} papers"),
    ("report", "runs to {} pages"),
    ("audit", "found {} errors"),
    ("archive", "holds {} samples"),
    ("project", "employed {} workers"),
    ("workshop", "drew {} visitors"),
    ("catalogue", "lists {} items"),
    ("fund", "awarded {} grants"),
]


def opening(text: str) -> list[str]:
    """Whole sentences from the start, as many as fit."""
    return [" ".join(span.of(text).split()) for span in find_sentences(text) if span.end <= PASSAGE_CHARACTERS]


def build(records: list[Question], chance: random.Random) -> Iterator[dict]:
    for record in chance.sample(records, len(records)):
        passages = [list(sentences) for sentences in dict.fromkeys(tuple(opening(s.text)) for s in record.sources)]
        passages = [sentences for sentences in passages if sentences][:SOURCES]
        if len(passages) < SOURCES:
            continue
        taken = " ".join(sentence for sentences in passages for sentence in sentences)
        names = chance.sample([name for name in NAMES if name not in taken], FACTS)
        numbers = chance.sample([str(n) for n in range(101, 1000) if str(n) not in taken], FACTS)
        holders = [*range(SOURCES), *chance.sample(range(SOURCES), FACTS - SOURCES)]
        chance.shuffle(holders)
        facts, topics = [], []
        for name, number, holder, (kind, what) in zip(
            names, numbers, holders, chance.sample(KINDS, FACTS), strict=True
        ):
            sentence = f"The {name} {kind} {what.format(number)}."
            passages[holder].insert(chance.randint(0, len(passages[holder])), sentence)
            facts.append({"name": name, "number": number, "source": str(holder + 1)})
            topics.append(f"The {name} {kind}")
        yield {
            "id": record.id,
            "question": QUESTION + "".join(f"\n- {topic}" for topic in topics),
            "sources": [" ".join(sentences) for sentences in passages],
            "facts": facts,
        }


def support(claim: str, cited: str, facts: list[dict]) -> str | None:
    """None unless the sentence names exactly one fact. Only its holder attests it, and not with another number."""
    named = [fact for fact in facts if fact["name"] in claim]
    if len(named) != 1:
        return None
    numbers = re.findall(r"\d\d+", re.sub(r"^\W*\d+[.)]", "", claim))
    if cited != named[0]["source"] or (numbers and named[0]["number"] not in numbers):
        return "none"
    return "partial"


def label(path: Path) -> Iterator[dict]:
    """A sentence that a report repeats is labelled only the first time."""
    lines = read_all_lines(path, LabelledRecord)
    citations = list({(cited.line, cited.claim): cited for cited in reversed(find_citations(lines))}.values())[::-1]
    supports = {
        cited.key: support(cited.claim, cited.source.id, lines[cited.line].data["facts"]) for cited in citations
    }
    return relabel(lines, citations, supports, "rule:known_facts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["build", "label"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.step == "build":
        records = build(read_all(arguments.file, Question), random.Random(arguments.seed))
    else:
        records = label(arguments.file)
    for record in records:
        print(to_line(record))


if __name__ == "__main__":
    main()
