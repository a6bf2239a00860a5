"""Time the detectors beside their peers and the first release, in alternating turns on the same answers.

A peer is an entailment model in stock transformers and float32. It reads each citation's whole source, in batches
sorted by length. Loading is timed only in "start". Run it in a clone, with nothing else running.

Usage: python benchmarks/speed.py --data FOLDER [--citations 100] [--parts turns start profile growth]
"""

import argparse
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import accuracy
import machine
import numpy as np
import rebuild
import sets
import torch
from machine import seconds

from citetrace import Checker, defaults, stats
from citetrace.check.answers import Answer
from citetrace.check.training.verifier import assign_folds
from citetrace.io.records import LabelledRecord
from citetrace.model.devices import activations_of, encoder_precision
from citetrace.model.kernels import packed_linear, quantise

RELEASE = "f54bc20"
SOURCES, CHARACTERS = 10, 2000
RATIOS = [("default", "large"), ("default", "released"), ("fast", "small")]
PARTS = ("turns", "start", "profile", "growth")
# By the first that an operator's name holds.
OPERATORS = {"linear_pointwise": "linear layers", "attention": "attention", "bmm": "attention", "": "other tensor work"}


def with_long_sources(record: dict, others: list[dict]) -> dict:
    """Set each source among other documents of its language, and add sources that are only those."""
    chance = random.Random(record["id"])
    language = [one for one in others if one["source_language"] == record["source_language"]]
    pool = sorted({source["text"] for one in language for source in one["sources"]})
    sources = [*record["sources"], *[{"text": ""}] * (SOURCES - len(record["sources"]))]

    def lengthened(text: str) -> str:
        filler = "\n\n".join(chance.choices(pool, k=40))[: max(0, CHARACTERS - len(text))]
        before, _, after = filler.partition("\n\n")
        return "\n\n".join(filter(None, [before, text, after]))

    return record | {"sources": [source | {"text": lengthened(source["text"])} for source in sources]}


def turn_of(record: dict) -> dict:
    """A record, with the place, pair and label of each citation that can be read."""
    answer = Answer.of(LabelledRecord.model_validate(record))
    mentions = [one for one in answer.parsed.mentions if not answer.unreadable_reason(one)]
    labels = {label["start"]: label["support"] == "none" for label in record["labels"]}
    queries, starts = map(answer.about_citation, mentions), [one.span.start for one in mentions]
    pairs = [(query.passage(None).text, f"{query.text}.") for query in queries]
    return {"record": record, "starts": starts, "pairs": pairs, "bad": [labels.get(start) for start in starts]}


def some_turns(records: list[dict], citations: int) -> Iterator[dict]:
    for turn in map(turn_of, random.Random(0).sample(records, len(records))):
        if citations > 0 and turn["pairs"]:
            citations -= len(turn["pairs"])
            yield turn


