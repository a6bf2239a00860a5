"""Compare what citetrace reads from a model with the model's own computation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from citetrace.errors import CitetraceError
from citetrace.model.blocks import Steps, watching
from citetrace.model.reference import feeding, run_reference
from citetrace.model.runs import Output, Patch, Run, States, Watch
from citetrace.model.transformer import Transformer
from citetrace.model.weights import is_quantised

# For a relative error within one block.
_FLOAT32_TOLERANCE = 1e-3
_ROUNDED_TOLERANCE = 5e-2  # in half precision, or with quantised weights


@dataclass(frozen=True)
class Comparison:
    """The relative error that one test found, and what it means if that is too large."""

    check: str
    error: float
    tolerance: float
    cause: str

    @property
    def passed(self) -> bool:
        """Whether the error is within the tolerance. NaN is not."""
        return self.error <= self.tolerance


@torch.no_grad()
def compare(model: Transformer, tokens: list[int]) -> list[Comparison]:
    """Read the tokens in each way that citetrace reads, and compare the results with the model's own."""
    rows: list[Tensor] = []

    def keep(some: Tensor, _: Tensor) -> Tensor:
        rows.append(some.transpose(0, 1).flatten())  # apart, since a layer may have its own number of heads
        return some[:1, :, :1]

    every = range(len(tokens))
    with watching([block.module for block in model.blocks]) as steps:
        (whole,) = model.run([Run(tokens, remember=True, states_at=every, watches=[Watch(every, keep)])])
    if not whole.final.isfinite().all():
        raise CitetraceError(f"its states are not finite in {model.precision}; try float32 or bfloat16")
    return [
        *_with_eager(model, tokens, whole, torch.cat(rows)),
        *_with_branches(model, whole.states, steps),
        *_with_other_runs(model, tokens, whole),
        _patch_reaches_logits(model, tokens, whole),
    ]


def _with_eager(model: Transformer, tokens: list[int], whole: Output, rows: Tensor) -> Iterator[Comparison]:
    eager = run_reference(model.stock, tokens, whole.states.before)
    # Both sides are in float32 and have the same inputs, so the model's precision does not matter.
    errors = [float(_relative(layer.plain_output.flatten(), layer.output.flatten())) for layer in eager.layers]
    cause = "its attention has features that citetrace does not reproduce, such as learned sinks or a position bias"
    yield Comparison("attention is a plain softmax", sum(errors) / len(errors), _FLOAT32_TOLERANCE, cause)
    eager_rows = torch.cat([layer.rows.transpose(0, 1).flatten() for layer in eager.layers])
    cause = "its attention weights are not those that citetrace computes"
    yield _agreement(model, "attention equals eager", _relative(rows, eager_rows)[None], cause)
    cause = "its forward pass has features that citetrace does not reproduce"
    yield _agreement(model, "logits equal eager", _relative(model.logits(whole.final), eager.logits), cause)
    yield _agreement(model, "block inputs equal eager", _relative(whole.states.before, eager.inputs), cause)


def _with_branches(model: Transformer, states: States, steps: Sequence[Steps]) -> Iterator[Comparison]:
    """Each update must be a branch's own output: a tensor that the block added, on its side of the FFN's entry."""
    if not model.separates_updates:
        return
    # A difference of two states holds their rounding errors, which may be large beside a small update.
    points = torch.stack([states.before, states.middle, states.after])
    rounding = torch.finfo(model.stock.dtype).eps * points.norm(dim=-1).amax(dim=0)
    errors = []
    both = zip(states.attention_update, states.ffn_update, strict=True)
    for block, seen, updates, slack in zip(model.blocks, steps, both, rounding, strict=True):
        assert block.ffn_entry is not None
        for update, terms in zip(updates, seen.terms_around(block.ffn_entry), strict=True):
            errors.append(torch.stack([_relative(update, term, slack) for term in terms]).amin(dim=0))
    cause = "its blocks' updates are not the outputs of their attention and FFN"
    yield _agreement(model, "updates equal the branches' outputs", torch.stack(errors), cause)


