"""Run each target once without a fix, and keep what lets a fix be tried on it cheaply.

If nothing at or below the `floor` layer is edited, a run starts from the kept states there. And a token before the
first one that an edit acts on stays as it was, so a run starts at that one, from the kept keys and values.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from citetrace.model.edits import Edit
from citetrace.model.runs import Past, Patch, Run
from citetrace.model.transformer import Transformer
from citetrace.trace.steering.targets import Target

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]

_ROWS_AT_ONCE = 256


def quietly(items: Iterable[Any], _total: int, _activity: str) -> Iterable[Any]:
    """Show no progress."""
    return items


@dataclass(frozen=True)
class Scores:
    """How the accepted tokens fare at each of some positions; all are [positions]."""

    log_odds: Tensor  # of the accepted tokens against all others
    greedy: Tensor  # whether the likeliest token is an accepted one

    @property
    def right(self) -> bool:
        """Whether greedy decoding gives every token."""
        return bool(self.greedy.all())

    @property
    def loss(self) -> Tensor:
        """The negative log-probability of the whole answer."""
        return torch.nn.functional.softplus(-self.log_odds).sum()


@dataclass(frozen=True, eq=False)
class Baseline:
    """A target as the model reads it without a fix. Its past and its stream may run on beyond it."""

    target: Target
    floor: int
    past: Past
    stream: Tensor  # [tokens, hidden], after the floor
    final: Tensor  # [the answer's positions, hidden]
    scores: Scores

    @property
    def answer_states(self) -> Tensor:
        """The states after the floor from which the answer is predicted, [the answer's positions, hidden]."""
        return self.stream[self.target.start : len(self.target.ids)]

    def run(self, edit: Edit, start: int, end: int | None = None) -> Run:
        """Make the run of these positions, as if the edit had left the earlier ones alone."""
        ids = self.target.ids[start:end]
        known = range(start, start + len(ids)) if edit.layers[0] > self.floor else ()
        patches = [Patch(self.floor, at, self.stream[at]) for at in known]
        return Run(ids, edit.continuing(self.past) if start else None, start, patches=patches)

    def first_edited(self, edit: Edit) -> int | None:
        """Find the first position that an edit acts on."""
        if edit.gate is None:
            return 0
        opened = edit.gate.opens(self.stream[: len(self.target.ids)]).nonzero()
        return int(opened[0]) if len(opened) else None


def read_baselines(
    model: Transformer, targets: Sequence[Target], floor: int, progress: Progress = quietly
) -> list[Baseline]:
    """Run the targets. One that another begins with, as an answer's earlier citation does, shares that one's run."""
    longest: dict[Target, Target] = {}
    ordered = sorted(targets, key=lambda target: target.ids, reverse=True)
    for before, target in zip([None, *ordered], ordered, strict=False):
        longest[target] = longest[before] if before and before.ids[: len(target.ids)] == target.ids else target
    read = list(dict.fromkeys(longest.values()))
    runs = (Run(target.ids, remember=True, stream_after=floor) for target in progress(read, len(read), "Reading"))
    outputs = dict(zip(read, model.run(runs), strict=True))
    finals = [outputs[longest[target]].final[target.start : len(target.ids)].clone() for target in targets]
    baselines = []
    for target, final, scores in zip(targets, finals, score(model, targets, finals), strict=True):
        output = outputs[longest[target]]
        assert output.past is not None
        assert output.stream is not None
        baselines.append(Baseline(target, floor, output.past, output.stream, final, scores))
    return baselines


def score(model: Transformer, targets: Sequence[Target], finals: Sequence[Tensor]) -> list[Scores]:
    """Score each target from the final states of its answer's positions."""
    accepted = [tokens for target in targets for tokens in target.accepted]
    log_odds, greedy = map(torch.cat, zip(*_scored_rows(model, torch.cat(list(finals)), accepted), strict=True))
    sizes = [len(target.accepted) for target in targets]
    return [Scores(*parts) for parts in zip(log_odds.split(sizes), greedy.split(sizes), strict=True)]


def _scored_rows(model: Transformer, final: Tensor, accepted: Sequence[Sequence[int]]) -> Iterator[tuple[Tensor, ...]]:
    for first in range(0, len(final), _ROWS_AT_ONCE):
        logits = model.logits(final[first : first + _ROWS_AT_ONCE])
        wanted = torch.zeros_like(logits, dtype=torch.bool)
        for row, tokens in zip(wanted, accepted[first:], strict=False):
            row[list(tokens)] = True
        ours, others = (logits.masked_fill(hidden, -1e4).logsumexp(-1) for hidden in (~wanted, wanted))
        yield ours - others, wanted.gather(-1, logits.argmax(-1, keepdim=True))[:, 0]


def with_edit(model: Transformer, edit: Edit, baselines: Sequence[Baseline], *, exact: bool = True) -> list[Scores]:
    """Score targets under an edit. Unless `exact`, it acts only from where the answer begins, which is far quicker."""
    starts = {one: one.first_edited(edit) if exact else one.target.start for one in baselines}
    changed = {one: min(start, one.target.start) for one, start in starts.items() if start is not None}
    if not changed:
        return [one.scores for one in baselines]
    with model.edited(edit):
        outputs = model.run(one.run(edit, start) for one, start in changed.items())
    finals = [output.final[-len(one.final) :] for one, output in zip(changed, outputs, strict=True)]
    scores = dict(zip(changed, score(model, [one.target for one in changed], finals), strict=True))
    return [scores.get(one, one.scores) for one in baselines]