class Benchmark:
    def __init__(self, data: Path, citations: int, release: Path) -> None:
        self.records = records = sets.read(data)
        sealed = [one for one in records["spectrum"] if sets.is_sealed(one["group"])]
        long = [with_long_sources(one, records["workplace_fit"]) for one in records["workplace_test"][::2]]
        self.sets = {"spectrum": list(some_turns(sealed, citations)), "workplace": list(some_turns(long, citations))}
        self.released = os.environ | {"PYTHONPATH": str(release / "src")}

    def turns(self) -> None:
        folds = assign_folds([case for name in rebuild.FITTED for case in sets.cases(name, self.records[name])])
        settings = {
            "default": {"options": {}, "folds": folds},
            "large": {"model": defaults.VERIFIER[0]},
            "released": {"options": {}},
            "fast": {"options": {"detector": "fast", "citations_only": True}, "folds": folds},
            "small": {"model": defaults.NLI_BASELINE},
        }
        # Each model is converted on its first use, which is not what is timed.
        for detector in ("default", "fast"):
            Checker(detector, device="cpu").check(sources="灯塔很高。", answer="灯塔很高[1]。")
        command, pipes = [sys.executable, Path(__file__).with_name("contestant.py")], subprocess.PIPE
        with ExitStack() as stack:
            processes = {}
            for name, one in settings.items():
                environment = self.released if name == "released" else None
                process = subprocess.Popen(command, stdin=pipes, stdout=pipes, env=environment, text=True)
                processes[name] = stack.enter_context(process)
                print(json.dumps(one), file=process.stdin)
                ask(process, turn_of(self.records["workplace_fit"][0]))
            for name, turns in self.sets.items():
                replies = [{system: ask(process, turn) for system, process in processes.items()} for turn in turns]
                report(name, turns, {system: [reply[system] for reply in replies] for system in processes})

    def start(self) -> None:
        """From the command to its end, on the first answer of the example, with the models in the cache."""
        record = defaults.EXAMPLE.read_bytes().splitlines()[0]
        commands = {"released": ([], self.released), "default": ([], None), "fast": (["--detector", "fast"], None)}

        def run(options: list[str], environment: dict | None) -> float:
            command = [sys.executable, "-m", "citetrace", "check", "-", *options]
            return seconds(
                lambda: subprocess.run(command, input=record, env=environment, capture_output=True, check=True)
            )

        times = np.array([[run(*one) for one in commands.values()] for _ in range(6)])[1:]
        for name, own in zip(commands, times.T, strict=True):
            ratios = own / times[:, 0]
            print(f"start, {name}: {np.median(own):.1f} s; {ratios.min():.2f} to {ratios.max():.2f} of the release's")

    def profile(self) -> None:
        """Compare the linear layers' operations in a second of checking with those of a bare matrix product."""
        precision = encoder_precision(None, "cpu")
        weight, scale = quantise(torch.randn(4096, 1024))
        weight, rows = weight if precision == "int8" else weight.float(), torch.randn(512, 1024)
        product = packed_linear(weight, torch.stack([scale, scale]), activations_of(precision))
        bare = 2 * len(rows) * weight.numel() / min(seconds(lambda: product(rows)) for _ in range(50))
        for detector in ("default", "fast"):
            checker, records = Checker(detector, device="cpu"), [turn["record"] for turn in self.sets["spectrum"][:5]]
            checker.check(records[0])
            with torch.profiler.profile(record_shapes=True) as profiler:
                total = seconds(lambda checker=checker, records=records: list(checker.check_many(records[1:])))
            shares, operations = Counter(), 0
            for event in profiler.events():
                kind = next(kind for part, kind in OPERATORS.items() if part in event.name)
                shares[kind] += event.self_cpu_time_total / 1e6 / total
                if kind == "linear layers":
                    inputs, weights = (shape for shape in event.input_shapes if len(shape) == 2)
                    operations += 2 * inputs[0] * weights[0] * weights[1]
            shares["text and Python"] = 1 - shares.total()
            parts = ", ".join(f"{kind} {share:.0%}" for kind, share in shares.most_common())
            print(f"{detector}: {operations / total / bare:.0%} of {bare / 1e9:.0f} G/s in {precision}; {parts}")

    def growth(self) -> None:
        """Every check has text of its own, so that no result is reused."""
        records = [one for one in self.records["workplace_fit"][::2] if one["source_language"] == "en"]
        texts = list(dict.fromkeys(source["text"] for one in records for source in one["sources"]))
        for detector in ("default", "fast"):
            checker, chance = Checker(detector, device="cpu"), random.Random(0)

            def cost(sources: int, sentences: int, answers: int, checker=checker, chance=chance) -> float:
                def record() -> dict:
                    own = [f"Part {chance.random()}.\n{text}" for text in texts[:sources]]
                    claims = (f"Rule {chance.randrange(10**6)} lapses in May [{n % 3 + 1}]." for n in range(sentences))
                    return {"sources": own, "answer": " ".join(claims)}

                return seconds(lambda: list(checker.check_many([record() for _ in range(answers)])))

            base = np.median([cost(5, 3, 1) for _ in range(3)])
            costs = {"sources": cost(50, 3, 1), "answer": cost(5, 30, 1), "records": cost(5, 3, 10)}
            print(f"{detector}, ten times the:", ", ".join(f"{name} {one / base:.1f}" for name, one in costs.items()))


def ask(process: subprocess.Popen, turn: dict) -> dict:
    print(json.dumps(turn), file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def report(name: str, turns: list[dict], replies: dict[str, list[dict]]) -> None:
    groups, citations = [turn["record"]["group"] for turn in turns], sum(len(turn["pairs"]) for turn in turns)
    times = {system: np.array([reply["seconds"] for reply in own]) for system, own in replies.items()}
    for system, own in replies.items():
        rows = [
            (group, bad, risk)
            for group, turn, reply in zip(groups, turns, own, strict=True)
            for bad, risk in zip(turn["bad"], reply["risks"], strict=True)
            if bad is not None and risk is not None
        ]
        row, (of_rows, bad, risks) = f"{name}, {system}", map(np.array, zip(*rows, strict=True))
        accuracy.note(row, "AUC", of_rows, stats.auc, bad, risks)
        accuracy.TABLE[row] |= {
            "citations a second": f"{citations / times[system].sum():.2f}",
            "seconds for an answer: median, 95%": "{:.2f}, {:.2f}".format(*np.quantile(times[system], [0.5, 0.95])),
            "peak GB": f"{own[-1]['gb']:.2f}",
        }
    for ours, theirs in RATIOS:
        row = f"{name}, {ours} against {theirs}"
        accuracy.note(row, "times as fast", groups, lambda w, a, b: (w @ b) / (w @ a), times[ours], times[theirs])
    print(f"{len(turns)} answers, {citations} citations")
    accuracy.print_table()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of spectrum.jsonl and the others")
    parser.add_argument("--citations", type=int, default=100, help="of each set")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--clone", type=Path, default=Path(__file__).parent.parent, help="where the release is found")
    arguments = parser.parse_args()
    print(machine.describe(), flush=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=arguments.clone)
    with tempfile.TemporaryDirectory() as release, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(release)
        benchmark = Benchmark(arguments.data, arguments.citations, Path(release))
        for part in arguments.parts:
            getattr(benchmark, part)()
            sys.stdout.flush()


if __name__ == "__main__":
    main()
