"""The records that `compare` and `explain --method` write. docs/formats.md describes their JSON form."""

from collections.abc import Sequence
from typing import Literal

from citetrace.io.records import Frozen
from citetrace.text.words import stem, words
from citetrace.trace.fields import Channels, FailureClass, Repair

Verdict = Literal["right", "wrong", "unverified"]
Section = Literal["dss", "layers", "classes", "pathways", "repair", "prediction", "stability", "validation"]


class Explanation(Frozen):
    """The words that a method says cause the model's answer, strongest first."""

    method: str
    words: list[str]
    layer: int | None = None
    scores: dict[str, float]  # of every word that it weighed, in the method's own units; more favours the answer
    unexplained_variance: float | None = None  # by the autoencoder, of this prompt's states
    chosen: str | None = None  # the method that best-of-n took
    seconds: float = 0


class Faithfulness(Frozen):
    """Evidence alignment E, from 0 to 1, and causal agreement A."""

    evidence: float
    agreement: bool

    @property
    def faithfulness(self) -> float:
        """F = 0.5 E + 0.5 A."""
        return (self.evidence + self.agreement) / 2


class ScoredExplanation(Explanation, Faithfulness):
    """An explanation with its score."""


class Answered(Frozen):
    """A prompt, the model's answer and its rival."""

    prompt: str
    forced: str
    answer: str
    rival: str


class Explained(Answered):
    """The result of `explain --method`."""

    format_version: Literal[1] = 1
    model: str
    revision: str | None
    seed: int
    explanation: ScoredExplanation


class Behaviour(Answered):
    """What the model does on an item."""

    verdict: Verdict
    own_words: bool  # whether it would have written that answer unasked; false if it only prefers it to the foil
    lead: float  # of the answer over its rival
    prior_lead: float  # the same, with trigger and context resampled
    dss: float | None
    sense_dss: float | None

    @property
    def is_wrong(self) -> bool | None:
        """None if the answer is unverified."""
        return {"wrong": True, "right": False}.get(self.verdict)


class Course(Frozen):
    """The parts of an item's trace that the findings count."""

    layers: int
    trigger: list[str]
    failure_class: FailureClass | None
    onset: int | None
    inversion: int | None
    commitment: int | None
    plateau: int | None
    contextual_through: Channels | None
    associative_through: Channels | None
    repairs: list[Repair]

    def depth(self, landmark: str) -> float | None:
        """Scale a landmark's layer from 0, the first layer, to 1, the last."""
        layer: int | None = getattr(self, landmark)
        return None if layer is None else layer / max(1, self.layers - 1)


class Validation(Frozen):
    """Checks of F itself: DST's explanation is spoiled, and set against the model's stated reasoning."""

    reasoning: str  # the model's reply when asked why it gave its answer
    spoiled: dict[str, Faithfulness]  # DST's explanation, by what was spoiled
    pass_seconds: float  # of one plain forward pass


class Stability(Frozen):
    """How a trace with no hints changes with another seed, and with shuffled weights."""

    same_trigger: bool | None  # with another seed; null if neither finds one
    same_strongest_word: bool | None
    layers_within_two: dict[str, bool]  # those that either seed found
    edges_resampled: float | None  # rank correlation of the networks' edges
    edges_randomised: float | None


class Fault(Frozen):
    """Where a fault was planted."""

    word: str
    layer: int
    cited_without_it: bool  # DST puts the word first even with the edit off


class Measured(Frozen):
    """Everything that was measured on one item with one model."""

    id: str
    model: str
    task: str
    group: str
    pair: str | None
    behaviour: Behaviour
    explanations: list[ScoredExplanation]
    course: Course | None
    validation: Validation | None
    stability: Stability | None
    fault: Fault | None

    def by(self, method: str) -> ScoredExplanation:
        """Find this method's explanation."""
        return next(one for one in self.explanations if one.method == method)


class Skipped(Frozen):
    """An item that could not be measured."""

    id: str
    model: str
    error: str


class Statistic(Frozen):
    """A value with its 95% interval, where there are enough groups for one."""

    value: float
    low: float | None
    high: float | None
    n: int


class MethodRow(Frozen):
    """One method's results on one model. Each `behind` is DST's value minus this method's, on the same items."""

    model: str
    method: str
    faithfulness: Statistic
    evidence: Statistic
    agreement: Statistic
    behind: Statistic | None
    tukey_p: float | None  # against DST
    by_task: dict[str, Statistic]
    relevance: Statistic | None
    word_found: Statistic | None
    word_behind: Statistic | None
    word_and_layer_found: Statistic | None
    word_and_layer_behind: Statistic | None
    seconds: float  # the median for an item
    passes: float | None


class Anova(Frozen):
    """The tests of whether the methods' F differ."""

    model: str
    f: float
    p: float
    tukey: dict[str, dict[str, float]]  # p for each two methods


class TaskRow(Frozen):
    """One model's error rate and mean DSS on one task."""

    model: str
    task: str
    items: int
    wrong: Statistic | None
    pairs_right: Statistic | None
    dss: Statistic | None
    sense_dss: Statistic | None


class Finding(Frozen):
    """A named statistic in a section of the report."""

    section: Section
    model: str | None  # null for all of them together
    name: str
    figure: Statistic


class Rating(Frozen):
    """A score from 0 to 10 for one explanation."""

    id: str
    model: str
    method: str
    judge: str
    score: float


class ComparisonFields(Frozen):
    """The stored fields of a `Comparison`."""

    format_version: Literal[1] = 1
    suite: str
    models: dict[str, str | None]  # with their revisions
    precision: str
    seed: int
    resamples: int
    methods: list[MethodRow]
    anova: list[Anova]
    tasks: list[TaskRow]
    findings: list[Finding]
    notes: list[str]
    skipped: list[Skipped]
    items: list[Measured]
    ratings: list[Rating]


def in_words(answered: Answered, explanation: Explanation) -> str:
    """Word an explanation in the same sentence for every method, so that a judge cannot tell them apart by style."""
    cited = ", ".join(f'"{word}"' for word in explanation.words)
    return (
        f'The model says "{answered.answer.strip()}" and not "{answered.rival.strip()}" because of the words {cited}.'
    )


def relevance(cited: Sequence[str], reasoning: str) -> float:
    """Compute the share of the cited words that the model's stated reasoning mentions."""
    mentioned = set(map(stem, words(reasoning)))
    return sum(stem(word.casefold()) in mentioned for word in cited) / len(cited)
