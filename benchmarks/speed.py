"""How quickly each checker scores the same citations of spectrum, in its default precision, and how its cost grows.

Each runs in a process of its own, for its peak memory. Loading is not timed. The entailment model as it comes reads
whole passages in float32.

Usage: python benchmarks/speed.py --data spectrum.jsonl [--citations 100]
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import machine
import samples

from citetrace import Checker, defaults
from citetrace.check.answers import Answer
from citetrace.io.files import read_all
from citetrace.io.records import LabelledRecord
from citetrace.model.entailer import Entailer

PEERS = {"large": defaults.VERIFIER[0]}
REPAIR = " with claims and repair"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peer(name: str, records: list[LabelledRecord]) -> str:
    answers = [Answer.of(record) for record in records]
    queries = [answer.about_citation(mention) for answer in answers for mention in answer.parsed.mentions]
    pairs = [(query.passage(None).text, f"{query.text}.") for query in queries]
    entailer = Entailer(PEERS[name], device="cpu")
    entailer.probabilities(pairs[:1])
    return f"{len(pairs) / seconds(lambda: entailer.probabilities(pairs)):.2f} citations/s; {machine.peak_gb():.2f} GB"


def ours(name: str, records: list[LabelledRecord]) -> str:
    checker = Checker(name.removesuffix(REPAIR), citations_only=not name.endswith(REPAIR), device="cpu")
    checker.check(records[0])
    rate = sum(len(record.labels) for record in records) / seconds(lambda: list(checker.check_many(records)))
    plain = f"{rate:.2f} citations/s; {machine.peak_gb():.2f} GB"
    if not name.endswith(REPAIR):
        return plain
    wait = statistics.median(seconds(lambda record=record: checker.check(record)) for record in records[:9])
    sources = list(dict.fromkeys(source.text for record in records for source in record.sources))
    claims = list(dict.fromkeys(claim.text for record in records for claim in Answer.of(record).parsed.sentences))

    def cost(source_count: int, sentences: int) -> float:
        answer = "\n".join(f"{claim} [{n % 5 + 1}]." for n, claim in enumerate(claims[:sentences]))
        return seconds(lambda: checker.check(sources=sources[:source_count], answer=answer))

    base = cost(5, 3)
    return (
        f"{plain}; one answer {wait:.1f} s; "
        f"10 times the sources {cost(50, 3) / base:.1f} times the time, 10 times the answer {cost(5, 30) / base:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--citations", type=int, default=100)
    parser.add_argument("--only")
    arguments = parser.parse_args()
    records = samples.sample(read_all(arguments.data, LabelledRecord), arguments.citations)
    if name := arguments.only:
        print(f"{name}: {(peer if name in PEERS else ours)(name, records)}")
        return
    print(f"{sum(len(record.labels) for record in records)} citations; {machine.describe()}", flush=True)
    for name in (*PEERS, "default", "reread", "fast", f"default{REPAIR}", f"reread{REPAIR}"):
        subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)


if __name__ == "__main__":
    main()
