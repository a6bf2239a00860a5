"""Run linear layers through oneDNN on x86 processors, in float32, bfloat16 or int8.

PyTorch's default there is MKL, which on AMD takes up to twice as long for the few rows of a decoding step.
"""

import math
import platform
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
# Under this many weights, converting the input costs more than it saves.
_SMALLEST_LAYER = 1 << 22
_USUAL_ROWS = 256
_ROTATED_TOGETHER = 64
# Without VNNI, a processor adds pairs of products in 16 bits, so one side must give up a bit. The weights miss it less.
_ZERO, _LARGEST_WEIGHT = 128, 64
_FLOAT_OUTPUT: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # unscaled, and with no activation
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


def has_fast_int8() -> bool:
    """Say whether oneDNN can multiply 8-bit integers here."""
    return _AVAILABLE


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate a matrix's rows as its inputs will be, and round them to integers. Give the scale of each row too."""
    weight = _rotate(weight.float())
    scale = weight.abs().amax(dim=1).clamp(min=1e-8) / _LARGEST_WEIGHT
    return (weight / scale[:, None]).round().to(torch.int8), scale


def packed_linear(weight: Tensor, affine: Tensor, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """Make a linear layer, with the weights in the processor's layout. `affine` is `quantise`'s scale, and the bias."""
    scale, bias = affine
    if weight.dtype == torch.int8:
        return _Int8Linear(weight, scale, bias)
    weight, bias = weight.to(dtype), bias.to(dtype)
    native = dtype == torch.float32 or (dtype == torch.bfloat16 and has_fast_bfloat16())
    if not (_AVAILABLE and weight.is_cpu and native):
        return lambda rows: linear(rows.to(dtype), weight, bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows.to(dtype), packed, bias, "none", [], "")


class _Int8Linear:
    """Rounds each token's input on its own scale, so that no token's result depends on another."""

    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor) -> None:
        self._packed = torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])
        self._scale, self._bias, self._zeros = scale, bias, torch.zeros(len(scale), dtype=torch.long)

    def __call__(self, rows: Tensor) -> Tensor:
        rows = _rotate(rows)
        largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
        step = largest.clamp_(min=1e-8) / (_ZERO - 1)
        rounded = rows.div_(step).add_(_ZERO + 0.5).to(torch.uint8)
        weights = (self._packed, self._scale, self._zeros, None)
        product = torch.ops.onednn.qlinear_pointwise(rounded, 1.0, _ZERO, *weights, *_FLOAT_OUTPUT)
        return torch.addcmul(self._bias, product, step, out=product)


def _rotate(rows: Tensor) -> Tensor:
    """Spread the few very large features over their neighbours, as QuaRot does. Dot products stay the same."""
    size = math.gcd(rows.shape[-1], _ROTATED_TOGETHER)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    signs = [[(-1) ** (row & column).bit_count() for column in range(size)] for row in range(size)]
    return torch.tensor(signs, dtype=torch.float32, device="cpu") / math.sqrt(size)
