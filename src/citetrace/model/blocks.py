"""Find where each decoder block's two updates can be read, by watching what it calls and what it adds up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from citetrace.errors import CitetraceError
from citetrace.model.anatomy import first_tensor

_ADDITIONS = (torch.add, Tensor.add, Tensor.add_)


@dataclass(frozen=True)
class Block:
    """A decoder block, and the children at which its updates are read."""

    module: nn.Module
    returns_tuple: bool
    ffn_entry: nn.Module | None = None  # reads the residual stream after attention; None if the FFN runs in parallel
    additive: bool = False  # its output is its input plus the two updates, with no norm, scale or third branch
    branches: tuple[nn.Module, nn.Module] | None = None  # the children whose outputs are the two updates, if any are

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
class _Value:
    """A tensor, and a copy from before any later step could change it in place."""

    tensor: Any
    copy: Tensor | None

    def equals(self, other: "_Value") -> bool:
        """Compare the numbers, whatever their shape, in the coarser of the two precisions."""
        if self.copy is None or other.copy is None:
            return False
        coarse, fine = sorted((self.copy, other.copy), key=Tensor.element_size)
        return torch.equal(coarse.flatten(), fine.to(coarse).flatten())


@dataclass(frozen=True)
class _Call:
    module: nn.Module
    input: _Value
    output: _Value


@dataclass(frozen=True)
class _Sum:
    terms: tuple[_Value, _Value]
    total: _Value


@dataclass
class Steps:
    """What one block did, in order: its children's calls, and its sums of tensors as large as the stream."""

    input: _Value
    steps: list[_Call | _Sum] = field(default_factory=list)
    output: _Value = _Value(None, None)
    returned_tuple: bool = False

    @property
    def calls(self) -> list[_Call]:
        """The calls alone."""
        return [step for step in self.steps if isinstance(step, _Call)]

    def terms_around(self, child: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
        """List the terms of the sums before a child's call, and of those after it, each [tokens, hidden]."""
        sides: tuple[list[Tensor], list[Tensor]] = ([], [])
        called = False
        for step in self.steps:
            if isinstance(step, _Call):
                called |= step.module is child
            else:
                sides[called].extend(term.copy.flatten(0, -2) for term in step.terms if term.copy is not None)
        return sides


class _Watcher(TorchFunctionMode):
    """Hooks show a block's children, but only this shows the sums between them."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Steps] = []
        self._open: Steps | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self._open is None or func not in _ADDITIONS or len(args) != 2 or not all(map(self._is_stream_sized, args)):
            return func(*args, **kwargs or {})
        terms = (self._value(args[0]), self._value(args[1]))
        total = func(*args, **kwargs or {})
        self._open.steps.append(_Sum(terms, self._value(total)))
        return total

    def enter_block(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        stream = first_tensor((*args, *kwargs.values()))
        self._open = Steps(_Value(stream, stream.clone()))
        self.blocks.append(self._open)

    def leave_child(self, child: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> None:
        if self._open is not None:
            ends = (self._value(first_tensor(end)) for end in ((*args, *kwargs.values()), output))
            self._open.steps.append(_Call(child, next(ends), next(ends)))

    def leave_block(self, _module: nn.Module, _args: tuple[Any, ...], output: Any) -> None:
        self.blocks[-1].output = self._value(first_tensor(output))
        self.blocks[-1].returned_tuple = isinstance(output, tuple)
        self._open = None

    def _value(self, tensor: Any) -> _Value:
        return _Value(tensor, tensor.clone() if self._is_stream_sized(tensor) else None)

    def _is_stream_sized(self, value: Any) -> bool:
        stream = self.blocks[-1].input.tensor
        return isinstance(value, Tensor) and (value.numel(), value.shape[-1:]) == (stream.numel(), stream.shape[-1:])


@contextmanager
def watching(blocks: Sequence[nn.Module]) -> Iterator[list[Steps]]:
    """Record what each block does in the forward pass that a `with` statement makes."""
    with ExitStack() as hooks, _Watcher() as watcher:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(watcher.enter_block, with_kwargs=True))
            hooks.enter_context(block.register_forward_hook(watcher.leave_block))
            for child in block.children():
                hooks.enter_context(child.register_forward_hook(watcher.leave_child, with_kwargs=True))
        yield watcher.blocks


def find_blocks(stack: nn.ModuleList, run: Callable[[], list[nn.Module]], tokens: int) -> list[Block]:
    """Describe each block from one pass over `tokens`, which `run` makes, returning the attention modules it called."""
    with watching(list(stack)) as seen:
        attending = run()
    if not len(stack) == len(seen) == len(attending) or any(
        core not in block.modules() for block, core in zip(stack, attending, strict=True)
    ):
        raise CitetraceError("its blocks do not each call transformers' attention interface once")
    if any(steps.input.tensor.shape[:-1].numel() != tokens for steps in seen):
        raise CitetraceError("its blocks pass on several residual streams, and citetrace reads one")
    return [_describe(*each) for each in zip(stack, attending, seen, strict=True)]


def _describe(block: nn.Module, attention_core: nn.Module, seen: Steps) -> Block:
    calls, inseparable = seen.calls, Block(block, seen.returned_tuple)
    at = next(index for index, call in enumerate(calls) if attention_core in call.module.modules())
    ffn = next((call for call in calls[at + 1 :] if any(w.ndim > 1 for w in call.module.parameters())), None)
    if ffn is None:
        return inseparable
    # The FFN reads the stream either directly or through a norm.
    entry = next((call for call in calls if call.output.tensor is ffn.input.tensor), ffn)
    first, second = _update(seen, calls[at], [seen.input]), _update(seen, ffn, [entry.input, ffn.input])
    if entry.input.tensor is seen.input.tensor or first is None or second is None:
        return inseparable
    additive = first.total.equals(entry.input) and second.onto.equals(entry.input) and second.total.equals(seen.output)
    branches = (first.branch, second.branch) if first.branch is not None and second.branch is not None else None
    return Block(block, seen.returned_tuple, entry.module, additive, branches)


@dataclass(frozen=True)
class _Update:
    onto: _Value
    total: _Value
    branch: nn.Module | None  # the child whose output was added as it was


def _update(seen: Steps, start: _Call, streams: Sequence[_Value]) -> _Update | None:
    """Find the first sum after `start` that adds something to one of these states of the stream."""
    modules = [call.module for call in seen.calls]
    branch: list[_Call] = []
    for step in seen.steps[next(index for index, step in enumerate(seen.steps) if step is start) :]:
        if isinstance(step, _Call):
            branch += [step] if modules.count(step.module) == 1 else []
            continue
        for onto, added in (step.terms, step.terms[::-1]):
            if any(map(onto.equals, streams)):
                return _Update(onto, step.total, next((c.module for c in branch if c.output.equals(added)), None))
    return None
