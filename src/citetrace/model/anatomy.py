"""Find a transformer's parts by their structure and by watching it run, never by class name."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from torch import Tensor, nn

from citetrace.errors import CitetraceError

if TYPE_CHECKING:
    from transformers import PreTrainedModel


@dataclass(frozen=True)
class Block:
    """A decoder block, and the child at which its FFN begins."""

    module: nn.Module
    ffn_entry: nn.Module | None  # reads the residual stream after attention; None if the FFN runs in parallel
    returns_tuple: bool

    @contextmanager
    def skipped(self) -> Iterator[None]:
        """Pass the stream on unchanged, for the length of a `with` statement. The block's hooks still run."""

        def identity(*args: Any, **kwargs: Any) -> Any:
            stream = first_tensor((*args, *kwargs.values()))
            return (stream,) if self.returns_tuple else stream

        forward, self.module.forward = self.module.forward, identity
        try:
            yield
        finally:
            self.module.forward = forward


@dataclass(frozen=True)
class _Call:
    module: nn.Module
    input: Tensor | None
    output: Tensor | None
    returned_tuple: bool


def share_weights(model: "PreTrainedModel", *, without: nn.ModuleList | None = None) -> "PreTrainedModel":
    """Copy the modules but share the weights, so that hooks and settings never touch the original."""
    shared: dict[int, Any] = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    if without is not None:
        shared[id(without)] = nn.ModuleList()
    copied = copy.deepcopy(model, shared)
    copied.eval()
    return copied


def find_stack(model: "PreTrainedModel") -> nn.ModuleList:
    """Find the decoder blocks: of the lists as long as the model is deep, the one with the most weights."""
    depth = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    lists = [part for part in model.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
    if not lists:
        raise CitetraceError("it has no list of decoder blocks")
    return max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters()))


def find_blocks(stack: nn.ModuleList, run: Callable[[], list[nn.Module]]) -> list[Block]:
    """Find each block's FFN from one forward pass, which `run` makes, returning the attention modules it called."""
    calls: list[_Call] = []

    def record(module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> None:
        calls.append(
            _Call(module, first_tensor((*args, *kwargs.values())), first_tensor(output), isinstance(output, tuple))
        )

    with ExitStack() as hooks:
        for block in stack:
            for module in (block, *block.children()):
                hooks.enter_context(module.register_forward_hook(record, with_kwargs=True))
        attending = run()
    if len(attending) != len(stack):
        raise CitetraceError("its blocks do not each call transformers' attention interface once")
    tuples = {call.module for call in calls if call.returned_tuple}
    cores = zip(stack, attending, strict=True)
    return [Block(block, _ffn_entry(block, core, calls), block in tuples) for block, core in cores]


def find_final_norm(blockless: "PreTrainedModel", run: Callable[[], object]) -> nn.Module:
    """Find the last module before the output head, in a model without blocks; `run` makes one forward pass."""
    called: list[nn.Module] = []
    with ExitStack() as hooks:
        for module in blockless.modules():
            if next(module.children(), None) is None:
                hooks.enter_context(module.register_forward_hook(lambda leaf, *_: called.append(leaf)))
        run()
    head: Any = blockless.get_output_embeddings()
    return called[called.index(head) - 1]


def _ffn_entry(block: nn.Module, attention_core: nn.Module, calls: list[_Call]) -> nn.Module | None:
    children = set(block.children())
    own = [call for call in calls if call.module in children]
    attention = next(i for i, call in enumerate(own) if attention_core in call.module.modules())
    ffn = next((call for call in own[attention + 1 :] if any(w.ndim > 1 for w in call.module.parameters())), None)
    if ffn is None:
        return None
    # The FFN reads the stream either directly or through a norm.
    entry = next((call for call in own if call.output is ffn.input), ffn)
    block_input = next(call.input for call in calls if call.module is block)
    return None if entry.input is block_input else entry.module


def first_tensor(value: Any) -> Any:
    """Unwrap a tensor, which some versions of transformers pass in a tuple."""
    if isinstance(value, tuple | list):
        return next((item for item in value if isinstance(item, Tensor)), None)
    return value
