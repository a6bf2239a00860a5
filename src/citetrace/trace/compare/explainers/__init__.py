"""The table of explainers: methods that rank a prompt's words by how much they cause the model's answer.

To add one, write a function from `Interventions` to a `Ranking`, and list it here. Functions are listed by name, so
that reading the table imports no torch. An explainer always sees the model's own answer as `wrong`, so a word that
causes the answer lowers the margin.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from citetrace.errors import CitetraceError

if TYPE_CHECKING:
    from citetrace.trace.concepts import Concept


@dataclass(frozen=True)
class Ranking:
    """What an explainer returns."""

    scores: "Mapping[Concept, float]"  # higher favours the model's answer
    first: "Sequence[Concept]" = ()  # cited before the others, whatever their scores
    layer: int | None = None
    unexplained_variance: float | None = None


@dataclass(frozen=True)
class _Explainer:
    title: str
    function: str  # "module:function" in this package
    # The paper's two groups, of which best-of-n chooses among the advanced; a reference is a baseline of ours.
    kind: Literal["basic", "advanced", "reference"] = "basic"
    needs_captum: bool = False


EXPLAINERS = {
    "dst": _Explainer("DST", "stages:dst"),
    "attention": _Explainer("Attention", "readouts:attention"),
    "lime": _Explainer("LIME", "perturbations:lime", needs_captum=True),
    "gradient-shap": _Explainer("GradientSHAP", "gradients:gradient_shap", needs_captum=True),
    "reagent": _Explainer("ReAGent", "perturbations:reagent"),
    "logit-lens": _Explainer("Token evolution", "readouts:token_evolution", "advanced"),
    "patchscopes": _Explainer("Patchscopes", "readouts:patchscopes", "advanced"),
    "autoencoder": _Explainer("Sparse autoencoder", "readouts:autoencoder_features", "advanced"),
    "subsequence": _Explainer("Subsequence analysis", "stages:subsequence_analysis", "advanced"),
    "causal-path": _Explainer("Causal path tracing", "stages:causal_path", "advanced"),
    "best-of-n": _Explainer("Best-of-n", ""),  # `Bench` runs this one itself
    "random": _Explainer("Random words", "perturbations:random_words", "reference"),
    "gradient-x-input": _Explainer("Gradient × input", "gradients:gradient_times_input", "reference"),
    "leave-one-out": _Explainer("Leave-one-out", "perturbations:leave_one_out", "reference"),
}
ADVANCED = [name for name, explainer in EXPLAINERS.items() if explainer.kind == "advanced"]
REFERENCE = [name for name, explainer in EXPLAINERS.items() if explainer.kind == "reference"]
SETS = {"all": list(EXPLAINERS), "reference": REFERENCE, "none": []}


def choose_methods(given: str | Sequence[str]) -> list[str]:
    """Read the names of methods and of sets, as a list or with commas between. Gives them in the table's order."""
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else str(given).split(",")
    named = [str(name).strip() for name in listed]
    if unknown := [name for name in named if name not in SETS and name not in EXPLAINERS]:
        raise CitetraceError(f"unknown method '{unknown[0]}'; use {', '.join([*SETS, *EXPLAINERS])}")
    wanted = {method for name in named for method in SETS.get(name, [name])}
    return [method for method in EXPLAINERS if method in wanted]
