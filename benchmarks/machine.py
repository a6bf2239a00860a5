"""What every benchmark reports about where it ran."""

import platform
import resource
import sys

import torch
import transformers


def describe() -> str:
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    return f"{platform.machine()}, {torch.get_num_threads()} threads, {versions}"


def peak_gb() -> float:
    """The most memory that this process has held, model and libraries included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9
