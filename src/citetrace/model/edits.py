"""Edit a model's forward pass for the length of a `with` statement, without touching its weights.

An edit treats every token alike and keeps nothing between passes. So an edited model is again a causal language
model, and gives the same result with or without a cache, padding or packing.
"""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from citetrace.errors import CitetraceError
from citetrace.model.anatomy import eager_attention, find_stack, first_tensor
from citetrace.model.runs import Past

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_IMPLEMENTATION = "citetrace_edited"
# Fused kernels want a head size that is a multiple of this.
_EXTRA_FEATURES = 8

_edited: WeakSet[nn.Module] = WeakSet()


@dataclass(frozen=True, eq=False)
class Gate:
    """A linear probe on a token's normalised state after `layer`. The edit acts on the tokens that it scores over 0."""

    layer: int
    probe: Tensor  # [hidden + 1]: the weights, then the bias

    def opens(self, states: Tensor) -> Tensor:
        """Decide for each state: [..., hidden] to [...]."""
        probe = self.probe.to(states.device)
        return normalised(states) @ probe[:-1] + probe[-1] > 0


@dataclass(frozen=True, eq=False)
class Edit:
    """Changes by layer, in float32. With a gate, they must all lie above its layer."""

    directions: Mapping[int, Tensor] = field(default_factory=dict)  # [hidden]: added to the block's output
    heads: Mapping[int, Tensor] = field(default_factory=dict)  # [heads]: each head's output is scaled by 1 + this
    # [key heads, head size + 1]: a probe on each token's value. Attention to it is scaled by 1 - sigmoid(the score).
    blocking: Mapping[int, Tensor] = field(default_factory=dict)
    gate: Gate | None = None
    # [2, rank, hidden]: the block's output, at unit length, is read along the first rows, and the second are added.
    adapters: Mapping[int, Tensor] = field(default_factory=dict)

    @property
    def layers(self) -> list[int]:
        """The layers that are changed, in order."""
        return sorted({*self.directions, *self.heads, *self.blocking, *self.adapters})

    def continuing(self, past: Past) -> Past:
        """Make an unedited model's past fit this edit, as if the edit had left its tokens alone."""
        if not self.blocking:
            return past
        keys, values = list(past.keys), list(past.values)
        for layer, probe in self.blocking.items():
            keys[layer], values[layer] = _with_blocking(keys[layer], values[layer], probe)
        return Past(keys, values)


def normalised(states: Tensor) -> Tensor:
    """Scale states, [..., hidden], to unit length in float32."""
    return nn.functional.normalize(states.float(), dim=-1)


def is_edited(model: nn.Module) -> bool:
    """Say whether an edit is in force on this model."""
    return model in _edited


@contextmanager
def editing(model: "PreTrainedModel", edit: Edit) -> Iterator[None]:
    """Put an edit in force. Afterwards the model is as it was, also after an exception."""
    if is_edited(model):
        raise CitetraceError("a fix is applied to this model already; two together have not been tested for harm")
    blocks, hooks = find_stack(model), _Hooks(edit)
    with ExitStack() as undo:
        _edited.add(model)
        undo.callback(_edited.discard, model)
        if edit.gate is not None:
            undo.enter_context(blocks[edit.gate.layer + 1].register_forward_pre_hook(hooks.gate, with_kwargs=True))
        for layer in {*edit.directions, *edit.adapters}:
            undo.enter_context(blocks[layer].register_forward_hook(partial(hooks.add, layer), prepend=True))
        for layer in {*edit.heads, *edit.blocking}:
            # An attention module looks its function up in its config. The model's own config still chooses the mask.
            modules: Any = (module for module in blocks[layer].modules() if hasattr(module, "config"))
            for module in modules:
                config = copy.copy(module.config)
                config._attn_implementation_internal = _register()
                config.citetrace_attend = partial(hooks.attend, layer, copy.copy(module))
                undo.callback(setattr, module, "config", module.config)
                module.config = config
        yield


class _Hooks(threading.local):
    """Each thread has its own, since the gate's verdicts belong to one forward pass."""

    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._open = torch.ones(1, 1, 1, dtype=torch.bool)  # [batch, tokens, 1]

    def gate(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        assert self._edit.gate is not None
        self._open = self._edit.gate.opens(first_tensor((*args, *kwargs.values())))[..., None]

    def add(self, layer: int, _module: nn.Module, _args: tuple[Any, ...], output: Any) -> Any:
        stream = first_tensor(output)
        if (adapter := self._edit.adapters.get(layer)) is not None:
            reads, writes = adapter.to(stream.device)
            stream = stream + self._open.to(stream) * (normalised(stream) @ reads.T @ writes).to(stream)
        if (direction := self._edit.directions.get(layer)) is not None:
            stream = stream + self._open.to(stream) * direction.to(stream)
        return (stream, *output[1:]) if isinstance(output, tuple) else stream

    def attend(
        self, layer: int, module: Any, query: Tensor, key: Tensor, value: Tensor, *args: Any, **options: Any
    ) -> tuple[Tensor, Any]:
        """Call the model's own attention on [batch, heads, tokens, size]. It returns [batch, tokens, heads, size]."""
        size, is_open = value.shape[-1], self._open.to(query)
        if (probe := self._edit.blocking.get(layer)) is not None:
            scaling = options["scaling"] = options.get("scaling") or query.shape[-1] ** -0.5
            heeded = (is_open[:, None] / scaling).expand(*query.shape[:-1], 1)
            query = torch.cat([query, pad(heeded, (0, _EXTRA_FEATURES - 1))], dim=-1)
            key, value = _with_blocking(key, value, probe)
        output, weights = _own_attention(module)(module, query, key, value, *args, **options)
        output = output[..., :size]
        if (change := self._edit.heads.get(layer)) is not None:
            output = output * (1 + is_open * change.to(output))[..., None]
        return output.contiguous(), weights


def _with_blocking(key: Tensor, value: Tensor, probe: Tensor) -> tuple[Tensor, Tensor]:
    """Append to each key its penalty, log(1 - sigmoid(score)), which a query's own extra feature adds to its logit.

    No mask changes, so any attention kernel can block; and a cache holds the values that the penalties come from.
    """
    probe = probe.to(value.device)
    penalty = -softplus(value.float() @ probe[:, :-1, None] + probe[:, -1:, None]).to(key)
    return torch.cat([key, pad(penalty, (0, _EXTRA_FEATURES - 1))], dim=-1), pad(value, (0, _EXTRA_FEATURES))


def _own_attention(module: Any) -> Callable[..., tuple[Tensor, Any]]:
    from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

    name = module.config._attn_implementation
    return eager_attention(module) if name in (None, "eager") else ALL_ATTENTION_FUNCTIONS[name]


@cache
def _register() -> str:
    from transformers import AttentionInterface

    def attend(module: Any, *args: Any, **options: Any) -> Any:
        return module.config.citetrace_attend(*args, **options)

    AttentionInterface.register(_IMPLEMENTATION, attend)
    return _IMPLEMENTATION
