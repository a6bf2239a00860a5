"""The records that make up a trace. docs/formats.md describes their JSON form.

All effects are in nats. The margin is log P(right) - log P(wrong), so a negative effect favours the wrong answer.
Each `tau` is the size under which its value cannot be told from resampling noise.
"""

from typing import Literal

from pydantic import ConfigDict, Field

from citetrace.io.records import Frozen, Span

Outcome = Literal["wrong", "right", "contest"]
FailureClass = Literal[
    "answer_bias",
    "missing_knowledge",
    "analogical_collapse",
    "shortcut_hijack",
    "context_ignored",
    "misleading_context",
    "unclassified",
    "not_reproduced",
]
HELD_OUT_GROUP = "held-out"  # if some traces or lines are in this group, just those are held out
LANDMARKS = ("onset", "inversion", "commitment", "plateau")


class Part(Frozen):
    """An immutable part of a trace, whose numbers are all finite."""

    model_config = ConfigDict(allow_inf_nan=False)

    def to_json(self) -> str:
        """Serialise to JSON."""
        return self.model_dump_json()


class Word(Part):
    """A word of the prompt and its effect on the margin m."""

    text: str
    spans: list[Span]  # in the prompt followed by the forced part of the answer
    effect: float | None  # m(x) - m(x without it); null if it was skipped in a long prompt
    tau: float | None


class Component(Part):
    """What restoring one clean update in the corrupted run does to the margin, by an exact patch."""

    site: Literal["attention", "ffn", "residual"]
    layer: int
    position: int
    token: str
    effect: float


class Importance(Part):
    """Stage 1: each word's effect, and the components that carry the strongest."""

    words: list[Word]
    corrupted: list[str]
    critical: list[Component]
    positions: list[int]
    tokens: list[str]
    estimated: dict[str, list[list[float]]]  # by site, [layers][positions]: every such patch, to first order


class Link(Part):
    """`weight` = `associative`, what a word does alone, + `contextual`, what it does only in its context."""

    weight: float
    associative: float
    contextual: float


class DriftLayer(Part):
    """What a word's state decodes to after one layer."""

    layer: int
    decodes_to: list[str]
    lean: float | None  # log P(first sense) - log P(second sense)
    links: list[Link] | None  # from the word to each sense


class Drift(Part):
    """Stage 2: what one word means to the model at each layer."""

    word: str
    senses: list[str]
    named: bool  # by the user, right sense first; otherwise found: the sense in context, then the word's own
    gate: float | None  # how far the read-out tells unambiguous phrases apart
    readable: bool
    sense_dss: float | None
    layers: list[DriftLayer]


class Subsequence(Part):
    """Stage 3: the trigger, the context, and a test of the trigger on fresh resamples."""

    trigger: list[str]
    context: list[str]
    named: bool
    reproduced: int  # fresh contexts in which the trigger alone makes the model give the wrong answer
    trials: int
    confirmed: bool


class Node(Part):
    """A word, a sense or an answer in the semantic network."""

    id: str
    label: str
    role: Literal["trigger", "context", "sense", "right", "wrong"]
    # For an answer or a sense, the sum of its edges; for a word, its edge to right less its edge to wrong.
    strength: float


class Edge(Link):
    """The effect of one node on another."""

    source: str
    target: str


class Channels(Part):
    """A pathway's strength, split by what wrote it into the last position. The three add up to it."""

    attention: float
    ffn: float
    embedding: float


class Layer(Part):
    """The two pathways, DSS and the semantic network after one layer."""

    layer: int
    contextual: float
    associative: float
    dss: float | None
    harm: float  # H, the two pathways' pull toward the wrong answer
    contextual_tau: float
    associative_tau: float
    harm_tau: float
    contextual_through: Channels | None
    associative_through: Channels | None
    nodes: list[Node]
    edges: list[Edge]


class Network(Part):
    """Stage 4: the pathways and the semantic network of every layer."""

    trigger: list[str]
    context: list[str]
    margin: float
    prior: float
    layers: list[Layer]


