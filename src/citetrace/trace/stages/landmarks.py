"""The onset, inversion and commitment layers. Any may be absent, and none is forced into an order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from citetrace.errors import CitetraceError
from citetrace.model.runs import Run
from citetrace.text.sentences import find_sentences
from citetrace.trace.case import encode_prompt
from citetrace.trace.fields import Donor, Layer
from citetrace.trace.interventions import LEAST_TAU, CachedPrompt, Interventions, Values
from citetrace.trace.stages.importance import Effects, by_harm
from citetrace.trace.stages.subsequence import Roles

# Early layers carry small real effects of every word; an onset is a pull that is a fair part of the final one.
_ONSET_SHARE = 0.1
_LEVEL = 0.1
_TRIVIAL_LAYERS = 2


@dataclass(frozen=True)
class Landmark:
    layer: int | None = None
    absent: str = ""  # the reason, where there is no layer


@dataclass(frozen=True)
class DonorCandidate:
    """A prompt that may serve as the donor."""

    kind: Literal["given", "cue_restated", "trigger_resampled"]
    text: str
    ids: Sequence[int]


def curve_landmarks(lab: Interventions, roles: Roles, layers: Sequence[Layer]) -> dict[str, Landmark]:
    """Onset, inversion, and the paper's own reading of commitment: the plateau."""
    finders = {"onset": onset, "inversion": inversion, "plateau": plateau}
    if last_word := lab.case.ends_in(roles.trigger + roles.context):
        reason = f'not measurable: "{last_word.text}" is the last token, so resampling it changes every layer at once'
        return dict.fromkeys(finders, Landmark(absent=reason))
    return {name: find(layers) for name, find in finders.items()}


def onset(layers: Sequence[Layer]) -> Landmark:
    return onset_of(np.array([layer.harm for layer in layers]), np.array([layer.harm_tau for layer in layers]))


def onset_of(harm: Values, harm_tau: Values) -> Landmark:
    pulling = harm > np.maximum(harm_tau, _ONSET_SHARE * harm[-1])
    first = next((index for index in range(len(harm) - 1) if pulling[index] and pulling[index + 1]), None)
    return Landmark(absent="no pull toward the wrong answer lasts two layers") if first is None else Landmark(first)


def inversion(layers: Sequence[Layer]) -> Landmark:
    if layers[-1].dss is None:
        return Landmark(absent="the pathways are too weak to compare at the last layer")
    if layers[-1].dss >= 0.5:
        return Landmark(absent="the contextual pathway leads at the last layer")
    return Landmark(_holds_from([layer.dss is not None and layer.dss < 0.5 for layer in layers]))


def plateau(layers: Sequence[Layer]) -> Landmark:
    final = layers[-1].dss
    if final is None or final >= 0.5:
        return Landmark(absent="DSS does not collapse")
    return Landmark(_holds_from([x.dss is not None and x.dss < 0.5 and abs(x.dss - final) <= _LEVEL for x in layers]))


def given_donor(lab: Interventions, text: str) -> DonorCandidate:
    case = lab.case
    ids = encode_prompt(lab.model, text, chat=case.chat, what="donor prompt").tokens.ids + case.contest.forced
    if ids[-1] != case.ids[-1]:
        last = lab.model.tokenizer.decode_continuation([case.ids[-1]])
        raise CitetraceError(f"the donor prompt must end in the same token as the prompt, {last!r}")
    return DonorCandidate("given", text, ids)


def commitment(lab: Interventions, candidates: Sequence[DonorCandidate]) -> tuple[Landmark, Donor | None]:
    """The layer from which the failing run's state keeps the first rightly answered donor wrong."""
    if lab.case.contest.outcome == "right":
        return Landmark(absent="the answer is right"), None
    usable = [c for c in candidates if c.ids[-1] == lab.case.ids[-1] and len(c.ids) <= lab.model.window]
    margins = lab.score(Run(candidate.ids) for candidate in usable).margin
    if not (margins > LEAST_TAU).any():
        return Landmark(absent="not measurable: no donor prompt that ends in the same token was answered rightly"), None
    index = int((margins > LEAST_TAU).argmax())
    chosen = usable[index]
    failing = lab.states_without([[]])[0].after[:, :1]
    patched = lab.score_patched(failing, CachedPrompt(lab.model, chosen.ids)).margin[:, 0]
    donor = Donor(kind=chosen.kind, prompt=chosen.text, margin=margins[index], patched=patched.tolist())
    layer = _holds_from((patched < 0).tolist())
    if layer >= lab.model.layers - _TRIVIAL_LAYERS:
        return Landmark(absent="the donor recovers the right answer until the last two layers"), donor
    return Landmark(layer), donor


def restated_cue(lab: Interventions, roles: Roles, effects: Effects) -> Iterator[DonorCandidate]:
    """The prompt with the sentence of its most helpful word said again, just before the last sentence."""
    prompt = lab.case.prompt
    cue = next((c for c in reversed(by_harm(effects)) if c in roles.context and effects[c].mean() > LEAST_TAU), None)
    *earlier, last = find_sentences(prompt, wrapped=False)
    for sentence in earlier:
        if cue and sentence.start <= cue.mentions[0].span.start < sentence.end:
            text = f"{prompt[: last.start]}{sentence.of(prompt)} {prompt[last.start :]}"
            try:
                ids = encode_prompt(lab.model, text, chat=lab.case.chat).tokens.ids
            except CitetraceError:  # no longer fits the window
                return
            yield DonorCandidate("cue_restated", text, ids + lab.case.contest.forced)


def resampled_trigger(lab: Interventions, roles: Roles) -> Iterator[DonorCandidate]:
    """The draws, most typical first."""
    if roles.trigger:
        margins = lab.score_without([roles.trigger]).margin[0]
        for draw in np.argsort(np.abs(margins - np.median(margins)).round(3), kind="stable"):
            ids = lab.without(roles.trigger, lab.draws[draw])
            yield DonorCandidate("trigger_resampled", lab.model.tokenizer.decode(list(ids)), ids)


def _holds_from(holds: Sequence[bool]) -> int:
    return max((index + 1 for index, value in enumerate(holds) if not value), default=0)
