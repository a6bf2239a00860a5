"""What `evaluate` and `label` report. The JSON forms are described in docs/formats.md."""

from typing import Literal

from citetrace.io.charts import Points
from citetrace.io.records import Frozen
from citetrace.stats import Estimate

METRICS = ("auc", "pcc", "precision", "recall", "f1")
METHOD_NAMES = {
    "perplexity": "Perplexity",
    "ln_entropy": "LN-entropy",
    "energy": "Energy",
    "p_true": "P(True)",
    "p_true_source": "P(True) with source",
    "word_overlap": "Word overlap",
    "nli": "NLI",
    "ecs_pks": "ECS+PKS",
    "cas_pfs": "CAS+PFS",
    "factum": "FACTUM",
    "source_aware": "Source-aware",
    "citetrace": "citetrace",
}
CLASSIFIER_NAMES = {
    "logistic": "Logistic regression",
    "lightgbm": "LightGBM",
    "ebm": "EBM",
    "ridge": "Ridge",
    "saved": "Saved detectors",
}


class MethodResult(Frozen):
    """One line of FACTUM's Table 2. A figure that is undefined is null."""

    method: str
    classifier: str | None
    auc: float | None
    pcc: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc_within_generators: float | None = None
    intervals: dict[str, tuple[float, float]]
    kept_percent: int | None = None  # the k that most folds chose
    roc: Points
    precision_recall: Points
    calibration: Points | None  # mean risk and observed rate, in bins of equal size


class PairedTest(Frozen):
    """A paired bootstrap test of `method` minus `against`."""

    method: str
    classifier: str | None
    against: str
    against_classifier: str | None
    metric: str
    difference: Estimate
    p: float
    q: float  # after Benjamini-Hochberg correction over all the comparisons


class Signature(Frozen):
    """One cell of FACTUM's Table 3. Without a classifier, the feature is the score's plain mean."""

    score: str
    classifier: str | None
    feature: str  # the one that most folds selected
    folds: int | None  # that selected it
    direction: Literal["higher", "lower"]  # for correct citations
    auc: float  # the share of pairs in which the correct citation is the higher
    p: float


class Position(Frozen):
    """The citations of the sentences from `first` to `last`, counting from 1."""

    first: int
    last: int
    citations: int
    unsupported: Estimate


class CaseStudy(Frozen):
    """One citation, with its scores set against all the others."""

    record: str | None
    supported: bool
    claim: str
    source: str
    evidence: str
    risk: float
    # By score: its mean over heads in each layer, in standard deviations from the mean of all citations.
    layers: dict[str, list[float]]
    means: dict[str, float]
    percentiles: dict[str, float]


class EvaluationFields(Frozen):
    """The stored fields of an `Evaluation`."""

    format_version: Literal[1] = 1
    files: list[str]
    model: str
    revision: str | None
    reading: str
    judges: list[str]
    citations: int
    unsupported: int
    groups: int
    folds: int
    rows: list[MethodResult]
    comparisons: list[PairedTest]
    signatures: list[Signature] | None = None
    # By score, [layers][heads]: each component's correlation with a citation's being correct.
    maps: dict[str, list[list[float]]] | None = None
    drift: list[Position]
    cases: list[CaseStudy] | None = None
    notes: list[str]


class Agreement(Frozen):
    """Cohen's kappa between two sets of labels, and the share that are the same."""

    first: str
    second: str
    generator: str | None  # null for all of them together
    citations: int
    kappa: Estimate | None
    same: Estimate | None


class JudgeStability(Frozen):
    """The share of a judge's labels that change between trials."""

    trials: int
    changed: Estimate | None


class LabelReport(Frozen):
    """The report of `label`."""

    format_version: Literal[1] = 1
    judge: str | None = None
    labelled: int | None = None
    unsupported: int | None = None
    unreadable: int | None = None
    stability: JudgeStability | None = None
    agreements: list[Agreement]
