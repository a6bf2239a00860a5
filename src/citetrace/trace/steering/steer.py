"""`steer`: from a model's errors to a tested fix."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from citetrace import defaults
from citetrace.errors import CitetraceError
from citetrace.io.terminal import count
from citetrace.model.edits import Edit
from citetrace.model.loading import ModelSource, StockTokenizer, load
from citetrace.model.transformer import Transformer
from citetrace.model.weights import identity
from citetrace.trace.fields import HELD_OUT_GROUP
from citetrace.trace.steering.baselines import Baseline, Progress, quietly, read_baselines
from citetrace.trace.steering.examples import Examples, Source, read_examples
from citetrace.trace.steering.fix import Fix
from citetrace.trace.steering.report import KINDS, FixedModel, FixReport, Trial, ceiling_of
from citetrace.trace.steering.settings import FEWEST, MAX_BROKEN, MAX_PERPLEXITY, STEPS, Settings, make_settings
from citetrace.trace.steering.targets import passages, target_of
from citetrace.trace.steering.training import Lessons, leverage
from citetrace.trace.steering.trials import Search, count_trials

_HELD_OUT = 0.25
_TEXT_PASSAGES = 60
# Where groups mix errors and right answers, one order may leave a side without either.
_SHUFFLES = 100

_Side = tuple[list[Baseline], list[Baseline]]  # errors, and right answers


def steer(
    traces: Source,
    right: Source = (),
    *,
    model: ModelSource | None = None,
    tokenizer: StockTokenizer | None = None,
    raw: bool = False,
    text: str | None = None,
    kinds: Sequence[str] = tuple(KINDS),
    layers: Iterable[int] | None = None,
    max_broken: float = MAX_BROKEN,
    max_perplexity: float = MAX_PERPLEXITY,
    steps: int = STEPS,
    seed: int = 0,
    device: str = "auto",
    precision: str = "float32",
) -> Fix:
    """Learn an intervention that mends a model's errors, and choose it on examples that it was not learnt from.

    If no trial helps within the limits, the fix says so, and its `helps` is false.

    Args:
        traces: A file, a list or a DataFrame of traces, or of lines with `prompt` and `expected`. A line may also
            have `raw`, `forced` (the reply up to the answer) and `group` (lines that are held out together; if some
            are in the group "held-out", just those are).
        right: More of the same, such as prompts that the model gets right and a fix must not break.
        model: A Hub name, a folder or a loaded model; by default the traces' model.
        raw: Continue the lines' prompts as plain text, without the chat template.
        text: Ordinary text whose perplexity must hold, a passage to a line; by default a short English sample.
        kinds: Which of "direction", "heads", "blocking" and "adapter" to try.
        layers: The layers to change, counted from 0. The probe reads the one before the first.
        max_broken: The share of held-out right answers that may be broken.
        max_perplexity: The share by which perplexity may rise.
        steps: Gradient steps for each kind.
    """
    settings = make_settings(text, kinds, layers, max_broken, max_perplexity, steps, seed)
    examples = read_examples([traces, right], raw=raw, warn=lambda _: None)
    return learn(load_for(examples, model, tokenizer, device, precision), examples, settings)


def load_for(
    examples: Examples, model: ModelSource | None, tokenizer: StockTokenizer | None, device: str, precision: str
) -> Transformer:
    """Load the model that was named, or else the one that was traced."""
    if isinstance(model, Transformer):
        return model
    traced = sorted({(trace.model, trace.revision or "") for trace in examples.traces})
    if model is None and len(traced) > 1:
        names = " and ".join("@".join(filter(None, one)) for one in traced[:2])
        raise CitetraceError(f"the traces are of several models, such as {names}; name the one to fix")
    name, revision = traced[0] if traced and model is None else (defaults.MODEL if model is None else model, "")
    return load(name, tokenizer=tokenizer, revision=revision or None, device=device, precision=precision)


@torch.inference_mode(False)
def learn(model: Transformer, examples: Examples, settings: Settings, progress: Progress = quietly) -> Fix:
    """Find each example's answer, see which the model gets right, and choose a fix."""
    layers = layers_for(model, settings)
    targets = [target_of(model, one) for one in progress(examples.found, len(examples.found), "Finding answers")]
    baselines = read_baselines(model, targets, layers[0] - 1, progress)
    return choose(model, baselines, settings, progress, _example_notes(model, examples, baselines))


