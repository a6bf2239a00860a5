"""Read and hash a model's weights, also where they are quantised or a `device_map` has offloaded them."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from citetrace.errors import CitetraceError

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_SIGN_SAMPLES = 4096


def holders(model: nn.Module) -> Iterator[object]:
    """Yield everything that holds a model's weights, and that its copies must therefore share."""
    yield from (*model.parameters(), *model.buffers())
    for module in model.modules():
        yield _offloaded(module)
        # In their first pass, bitsandbytes' 8-bit layers move their scales here from the weight.
        if hasattr(state := getattr(module, "state", None), "SCB"):
            yield state


def _offloaded(module: nn.Module) -> Any:
    """Give the mapping from which accelerate fetches a module's own weights for each pass, if there is one."""
    return getattr(getattr(module, "_hf_hook", None), "weights_map", None)


def working_device(model: "PreTrainedModel") -> torch.device:
    """Find the one device on which a model computes. An offloaded weight is brought there when it is needed."""
    devices = set()
    for module in model.modules():
        if _offloaded(module) is not None:
            hook: Any = module._hf_hook
            devices.add(torch.empty(0, device=hook.execution_device).device)
        devices |= {weight.device for weight in module.parameters(recurse=False) if not weight.is_meta}
    if not devices:
        raise CitetraceError("its weights have not been loaded")
    if len(devices) > 1:
        named = " and ".join(sorted(map(str, devices)))
        raise CitetraceError(f"it computes on {named}; load it with a device_map that computes on one device")
    return devices.pop()


def is_quantised(model: "PreTrainedModel") -> bool:
    """Say whether transformers quantised the model as it loaded it."""
    return getattr(model.config, "quantization_config", None) is not None


def signs(model: nn.Module) -> Iterator[bytes]:
    """Yield the signs of a sample of every matrix: a change of precision keeps them, training does not."""
    for weight in _weights(model):
        if weight.ndim > 1:
            sample = weight.flatten()[:: max(1, weight.numel() // _SIGN_SAMPLES)]
            yield sample.float().cpu().signbit().numpy().tobytes()


def identity(model: nn.Module) -> str:
    """Hash the weights alone, the same at any precision and from any folder."""
    return hashlib.sha256(b"".join(signs(model))).hexdigest()[:16]


def crc(model: nn.Module) -> int:
    """Compute a checksum of every weight at its precision, and of the buffers that are saved with them."""
    buffers = (
        buffer
        for module in model.modules()
        for name, buffer in module.named_buffers(recurse=False)
        if name not in module._non_persistent_buffers_set and not buffer.is_meta
    )
    total = 0
    for tensors in (_weights(model), buffers):
        for tensor in tensors:
            total = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy().data, total)
    return total


def _weights(model: nn.Module) -> Iterator[Tensor]:
    for path, parameter in model.named_parameters():
        weight = parameter.detach()
        if weight.is_meta:
            yield _fetch(model, path)
        else:  # a quantised subclass may have no bytes of its own
            yield weight if type(weight) is Tensor else weight.dequantize()


def _fetch(model: nn.Module, path: str) -> Tensor:
    """Read an offloaded weight from the nearest module above it that holds a mapping."""
    parts = path.split(".")
    for depth in reversed(range(len(parts))):
        if (stored := _offloaded(model.get_submodule(".".join(parts[:depth])))) is not None:
            weight: Tensor = stored[".".join(parts[depth:])]
            return weight.detach()
    raise CitetraceError(f"the model's weight {path} has not been loaded")
