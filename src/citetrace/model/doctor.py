"""Test the model layer on one model: at length for `doctor`, and in brief whenever a model is loaded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from citetrace.errors import CitetraceError
from citetrace.model.comparisons import compare
from citetrace.model.transformer import Transformer, looking_inside
from citetrace.model.weights import is_quantised

_TEXT = "The standard dose for adults is 100 mg daily [Source: 12]. Café 剂量 costs 3.50 €. "
_TOKENS = 96
_SHORT_TEXT = "One two three, four five six. "
_FEW_TOKENS = 8


@dataclass(frozen=True)
class Diagnosis:
    """The outcome of one test."""

    check: str
    status: Literal["ok", "limited", "failed"]
    detail: str


def examine(model: Transformer) -> list[Diagnosis]:
    """Compare citetrace's forward pass with the model's own, and list what cannot be measured on this model."""
    shape = f"{model.layers} blocks, {model.heads} heads, a window of {model.window:,} tokens"
    return [Diagnosis("structure", "ok", shape), *_tests(model, _TEXT, _TOKENS), *_limits(model)]


def require_sound(model: Transformer) -> None:
    """Refuse a model that fails one of `examine`'s tests on a few tokens."""
    for finding in _tests(model, _SHORT_TEXT, _FEW_TOKENS):
        if finding.status == "failed":
            raise CitetraceError(f"cannot look inside {model.name}: {finding.detail}")


def _tests(model: Transformer, text: str, length: int) -> Iterator[Diagnosis]:
    tokens = model.tokenizer.begin(text * 8, templated=False).ids[: min(length, model.window)]
    with looking_inside(model.name):
        comparisons = compare(model, tokens)
    for one in comparisons:
        error = f"relative error {one.error:.0e}"
        yield (
            Diagnosis(one.check, "ok", error)
            if one.passed
            else Diagnosis(one.check, "failed", f"{one.cause} ({error})")
        )
    yield _alignment(model)


def _alignment(model: Transformer) -> Diagnosis:
    check, tokens, start = "ids align with tokens", model.tokenizer.encode(_TEXT), _TEXT.index("12")
    if "12" not in "".join(model.tokenizer.decode(tokens.ids).split()):
        return Diagnosis(check, "limited", "the tokenizer cannot spell the id 12")
    found = model.tokenizer.decode([tokens.ids[index] for index in tokens.covering(start, start + 2)])
    aligned = "12" in "".join(found.split()) and len(found) < len("[Source: 12]")
    return Diagnosis(check, "ok" if aligned else "failed", f"the id 12 is read as {found!r}")


def _limits(model: Transformer) -> Iterator[Diagnosis]:
    if not model.separates_updates:
        yield Diagnosis("updates", "limited", "attention and FFN do not add to the stream in turn, so no PFS or PAS")
    elif not model.adds_updates:
        detail = "blocks do more than add them, so a trace does not split its pathways into attention and FFN"
        yield Diagnosis("updates", "limited", detail)
    if model.tokenizer.frame is None:
        yield Diagnosis("chat template", "limited", "there is none, so prompts are read as plain text")
    window = getattr(model.stock.config.get_text_config(), "sliding_window", None)
    if window and window < model.window:
        yield Diagnosis("sliding window", "limited", f"sliding layers see {window:,} tokens; past that their BAS is 0")
    if model.window_is_capped:
        yield Diagnosis("window", "limited", f"with LongRoPE only the first {model.window:,} positions can be read")
    if is_quantised(model.stock):
        yield Diagnosis(
            "quantisation", "limited", "signals are those of the quantised weights, so fit a detector to these"
        )
    if model.precision != "float32":
        yield Diagnosis("precision", "limited", f"in {model.precision}, scores agree to about two digits")
