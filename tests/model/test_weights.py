"""Weights that are offloaded or quantised, with stand-ins for what accelerate, bitsandbytes and torchao do."""

from types import SimpleNamespace

import pytest
import tiny
import torch
from torch import nn

from citetrace import CitetraceError
from citetrace.model import weights
from citetrace.model.anatomy import share_weights
from citetrace.model.loading import load
from citetrace.model.runs import Run


def wrap(stock):
    return load(stock, tokenizer=tiny.tokenizer())


def offload(module, device="cpu"):
    """As accelerate does: the weight is on no device, except during the module's forward pass."""
    module._hf_hook = SimpleNamespace(execution_device=device, weights_map={"weight": module.weight.data})
    absent = module.weight = nn.Parameter(module.weight.to("meta"))
    module.register_forward_pre_hook(
        lambda own, _: setattr(own, "weight", nn.Parameter(own._hf_hook.weights_map["weight"]))
    )
    module.register_forward_hook(lambda own, *_: setattr(own, "weight", absent))


def test_an_offloaded_model_is_the_same_model_and_its_weights_are_not_copied():
    stock = tiny.model()
    for module in (stock.model.embed_tokens, stock.model.layers[1].mlp.up_proj, stock.lm_head):
        offload(module)
    whole, offloaded = wrap(tiny.model()), wrap(stock)
    assert (offloaded.fingerprint, offloaded.checksum) == (whole.fingerprint, whole.checksum)
    assert torch.equal(*(model.run([Run(range(9))])[0].final for model in (whole, offloaded)))
    assert offloaded.stock.lm_head._hf_hook.weights_map is stock.lm_head._hf_hook.weights_map


def test_a_model_that_computes_on_two_devices_is_refused():
    stock = tiny.model()
    offload(stock.lm_head, "meta")
    with pytest.raises(CitetraceError, match="it computes on cpu and meta"):
        wrap(stock)


def test_a_model_without_its_weights_is_refused():
    with pytest.raises(CitetraceError, match="weights have not been loaded"):
        wrap(tiny.model().to("meta"))


def test_copies_share_the_state_to_which_an_8_bit_layer_moves_its_scales():
    stock = tiny.model()
    stock.lm_head.state = SimpleNamespace(SCB=None)
    assert share_weights(stock).lm_head.state is stock.lm_head.state


def test_a_quantised_tensor_is_hashed_by_the_values_that_it_stands_for():
    layer, packed = nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False)

    class Packed(torch.Tensor):
        def dequantize(self):
            return layer.weight.detach()

    packed.weight = nn.Parameter(torch.zeros(4, 4).as_subclass(Packed))
    assert (list(weights.signs(packed)), weights.crc(packed)) == (list(weights.signs(layer)), weights.crc(layer))


def test_the_checksum_follows_saved_buffers():
    stock = tiny.model("gemma4_text")
    before = weights.crc(stock)
    stock.model.layers[0].layer_scalar.fill_(0.7)
    assert weights.crc(stock) != before
