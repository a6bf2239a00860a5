"""All of `compare`'s work on the longest item of racing-thoughts, in forward passes.

Usage: python benchmarks/compare_cost.py [--autoencoder FILE]
"""

import argparse
import tempfile
import time
from pathlib import Path

import machine

from citetrace import defaults
from citetrace.model.loading import load
from citetrace.trace.compare.explainers import EXPLAINERS
from citetrace.trace.compare.explainers.autoencoder import autoencoder_for
from citetrace.trace.compare.explainers.bench import require_libraries
from citetrace.trace.compare.measuring import Measurer
from citetrace.trace.compare.setup import Setup
from citetrace.trace.compare.suites.racing_thoughts import racing_thoughts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--autoencoder", type=Path)
    items, model, methods = racing_thoughts(0, "completion"), load(defaults.MODEL, device="cpu"), list(EXPLAINERS)
    prompts = [(item.prompt, item.raw) for item in items]
    autoencoder = autoencoder_for(model, prompts, parser.parse_args().autoencoder, defaults.cache_folder())
    autoencoder()
    require_libraries(methods)
    longest = max(items, key=lambda item: len(model.tokenizer.encode(item.prompt)))
    with tempfile.TemporaryDirectory() as empty:
        measurer = Measurer(model, Setup("racing-thoughts", items, methods, 0, defaults.RESAMPLES, Path(empty)))
        measurer.autoencoder = autoencoder
        start = time.perf_counter()
        measured = measurer.measure(longest)
        seconds = time.perf_counter() - start
    one_pass = measured.validation.pass_seconds
    print(f"{len(model.tokenizer.encode(longest.prompt))} tokens, {one_pass:.2f} s a pass; {machine.describe()}")
    print(", ".join(f"{one.method} {one.seconds / one_pass:.0f}" for one in measured.explanations))
    print(f"With scoring and the trace: {seconds / one_pass:.0f} passes, {seconds:.0f} s, {machine.peak_gb():.2f} GB")


if __name__ == "__main__":
    main()
