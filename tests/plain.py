"""The slow, obvious computation that the fast one must equal: eager attention and each family's own modules."""

from dataclasses import dataclass

import torch
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy


@dataclass
class Pass:
    attention: torch.Tensor  # [layers, heads, tokens, tokens]
    inputs: torch.Tensor  # [layers, tokens, hidden], as are the next three
    attention_updates: torch.Tensor
    ffn_updates: torch.Tensor
    outputs: torch.Tensor
    final: torch.Tensor
    logits: torch.Tensor
    log_probabilities: torch.Tensor


def blocks(model):
    if model.config.model_type == "opt":
        return model.model.decoder.layers
    return model.transformer.h if model.config.model_type == "gpt2" else model.model.layers


def branches(model, block):
    """The modules whose outputs are added to the stream."""
    if model.config.model_type == "gpt2":
        return block.attn, block.mlp
    if model.config.model_type == "opt":
        return block.self_attn, block.fc2
    if model.config.model_type in ("gemma2", "gemma4_text", "olmo2"):
        return block.post_attention_layernorm, block.post_feedforward_layernorm
    return block.self_attn, block.mlp


@torch.no_grad()
def forward(model, ids):
    seen = {"attention": [], "ffn": [], "block": []}
    handles = []
    for block in blocks(model):
        for name, module in zip(seen, (*branches(model, block), block), strict=True):

            def keep(_module, _args, output, name=name):
                seen[name].append((output[0] if isinstance(output, tuple) else output).flatten(0, -2))

            handles.append(module.register_forward_hook(keep))
    result = model(torch.tensor([ids]), output_attentions=True, output_hidden_states=True, use_cache=False)
    for handle in handles:
        handle.remove()
    scale = getattr(model.config, "residual_multiplier", 1)
    return Pass(
        attention=torch.cat(result.attentions),
        inputs=torch.cat(result.hidden_states[:-1]),
        attention_updates=torch.stack(seen["attention"]) * scale,
        ffn_updates=torch.stack(seen["ffn"]) * scale,
        outputs=torch.stack(seen["block"]),
        final=result.hidden_states[-1][0],
        logits=result.logits[0],
        log_probabilities=result.logits[0].log_softmax(-1),
    )


def knocked_out(model, ids, *, hidden, start, layers=None):
    """A pass in which the tokens from `start` on, but for the hidden ones, cannot attend to those."""
    extra = torch.zeros(len(ids), len(ids))
    for row in set(range(start, len(ids))) - set(hidden):
        extra[row, list(hidden)] = -torch.inf

    def add_mask(_module, args, kwargs):
        return args, kwargs | {"attention_mask": kwargs["attention_mask"] + extra}

    handles = [
        (block.attn if hasattr(block, "attn") else block.self_attn).register_forward_pre_hook(
            add_mask, with_kwargs=True
        )
        for layer, block in enumerate(blocks(model))
        if layers is None or layer in layers
    ]
    result = forward(model, ids)
    for handle in handles:
        handle.remove()
    return result


def cosine(a, b):
    a, b = a.double(), b.double()
    return float(a @ b / (a.norm() * b.norm())) if a.any() else 0.0


def signals(run, ids, *, id_token, context, source, claim):
    """Equations 3, 4, 6 and 7 and the source-aware signals, one head at a time."""
    layers, heads = run.attention.shape[:2]

    def per_head(score):
        return [[float(score(run.attention[layer, head])) for head in range(heads)] for layer in range(layers)]

    return {
        "cas": per_head(lambda a: cosine(sum(a[id_token, j] * run.final[j] for j in context), run.final[id_token])),
        "bas": per_head(lambda a: a[id_token, 0]),
        "pfs": [float(run.ffn_updates[layer, id_token].square().sum().sqrt()) for layer in range(layers)],
        "pas": [cosine(run.attention_updates[i, id_token], run.ffn_updates[i, id_token]) for i in range(layers)],
        "source_attention": per_head(lambda a: sum(a[i, source].sum() for i in claim) / len(claim)),
        "source_focus": per_head(lambda a: sum(a[i, source].max() for i in claim) / len(claim)),
        "end_attention": per_head(lambda a: a[claim[-1] + 1, source].sum()),
        "id_attention": per_head(lambda a: a[id_token, source].sum()),
        "with_source": scores(run, ids, claim),
    }


@torch.no_grad()
def lens(model, state):
    norm = model.transformer.ln_f if model.config.model_type == "gpt2" else model.model.norm
    logits = model.lm_head(norm(state)) / getattr(model.config, "logits_scaling", 1)
    if cap := getattr(model.config, "final_logit_softcapping", None):
        logits = torch.tanh(logits / cap) * cap
    return logits.double().softmax(-1)


def baselines(model, run, ids, *, id_tokens, prompt_length):
    at = id_tokens[-1]

    def ecs(row):
        attended = sorted(range(prompt_length), key=lambda j: -row[j])[: prompt_length // 10]
        return cosine(sum(run.final[j] * bool(row[j] > 0) for j in attended), run.final[at])

    predicting = run.logits[[position - 1 for position in id_tokens]].double()
    middles = run.inputs[:, at] + run.attention_updates[:, at]
    return {
        "ecs": [[ecs(head[at]) for head in layer] for layer in run.attention],
        "pks": jensenshannon(lens(model, middles), lens(model, run.outputs[:, at]), axis=1) ** 2,
        "perplexity": float(torch.tensor(scores(run, ids, id_tokens)).mean().neg().exp()),
        "ln_entropy": entropy(predicting.softmax(-1), axis=1).mean(),
        "energy": float(-predicting.exp().sum(-1).log().mean()),
    }


def scores(run, ids, positions):
    return [float(run.log_probabilities[position - 1, ids[position]]) for position in positions]
