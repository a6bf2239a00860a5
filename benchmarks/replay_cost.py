"""What FACTUM's four scores cost beside a plain forward pass and beside `output_attentions`.

Usage: python benchmarks/replay_cost.py
"""

import argparse
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import count

import machine
import torch
from machine import seconds

from citetrace import defaults
from citetrace.check.answers import Answer
from citetrace.check.detector import Extras
from citetrace.check.scorers.replay import Replayer
from citetrace.check.scorers.settings import Replay
from citetrace.io.records import Record
from citetrace.model.loading import load
from citetrace.model.tokens import transcribe
from citetrace.model.transformer import Transformer

PLAIN, FACTUM, EVERY_SIGNAL, ATTENTIONS = (
    "plain forward",
    "replay, four scores",
    "replay, all signals",
    "output_attentions",
)
CITATIONS, SOURCES = 20, 10


def record_of(model: Transformer, tokens: int) -> Record:
    """Sources grow by a sentence at a time until the whole transcript is this long."""
    answer = " ".join(f"The harbour office counted {n} boats [Source: {n % SOURCES + 1}]." for n in range(CITATIONS))
    texts = [""] * SOURCES
    for day in count():
        texts[day % SOURCES] += f"On day {day} the office counted {day * 7 % 90} boats. "
        record = Record(question="How busy was the harbour?", sources=texts, answer=answer)
        if len(transcribe(record, model.tokenizer, defaults.REPLAY_PROMPT).ids) >= tokens:
            return record
    raise AssertionError


def job(model: Transformer, method: str, tokens: int) -> Callable[[], object]:
    record = record_of(model, tokens)
    if method in (FACTUM, EVERY_SIGNAL):
        beyond = method == EVERY_SIGNAL
        replayer = Replayer(model, Replay(), Extras(source=beyond, gain=beyond, baselines=False))

        def replay() -> None:
            (readings,) = replayer.read([Answer.of(record)])
            assert sum("cas" in reading.arrays for reading in readings) == CITATIONS

        return replay
    ids = torch.tensor([transcribe(record, model.tokenizer, defaults.REPLAY_PROMPT).ids])
    if method == ATTENTIONS:
        model.stock.set_attn_implementation("eager")
    # The leanest plain pass: no cache, and logits for the last token alone.
    return lambda: model.stock(ids, use_cache=False, logits_to_keep=1, output_attentions=method == ATTENTIONS)


@torch.no_grad()
def alone(name: str, method: str, tokens: int) -> tuple[float, float]:
    return seconds(job(load(name, device="cpu"), method, tokens)), machine.peak_gb()


def in_turns(name: str, tokens: int, rounds: int) -> dict[str, list[float]]:
    model = load(name, device="cpu")
    jobs = {method: job(model, method, tokens) for method in (PLAIN, FACTUM)}
    times = {method: [] for method in jobs}
    for turn in range(rounds):
        for method in sorted(jobs, reverse=bool(turn % 2)):
            times[method].append(seconds(jobs[method]))
    return times


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--rounds", type=int, default=6)
    arguments = parser.parse_args()
    print(f"{arguments.model}, {CITATIONS} citations; {machine.describe()}")
    print("Each row is one run in a new process.")
    for tokens, methods in {3000: [PLAIN, FACTUM, EVERY_SIGNAL, ATTENTIONS], 8000: [FACTUM, EVERY_SIGNAL]}.items():
        for method in methods:
            taken, peak = in_new_process(alone, arguments.model, method, tokens)
            print(f"{tokens:>6} tokens  {method:<20} {taken:6.1f} s {peak:6.2f} GB", flush=True)
    times = in_new_process(in_turns, arguments.model, 3000, arguments.rounds)
    ratios = [ours / plain for ours, plain in zip(times[FACTUM], times[PLAIN], strict=True)]
    print(
        f"In turns at 3000 tokens, {arguments.rounds} rounds: plain {statistics.median(times[PLAIN]):.1f} s, "
        f"four scores {statistics.median(times[FACTUM]):.1f} s; "
        f"median ratio {statistics.median(ratios):.2f} (range {min(ratios):.2f} to {max(ratios):.2f})"
    )


if __name__ == "__main__":
    main()