def choose(
    model: Transformer,
    baselines: Sequence[Baseline],
    settings: Settings,
    progress: Progress = quietly,
    notes: Iterable[str] = (),
) -> Fix:
    """Hold some examples out, try each kind of edit, and keep the best that is within the limits."""
    layers, kinds, text = layers_for(model, settings), settings.kinds, passages(model, settings.text)
    if len(text) < 2:
        raise CitetraceError("the ordinary text is too short: give at least two lines of a sentence or more")
    text = random.Random(settings.seed).sample(text, min(len(text), _TEXT_PASSAGES))
    train, held_out = split(baselines, read_baselines(model, text, layers[0] - 1), settings.seed)
    search = Search(model, train, held_out, settings.limits, settings.steps, settings.seed)
    by_layer = leverage(model, train.errors)
    tried = search.candidates(kinds, layers, ceiling_of(by_layer))
    candidates = list(progress(tried, count_trials(kinds), "Trying fixes"))
    best = max(candidates, key=lambda candidate: search.rank(candidate.trial))
    chosen = None if best.trial.fault(settings.limits) else best.trial
    report = FixReport(
        model=FixedModel(name=model.name, revision=model.revision, weights=identity(model.stock)),
        seed=settings.seed,
        errors=len(train.errors),
        right_answers=len(train.right),
        limits=settings.limits,
        chosen=chosen,
        trials=[candidate.trial for candidate in candidates],
        leverage=by_layer,
        notes=[*notes, *(_trial_notes(chosen, settings) if chosen else ())],
    )
    return Fix(report, best.edit if chosen else Edit())


def layers_for(model: Transformer, settings: Settings) -> list[int]:
    """List the layers to change: those that were named, or else the upper half and a little more."""
    layers = settings.layers or list(range(max(1, model.layers * 9 // 20), model.layers))
    if not layers or layers[-1] >= model.layers:
        raise CitetraceError(f"the layers to change must be from 1 to {model.layers - 1} for {model.name}")
    return layers


def split(baselines: Sequence[Baseline], text: Sequence[Baseline], seed: int) -> tuple[Lessons, Lessons]:
    """Hold out the group so named, or else whole groups with about a quarter of the errors and right answers."""
    groups: dict[str, list[Baseline]] = defaultdict(list)
    for one in baselines:
        groups[one.target.group].append(one)
    totals = [sum(one.scores.right == right for one in baselines) for right in (False, True)]
    if min(totals) < FEWEST:
        found = f"the model makes {count(totals[0], 'error')} and gives {count(totals[1], 'right answer')} here"
        raise CitetraceError(f"{found}; a fix needs at least {FEWEST} of each, to learn from and to test on")
    rng, named = random.Random(seed), groups.get(HELD_OUT_GROUP)
    for _ in range(_SHUFFLES):
        learnt, held = _sides(rng.sample(list(groups.values()), len(groups)), named, totals)
        if all([*learnt, *held]):
            return Lessons(*learnt, text[1::2]), Lessons(*held, text[::2])
    if named:
        raise CitetraceError(f"there must be errors and right answers both in the group {HELD_OUT_GROUP!r} and outside")
    raise CitetraceError("there are too few groups to have errors and right answers both learnt from and held out")


def _sides(
    groups: Iterable[list[Baseline]], named: list[Baseline] | None, totals: Sequence[int]
) -> tuple[_Side, _Side]:
    """Deal the groups out in this order, to what is learnt from and what is held out."""
    sides: tuple[_Side, _Side] = (([], []), ([], []))
    for members in groups:
        right = all(one.scores.right for one in members)
        had, more = len(sides[True][right]), sum(one.scores.right == right for one in members)
        wanted = not had or had + more / 2 < _HELD_OUT * totals[right]
        for one in members:
            sides[members is named if named else wanted][one.scores.right].append(one)
    return sides


def _example_notes(model: Transformer, examples: Examples, baselines: Sequence[Baseline]) -> Iterable[str]:
    if examples.skipped:
        yield f"Left out: {count(examples.skipped, 'line')} that failed or had no expected answer."
    if all(one.group == one.prompt for one in examples.found):
        yield "No example has a group, so those held out may be near copies of the rest. Give each line its `group`."
    if others := {trace.model for trace in examples.traces if Path(trace.model).name != Path(model.name).name}:
        yield f"Some traces are of {min(others)}; only their prompts and answers were used."
    pairs = zip(examples.found, baselines, strict=True)
    if moved := sum((one.trace.outcome == "right") != read.scores.right for one, read in pairs if one.trace):
        yield f"For {count(moved, 'trace')}, greedy decoding has the other outcome, and that is how it was counted."


def _trial_notes(chosen: Trial, settings: Settings) -> Iterable[str]:
    yield "The held-out examples also chose the fix, which flatters it; confirm it on new prompts."
    if chosen.broken.share.high > settings.limits.broken:
        yield f"Tested on {count(chosen.broken.of, 'right answer')}, so up to {chosen.broken.share.high:.0%} may break."
