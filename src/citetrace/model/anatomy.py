"""Find a transformer's parts by their structure and by watching it run, never by class name."""

import copy
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, cast

from torch import Tensor, nn

from citetrace.errors import CitetraceError
from citetrace.model.weights import holders

if TYPE_CHECKING:
    from transformers import PreTrainedModel


def share_weights(model: "PreTrainedModel", *, without: nn.ModuleList | None = None) -> "PreTrainedModel":
    """Copy the modules but share the weights, so that hooks and settings never touch the original."""
    shared: dict[int, Any] = {id(holder): holder for holder in holders(model)}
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


def eager_attention(module: nn.Module) -> Callable[..., tuple[Tensor, Tensor]]:
    """Find the plain attention function that each family defines beside its attention class."""
    files = (vars(sys.modules[kind.__module__]) for kind in type(module).__mro__)
    eager = next((names["eager_attention_forward"] for names in files if "eager_attention_forward" in names), None)
    if eager is None:
        raise CitetraceError("it has no eager attention to compare with")
    return cast("Callable[..., tuple[Tensor, Tensor]]", eager)


def first_tensor(value: Any) -> Any:
    """Unwrap a tensor, which some versions of transformers pass in a tuple."""
    if isinstance(value, tuple | list):
        return next((item for item in value if isinstance(item, Tensor)), None)
    return value
