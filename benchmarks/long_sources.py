"""Check one record of 15 sources, each 8,000 characters long with its evidence in the last lines.

Each source is unrelated passages followed by one that people labelled as fully supporting the claim. The control
is the same record with that last passage swapped for another.

Usage: python benchmarks/long_sources.py --data spectrum.jsonl
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import machine

from citetrace import Checker
from citetrace.check.answers import Answer
from citetrace.io.files import read_all
from citetrace.io.records import LabelledRecord

SOURCES, CHARACTERS, LONGEST_PASSAGE = 15, 8000, 600


def supported_pairs(records: list[LabelledRecord]) -> dict[str, tuple[str, str]]:
    """For each question, a short passage and a claim that it fully supports."""
    pairs = {}
    for record in records:
        answer = Answer.of(record)
        full = {label.start for label in record.labels if label.support == "full"}
        for mention in answer.parsed.mentions:
            if not answer.unreadable_reason(mention) and mention.span.start in full:
                source, claim = answer.pair(mention)
                if len(source.text) <= LONGEST_PASSAGE:
                    pairs[record.group] = source.text, claim
    return pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    records = read_all(parser.parse_args().data, LabelledRecord)
    generator = random.Random(0)
    chosen = dict(generator.sample(sorted(supported_pairs(records).items()), SOURCES))
    unrelated = [source.text for record in records if record.group not in chosen for source in record.sources]
    padding = ["\n\n".join(generator.sample(unrelated, 40))[:CHARACTERS] for _ in chosen]
    sources = [
        f"{pad[: CHARACTERS - len(text) - 2]}\n\n{text}"
        for pad, (text, _) in zip(padding, chosen.values(), strict=True)
    ]
    answer = "\n".join(f"{claim} [{number}]." for number, (_, claim) in enumerate(chosen.values(), start=1))

    print(machine.describe())
    checker = Checker(device="cpu")
    for name, texts in {"evidence at the end": sources, "evidence absent": padding}.items():
        start = time.perf_counter()
        citations = checker.check(sources=texts, answer=answer).citations
        at_the_end = sum(
            citation.evidence.start >= CHARACTERS - len(text)
            for citation, (text, _) in zip(citations, chosen.values(), strict=True)
        )
        print(
            f"{name}: {sum(citation.verdict == 'ok' for citation in citations)} of {SOURCES} ok, "
            f"median risk {statistics.median(citation.risk for citation in citations):.2f}, "
            f"{at_the_end} closest sentences in the last passage; "
            f"{time.perf_counter() - start:.0f} s, peak {machine.peak_gb():.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
