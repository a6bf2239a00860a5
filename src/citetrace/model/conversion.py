"""Convert a stock BERT or DeBERTa-v3 into the tensors that `bert.py` runs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear

from citetrace.model.bert import PRODUCTS, BertConfig
from citetrace.model.devices import activations_of
from citetrace.model.kernels import SHAPE_STEP, quantise


def config_of(config: Any, *, classifies: bool, typed: bool) -> BertConfig | None:
    """Describe a model for `Bert`; None if it has another layout."""
    is_bert = config.model_type == "bert" and not config.is_decoder
    is_bert = is_bert and getattr(config, "position_embedding_type", "absolute") == "absolute"
    is_deberta_v3 = bool(
        config.model_type == "deberta-v2"
        and getattr(config, "share_att_key", False)
        and config.relative_attention
        and set(config.pos_att_type or ()) == {"c2p", "p2c"}
        and config.pooler_hidden_act == "gelu"
        and not (config.position_biased_input or config.type_vocab_size or getattr(config, "conv_kernel_size", 0))
        and getattr(config, "embedding_size", config.hidden_size) == config.hidden_size
    )
    if not (is_bert or is_deberta_v3) or config.hidden_act != "gelu":
        return None
    return BertConfig(
        relative=is_deberta_v3,
        classifies=classifies,
        typed=typed,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        norm_epsilon=config.layer_norm_eps,
    )


@torch.no_grad()
def convert(model: Any, config: BertConfig, window: int, precision: str) -> dict[str, Tensor]:
    """Give the tensors by name, for sequences of up to `window` tokens."""
    base, dtype = model.base_model, activations_of(precision)
    embeddings, encoder = base.embeddings, base.encoder
    tensors = {"words": embeddings.word_embeddings.weight, "norm": _affine(embeddings.LayerNorm)}
    positions = None
    if config.relative:
        positions = encoder.rel_embeddings.weight.float()
        if "layer_norm" in encoder.norm_rel_ebd:
            weight, bias = _affine(encoder.LayerNorm)
            positions = layer_norm(positions, positions.shape[1:], weight, bias, config.norm_epsilon)
        distances = encoder.get_rel_pos(positions.new_empty(1, window + SHAPE_STEP + 1, 1))[0]
        # For each distance, query minus key, in rising order.
        distances = torch.cat([distances[0].flip(0), distances[1:, 0]])
        tensors["buckets"] = (distances + len(positions) // 2).clamp(0, len(positions) - 1)
    else:
        tensors["positions"] = embeddings.position_embeddings.weight.float()
        tensors["types"] = embeddings.token_type_embeddings.weight.float()
    if config.classifies:
        pooler = (model if config.relative else base).pooler.dense
        for name, layer in {"pooler": pooler, "classifier": model.classifier}.items():
            tensors |= {name: layer.weight.float(), f"{name}.bias": layer.bias.float()}
    for index, layer in enumerate(encoder.layer):
        own = _layer(layer, precision)
        if positions is not None:
            own["positions"] = _projected(positions, layer.attention.self, config.heads).to(dtype)
        tensors |= {f"{index}.{name}": tensor for name, tensor in own.items()}
    return {name: tensor.detach().contiguous() for name, tensor in tensors.items()}


def _layer(layer: Any, precision: str) -> dict[str, Tensor]:
    qkv = [one for one in layer.attention.self.children() if isinstance(one, nn.Linear)]
    products = (qkv, [layer.attention.output.dense], [layer.intermediate.dense], [layer.output.dense])
    tensors = {
        "attention_norm": _affine(layer.attention.output.LayerNorm),
        "output_norm": _affine(layer.output.LayerNorm),
    }
    for name, joined in zip(PRODUCTS, products, strict=True):
        weight, bias = torch.cat([one.weight for one in joined]), torch.cat([one.bias for one in joined]).float()
        scale = torch.ones_like(bias)
        if precision == "int8":
            weight, scale = quantise(weight)
        elif precision != "float32":  # widening waits until the file is read, to keep it small
            weight = weight.to(activations_of(precision))
        tensors |= {name: weight, f"{name}.affine": torch.stack([scale, bias])}
    return tensors


def _projected(positions: Tensor, attention: Any, heads: int) -> Tensor:
    """Project and scale the relative positions: [as queries or as keys, heads, buckets, head size]."""
    layers = (attention.query_proj, attention.key_proj)
    both = torch.stack([linear(positions, one.weight.float(), one.bias.float()) for one in layers])
    by_head = both.view(2, len(positions), heads, -1).transpose(1, 2)
    return by_head.mul((3 * by_head.shape[-1]) ** -0.5)


def _affine(norm: nn.LayerNorm) -> Tensor:
    return torch.stack([norm.weight, norm.bias]).float()
