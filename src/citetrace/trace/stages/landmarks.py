"""Find the onset, inversion, plateau and commitment layers. Any may be absent, and they may come in any order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from citetrace.errors import CitetraceError
from citetrace.model.runs import Run
from citetrace.text.sentences import find_sentences
from citetrace.trace.case import encode_prompt
from citetrace.trace.fields import Donor, Layer
from citetrace.trace.interventions import LEAST_TAU, CachedPrompt, Interventions
from citetrace.trace.stages.importance import Effects, by_harm
from citetrace.trace.stages.subsequence import Roles

# Early layers carry small real effects of every word; an onset is a pull that is a fair part of the final one.
_ONSET_SHARE = 0.1
_LEVEL = 0.1
_TRIVIAL_LAYERS = 2


@dataclass(frozen=True)
class Landmark:
    """A layer, or the reason that there is none."""

    layer: int | None = None
    absent: str = ""  # the reason, where there is no layer


@dataclass(frozen=True)
class _Candidate:
    """A prompt that may serve as the donor."""

    kind: Literal["given", "cue_restated", "trigger_resampled"]
    text: str
    ids: Sequence[int]


def curve_landmarks(runner: Interventions, roles: Roles, layers: Sequence[Layer]) -> dict[str, Landmark]:
    """Find the landmarks that follow from the pathways alone: onset, inversion and plateau."""
    finders = {"onset": onset, "inversion": inversion, "plateau": plateau}
    if last_word := runner.case.ends_in(roles.trigger + roles.context):
        reason = f'not measurable: "{last_word.text}" is the last token, so resampling it changes every layer at once'
        return dict.fromkeys(finders, Landmark(absent=reason))
    return {name: find(layers) for name, find in finders.items()}


def onset(layers: Sequence[Layer]) -> Landmark:
    """Find the first of two layers in a row whose pull to the wrong answer exceeds noise and a tenth of the last's."""
    pulling = [layer.harm > max(layer.harm_tau, _ONSET_SHARE * layers[-1].harm) for layer in layers]
    first = next((index for index in range(len(layers) - 1) if pulling[index] and pulling[index + 1]), None)
    return Landmark(absent="no pull toward the wrong answer lasts two layers") if first is None else Landmark(first)


def inversion(layers: Sequence[Layer]) -> Landmark:
    """Find the layer from which DSS stays under 0.5."""
    if layers[-1].dss is None:
        return Landmark(absent="the pathways are too weak to compare at the last layer")
    if layers[-1].dss >= 0.5:
        return Landmark(absent="the contextual pathway leads at the last layer")
    return Landmark(_holds_from([layer.dss is not None and layer.dss < 0.5 for layer in layers]))


def plateau(layers: Sequence[Layer]) -> Landmark:
    """Find the layer from which DSS stays under 0.5 and within 0.1 of its last value: the paper's commitment."""
    final = layers[-1].dss
    if final is None or final >= 0.5:
        return Landmark(absent="DSS does not collapse")
    return Landmark(_holds_from([x.dss is not None and x.dss < 0.5 and abs(x.dss - final) <= _LEVEL for x in layers]))


def given_donor(runner: Interventions) -> list[_Candidate]:
    """Tokenise the user's donor prompt, if there is one, and check that it ends as the prompt does."""
    case, text = runner.case, runner.case.request.donor
    if not text:
        return []
    ids = encode_prompt(runner.model, text, chat=case.chat, what="donor prompt").tokens.ids + case.answers.forced
    if ids[-1] != case.ids[-1]:
        last = runner.model.tokenizer.decode_continuation([case.ids[-1]])
        raise CitetraceError(f"the donor prompt must end in the same token as the prompt, {last!r}")
    return [_Candidate("given", text, ids)]


def commitment(runner: Interventions, roles: Roles, effects: Effects) -> tuple[Landmark, Donor | None]:
    """Find the layer from which this run's state makes a donor prompt, which the model gets right, go wrong."""
    if runner.case.answers.outcome == "right":
        return Landmark(absent="the answer is right"), None
    if runner.not_reproduced:
        return Landmark(absent="this model prefers the other id"), None
    restated = [] if runner.case.sources else _restated_cue(runner, roles, effects)
    candidates = [*given_donor(runner), *restated, *_resampled_trigger(runner, roles)]
    usable = [c for c in candidates if c.ids[-1] == runner.case.ids[-1] and len(c.ids) <= runner.model.window]
    margins = runner.score(Run(candidate.ids) for candidate in usable).margin
    if not (margins > LEAST_TAU).any():
        return Landmark(absent="not measurable: no donor prompt that ends in the same token was answered rightly"), None
    index = int((margins > LEAST_TAU).argmax())
    chosen = usable[index]
    failing = runner.states_without([[]])[0].after[:, :1]
    patched = runner.score_patched(failing, CachedPrompt(runner.model, chosen.ids)).margin[:, 0]
    donor = Donor(kind=chosen.kind, prompt=chosen.text, margin=margins[index], patched=patched.tolist())
    layer = _holds_from((patched < 0).tolist())
    if layer >= runner.model.layers - _TRIVIAL_LAYERS:
        return Landmark(absent="the donor recovers the right answer until the last two layers"), donor
    return Landmark(layer), donor


def _restated_cue(runner: Interventions, roles: Roles, effects: Effects) -> Iterator[_Candidate]:
    """Repeat the sentence of the most helpful word just before the prompt's last sentence."""
    prompt = runner.case.request.prompt
    cue = next((c for c in reversed(by_harm(effects)) if c in roles.context and effects[c].mean() > LEAST_TAU), None)
    *earlier, last = find_sentences(prompt, wrapped=False)
    for sentence in earlier:
        if cue and sentence.start <= cue.mentions[0].span.start < sentence.end:
            text = f"{prompt[: last.start]}{sentence.of(prompt)} {prompt[last.start :]}"
            try:
                ids = encode_prompt(runner.model, text, chat=runner.case.chat).tokens.ids
            except CitetraceError:  # no longer fits the window
                return
            yield _Candidate("cue_restated", text, ids + runner.case.answers.forced)


def _resampled_trigger(runner: Interventions, roles: Roles) -> Iterator[_Candidate]:
    """Yield the prompt with its trigger resampled, the most typical draw first."""
    if roles.trigger:
        margins = runner.score_without([roles.trigger]).margin[0]
        for draw in np.argsort(np.abs(margins - np.median(margins)).round(3), kind="stable"):
            ids = runner.without(roles.trigger, runner.draws[draw])
            yield _Candidate("trigger_resampled", runner.model.tokenizer.decode(list(ids)), ids)


def _holds_from(holds: Sequence[bool]) -> int:
    return max((index + 1 for index, value in enumerate(holds) if not value), default=0)
