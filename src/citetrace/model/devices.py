"""Choose the device, the precision and the number of threads."""

import os
from functools import cache

import joblib
import torch

from citetrace.errors import CitetraceError
from citetrace.model.kernels import has_fast_bfloat16, has_fast_int8

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def find_device(name: str) -> torch.device:
    """Resolve a name such as "auto" or "cuda:1", and refuse a device that this machine lacks."""
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if name == "auto":
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise CitetraceError(f"unknown device '{name}'; use auto, cpu, cuda, cuda:N or mps") from None
    present = accelerator and device.type == accelerator.type and (device.index or 0) < torch.accelerator.device_count()
    if device.type != "cpu" and not present:
        raise CitetraceError(f"device '{name}' is not available on this machine")
    return device


def is_cpu(device: str) -> bool:
    """Say whether a device name, such as "auto", means the CPU on this machine."""
    return find_device(device).type == "cpu"


def dtype_of(precision: str) -> torch.dtype:
    """Convert a precision's name to its dtype."""
    if precision == "int8":
        raise CitetraceError(f"only a verifier runs in int8; for this model, use one of {', '.join(_PRECISIONS)}")
    if precision not in _PRECISIONS:
        raise CitetraceError(f"unknown precision '{precision}'; use one of {', '.join(_PRECISIONS)}")
    return _PRECISIONS[precision]


def activations_of(precision: str) -> torch.dtype:
    """Give the dtype of an encoder's activations. In "int8", only the linear layers multiply integers."""
    return torch.float32 if precision == "int8" else dtype_of(precision)


def encoder_precision(precision: str | None, device: str) -> str:
    """Choose the quickest precision that keeps the verdicts on this device, unless one is asked for."""
    if precision == "int8" and not (is_cpu(device) and has_fast_int8()):
        raise CitetraceError("int8 needs an x86 CPU")
    if precision:
        return precision
    if not is_cpu(device):
        return "float16"
    return "bfloat16" if has_fast_bfloat16() else "int8" if has_fast_int8() else "float32"


@cache
def limit_threads() -> None:
    """Use no more threads than the process has cores. torch counts the host's, whatever a container's limit."""
    if "OMP_NUM_THREADS" not in os.environ and (cores := joblib.cpu_count()) < torch.get_num_threads():
        torch.set_num_threads(cores)
