"""Run large linear layers through oneDNN on x86 processors.

PyTorch's default there is MKL, which on AMD takes up to twice as long for the few rows of a decoding step.
"""

import platform
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
# Under this many weights, converting the input costs more than it saves.
_SMALLEST_LAYER = 1 << 22
_USUAL_ROWS = 256
# oneDNN compiles and keeps a kernel for each shape, a gigabyte for all lengths. So lengths are padded to this step.
SHAPE_STEP = 16


class _OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        suited = input.is_cpu and input.dtype == torch.float32 and input.numel() > self.in_features
        if torch.is_grad_enabled() or not suited:
            return super().forward(input)
        rows = input.reshape(-1, input.shape[-1]).to_mkldnn()
        return linear(rows, self.weight, self.bias).to_dense().view(*input.shape[:-1], -1)


def use_onednn(model: nn.Module) -> None:
    """Switch the model's large linear layers to oneDNN, in place."""
    for module in model.modules():
        if _AVAILABLE and type(module) is nn.Linear and module.weight.numel() >= _SMALLEST_LAYER:
            module.__class__ = _OneDnnLinear


def has_fast_bfloat16() -> bool:
    """Say whether this processor multiplies in bfloat16 itself. Others emulate it, ten times slower."""
    return _AVAILABLE and torch.cpu._is_avx512_bf16_supported()


@torch.no_grad()
def packed_linear(layers: Sequence[nn.Linear], dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """Join layers that share an input into one product, with a copy of the weights in the processor's own layout."""
    weight = torch.cat([layer.weight for layer in layers]).to(dtype)
    bias = torch.cat([layer.bias for layer in layers]).to(dtype)
    native = dtype == torch.float32 or (dtype == torch.bfloat16 and has_fast_bfloat16())
    if not (_AVAILABLE and weight.is_cpu and native):
        return lambda rows: linear(rows, weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")