def _with_other_runs(model: Transformer, tokens: list[int], whole: Output) -> Iterator[Comparison]:
    """Read the tokens again in one pass, as several runs, each block from its inputs in the first pass."""
    half, top, states = len(tokens) // 2, model.layers - 1, whole.states
    # Given the state after attention of the token before it, a token must get that token's output.
    moved = states.middle[top].roll(1, dims=0) - states.before[top]
    patches = [Patch(top, at, moved[at], "attention") for at in range(half, len(tokens)) if model.adds_updates]
    runs = [
        Run(tokens[:1]),
        Run(tokens[half:], whole.past, half),
        Run(tokens[half:], whole.past, half, patches=patches),
        Run(tokens[:2]),
        Run(tokens),
    ]
    inputs = torch.cat([states.before[:, run.start : run.end] for run in runs], dim=1)
    # NaN marks whatever the first run reaches, however weakly. Attention does not carry it to a run with another past.
    inputs[:, 0] = torch.nan
    with feeding([block.module for block in model.blocks], inputs) as passed:
        outputs = model.run(runs, pass_tokens=inputs.shape[1])
    places = [slice(*ends) for ends in pairwise([0, *accumulate(len(run.tokens) for run in runs)])]
    reached = torch.cat([output.final for output in outputs[1:]]).isnan().any(-1) | passed[:, 1:].isnan().any((0, 2))
    cause = "its tokens also mix outside attention, as in a state-space or convolution layer"
    yield Comparison("tokens mix only in attention", float(reached.float().mean()), 0, cause)
    if reached.any():
        return

    def errors(index: int) -> Tensor:
        own = slice(runs[index].start, None)
        of_blocks = _relative(passed[:, places[index]], states.before[:, own])
        return torch.cat([of_blocks, _relative(outputs[index].final, whole.final[own])[None]])

    cause = "it gives other results when it continues from a cache or reads several texts in one pass"
    yield _agreement(model, "cached equals uncached", errors(1), cause)
    yield _agreement(model, "batched equals alone", errors(4), cause)
    if patches:
        error = _relative(outputs[2].final, whole.final[half - 1 : -1])
        yield _agreement(model, "attention and FFN updates separate", error, "its FFN reads more than one state")


def _patch_reaches_logits(model: Transformer, tokens: list[int], whole: Output) -> Comparison:
    """A state patched in at another position must give the same output there, or it is not the whole stream."""
    top, last, half = model.layers - 1, len(tokens) - 1, len(tokens) // 2
    patch = Patch(top, last, whole.states.after[top, half])
    (patched,) = model.run([Run(tokens[last:], whole.past, last, patches=[patch])])
    cause = "its output depends on more than its last block's state"
    return _agreement(model, "patches reach the logits", _relative(patched.final, whole.final[half][None]), cause)


def _relative(ours: Tensor, theirs: Tensor, slack: Tensor | float = 0.0) -> Tensor:
    """Compute the error along the last axis, beyond `slack`, as a share of their norm."""
    error = ((ours.float() - theirs.float()).norm(dim=-1) - slack).clamp_min(0)
    relative: Tensor = error / theirs.float().norm(dim=-1).clamp_min(1e-30)
    return relative


def _agreement(model: Transformer, check: str, errors: Tensor, cause: str) -> Comparison:
    """Judge errors, [..., tokens], by the worst layer."""
    if model.precision == "float32" and not is_quantised(model.stock):
        return Comparison(check, float(errors.mean(dim=-1).max()), _FLOAT32_TOLERANCE, cause)
    # Rounding can send a token to another expert, so a few tokens may be far off.
    return Comparison(check, float(errors.median(dim=-1).values.max()), _ROUNDED_TOLERANCE, cause)
