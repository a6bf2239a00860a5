"""What every benchmark reports about where it ran, and its stopwatch."""

import platform
import resource
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import torch


def describe() -> str:
    versions = f"torch {torch.__version__}, transformers {version('transformers')}"
    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    return f"{processor}, {torch.get_num_threads()} threads, {versions}"


def peak_gb() -> float:
    """The most memory that this process has held, model and libraries included."""
    if sys.platform == "linux":  # there `ru_maxrss` starts from the parent's peak
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