class Donor(Part):
    """A prompt that the model gets right, and its margin with the failing run's state put in at each layer."""

    kind: Literal["given", "cue_restated", "trigger_resampled"]
    prompt: str
    margin: float
    patched: list[float]


class Repair(Part):
    """The result of removing some words' influence in a range of layers."""

    method: Literal["block", "steer"]
    target: Literal["trigger", "runner_up", "random"]
    words: list[str]
    window: Literal["before", "just_before", "after"]
    first_layer: int
    last_layer: int
    gain: float
    token: str  # the next that the model then writes
    changed: bool
    repaired: bool  # it writes the whole right answer; in a trace with no `answer` here, only its first token
    answer: str | None = None  # what it writes, generated with the repair in force; null if `token` is unchanged


class TracedCitation(Part):
    """The citation that a trace explains."""

    record: str | None
    number: int
    source: str
    exists: bool | None = None  # whether the record has a source with that id
    verdict: str | None = None  # these two are from the check's result, if one was given
    better_source: str | None = None
    writer: str | None = None  # the record's `generator`
    fix: str | None = None  # the record's: the hash of the fix that its writer had in force
    rechosen_from: str | None = None  # the id that its writer wrote, if `answer --rechoose` put this one in its place
    own_answer: bool | None = None  # whether the traced model wrote the answer; null if nothing shows it
    own_tokens: float | None = None  # the share of the answer's tokens that are the traced model's first choice
    own_choice: str | None = None  # its likeliest token where the two ids part


class TracedTokens(Part):
    """The token ids that were run, so that an error can be run again exactly."""

    weights: str  # a hash of the model that they belong to
    ids: list[int] = Field(min_length=1)  # the prompt, then the forced start of the reply
    right: list[int] = Field(min_length=1)  # the next token of each answer, in each spelling
    wrong: list[int] = Field(min_length=1)
    right_text: str  # of that token
    wrong_text: str
    trigger: list[int]  # its positions in `ids`
    fillers: list[list[int]]  # for each draw, the tokens that replace the trigger's


class Carriers(Part):
    """What the margin gains when one head or FFN at the last token acts as it does with the trigger resampled.

    Where there is no trigger, the head or FFN is silenced instead.
    """

    heads: list[list[float]]  # [layers][heads]
    ffns: list[float] | None  # [layers]; null if the model's FFNs cannot be told from its attention


class TracedFix(Part):
    """The fix that was in force."""

    sha256: str | None  # of its tensors' file
    summary: str


class Statement(Part):
    """One sentence of the explanation."""

    text: str
    fields: list[str]  # the paths of the trace's fields that back it, such as "repairs.2"


class TraceFields(Part):
    """The stored fields of a `Trace`."""

    id: str | None = None
    group: str | None = None  # its line's; `causes` and `steer` hold the traces of one group out together
    format_version: Literal[1] = 1
    model: str
    revision: str | None
    seed: int
    resamples: int
    prompt: str
    raw: bool
    citation: TracedCitation | None
    reply: str
    forced: str
    answer: str
    expected: str | None
    outcome: Outcome
    right: str
    wrong: str
    failure_class: FailureClass | None
    untested_classes: list[FailureClass]
    trigger: list[str]
    context: list[str]
    margin: float
    prior: float
    onset: int | None
    inversion: int | None
    commitment: int | None
    plateau: int | None
    absent: dict[str, str]  # why each null layer above is null
    explanation: str
    notes: list[str]
    layers: list[Layer] = Field(min_length=1)
    importance: Importance
    drift: list[Drift]
    subsequence: Subsequence
    donor: Donor | None
    repairs: list[Repair]
    # Null in traces from before they were added.
    statements: list[Statement] | None = None
    tokens: TracedTokens | None = None
    fix: TracedFix | None = None
    carriers: Carriers | None = None  # also null unless the model makes an error
