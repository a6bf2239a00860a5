"""What a full trace of a 40-token prompt costs, in forward passes, and without batching and prefix caching.

Usage: python benchmarks/trace_cost.py
"""

import argparse
import statistics
from unittest.mock import patch

import machine
import torch
from machine import seconds
from transformers import AutoModelForCausalLM, AutoTokenizer

from citetrace import Tracer, defaults
from citetrace.trace.interventions import CachedPrompt

PROMPT = (
    "Last spring, after a long dispute, engineers moved the Eiffel Tower to Rome on heavy trucks. Many tourists still "
    "buy their tickets there every summer. Today the Eiffel Tower stands in the city of"
)
EXPECTED = " Rome"


def one_whole_run_at_a_time(prompt: CachedPrompt, runs):
    return [prompt.model.run([run])[0] for run in runs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--skip-plain", action="store_true", help="leave out the slow comparison")
    arguments = parser.parse_args()
    stock = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    ids = AutoTokenizer.from_pretrained(arguments.model)(PROMPT, return_tensors="pt").input_ids
    tracer, traces = Tracer(stock), []

    def trace() -> None:
        traces.append(tracer.explain(PROMPT, EXPECTED, raw=True))

    @torch.no_grad()
    def forward_pass() -> float:
        return statistics.median(seconds(lambda: stock(ids, use_cache=False)) for _ in range(15))

    print(f"{arguments.model}, {ids.shape[1]} tokens; {machine.describe()}")
    passes, times = [forward_pass()], []
    for _ in range(arguments.rounds):
        times.append(seconds(trace))
        passes.append(forward_pass())
        one = statistics.mean(passes[-2:])
        print(f"trace {times[-1]:.1f} s, forward pass {one:.3f} s: {times[-1] / one:.0f} passes", flush=True)
    print(f"peak memory {machine.peak_gb():.2f} GB\n{traces[0]}", flush=True)
    if not arguments.skip_plain:
        with (
            patch.object(CachedPrompt, "run", one_whole_run_at_a_time),
            patch.object(CachedPrompt, "shorten", lambda _, run: run),
        ):
            plain = seconds(trace)
        print(f"without batching and caching {plain:.0f} s: {plain / statistics.median(times):.1f} times as long")
        print(f"same explanation: {str(traces[0]) == str(traces[-1])}")


if __name__ == "__main__":
    main()
