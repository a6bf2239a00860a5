"""Test the model layer on one model, against that model's own eager attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from citetrace.model.anatomy import share_weights
from citetrace.model.runs import Patch, Run, Watch
from citetrace.model.transformer import Transformer

_TEXT = "The standard dose for adults is 100 mg daily [Source: 12]. Café 剂量 costs 3.50 €. "
_TOKENS = 96


@dataclass(frozen=True)
class Diagnosis:
    """The outcome of one test."""

    check: str
    status: Literal["ok", "limited", "failed"]
    detail: str


def examine(model: Transformer) -> list[Diagnosis]:
    """Compare citetrace's forward pass with the model's own, and list what cannot be measured on this model."""
    shape = f"{model.layers} blocks, {model.heads} heads, a window of {model.window:,} tokens"
    return [Diagnosis("structure", "ok", shape), *_comparisons(model), _alignment(model), *_limits(model)]


@torch.no_grad()
def _comparisons(model: Transformer) -> Iterator[Diagnosis]:
    tokens = model.tokenizer.begin(_TEXT * 8, templated=False).ids[: min(_TOKENS, model.window)]
    eager = share_weights(model.stock)
    eager.config._attn_implementation = "eager"
    ids = torch.tensor([tokens], device=model.device)
    plain = eager(input_ids=ids, use_cache=False, output_attentions=True, output_hidden_states=True)
    tolerance = 1e-4 if model.precision == "float32" else 5e-2

    def compare(check: str, ours: Tensor, theirs: Tensor) -> Diagnosis:
        error = float((ours.float() - theirs.float()).norm() / theirs.float().norm())
        return Diagnosis(check, "ok" if error <= tolerance else "failed", f"relative error {error:.0e}")

    every, last, half = range(len(tokens)), len(tokens) - 1, len(tokens) // 2
    (whole,) = model.run([Run(tokens, remember=True, states_at=every, watches=[Watch(every)])])
    yield compare("attention equals eager", whole.watched[0], torch.cat(plain.attentions))
    yield compare("logits equal eager", model.logits(whole.final), plain.logits[0])
    yield compare("block inputs equal eager", whole.states.before, torch.cat(plain.hidden_states[:-1]))
    _, cached, packed = model.run([Run(tokens[::-1]), Run(tokens[half:], whole.past, half), Run(tokens)])
    yield compare("cached equals uncached", cached.final, whole.final[half:])
    yield compare("batched equals alone", packed.final, whole.final)

    # A state patched in at another position must give the same output there, or it is not the whole residual stream.
    top, states = model.layers - 1, whole.states
    patches = {"patches reach the logits": Patch(top, last, states.after[top, half])}
    if model.separates_updates:
        update = states.middle[top, half] - states.before[top, last]
        patches["attention and FFN updates separate"] = Patch(top, last, update, "attention")
    for check, patch in patches.items():
        (patched,) = model.run([Run(tokens[last:], whole.past, last, patches=[patch])])
        yield compare(check, patched.final[0], whole.final[half])


def _alignment(model: Transformer) -> Diagnosis:
    tokens, start = model.tokenizer.encode(_TEXT), _TEXT.index("12")
    found = model.tokenizer.decode([tokens.ids[index] for index in tokens.covering(start, start + 2)])
    aligned = "12" in found and len(found) < len("[Source: 12]")
    return Diagnosis("ids align with tokens", "ok" if aligned else "failed", f"the id 12 is read as {found!r}")


def _limits(model: Transformer) -> Iterator[Diagnosis]:
    if not model.separates_updates:
        yield Diagnosis("updates", "limited", "attention and FFN run side by side, so there is no PFS or PAS")
    if model.tokenizer.frame is None:
        yield Diagnosis("chat template", "limited", "there is none, so prompts are read as plain text")
    window = getattr(model.stock.config.get_text_config(), "sliding_window", None)
    if window and window < model.window:
        yield Diagnosis("sliding window", "limited", f"sliding layers see {window:,} tokens; past that their BAS is 0")
    if model.window_is_capped:
        yield Diagnosis("window", "limited", f"with LongRoPE only the first {model.window:,} positions can be read")
    if model.precision != "float32":
        yield Diagnosis("precision", "limited", f"in {model.precision}, scores agree to about two digits")
