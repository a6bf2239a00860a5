"""Run large linear layers through oneDNN on x86 processors.

PyTorch's default there is MKL, which on AMD takes up to twice as long for the few rows of a decoding step.
"""

import platform

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
# Under this many weights, converting the input costs more than it saves.
_SMALLEST_LAYER = 1 << 22


class _OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        suited = input.is_cpu and input.dtype == torch.float32 and input.numel() > self.in_features
        if torch.is_grad_enabled() or not suited:
            return super().forward(input)
        rows = input.reshape(-1, input.shape[-1]).to_mkldnn()
        return linear(rows, self.weight, self.bias).to_dense().view(*input.shape[:-1], -1)


def use_onednn(twin: nn.Module) -> None:
    for module in twin.modules():
        if _AVAILABLE and type(module) is nn.Linear and module.weight.numel() >= _SMALLEST_LAYER:
            module.__class__ = _OneDnnLinear
