"""Put a trace into words, from its measured values alone. Each sentence names the fields that back it."""

from collections.abc import Iterable, Iterator, Sequence

from citetrace.text.words import WORD
from citetrace.trace.fields import FailureClass, Repair, Statement, TraceFields

CLASSES: dict[FailureClass, str] = {
    "answer_bias": "This is answer bias: the frame alone favours the wrong answer by more than the words do.",
    "missing_knowledge": "This is missing knowledge: the prompt does not hold the answer, and paraphrases fail too.",
    "analogical_collapse": "This is an analogical collapse: changing the first pair makes no difference.",
    "shortcut_hijack": "This is a reasoning shortcut hijack: the context points the right way and is outvoted.",
    "context_ignored": "The context is ignored: its net pull is within the noise.",
    "misleading_context": "The context itself misleads.",
    "unclassified": "It fits no known class of failure.",
    "not_reproduced": "So this model does not make the error, and there is nothing in it to repair.",
}
_NO_CONTEXT = "There is no context to heed: no content word lies outside the trigger."
_INSTEAD = "this shows how the traced model would cite there, not why the writer did"
_ACTIONS = {"block": "Blocking attention to", "steer": "Steering away"}


def describe(trace: TraceFields) -> list[Statement]:
    """Explain a trace in a few sentences, leaving out any value that is within its noise."""
    named = [_say(CLASSES[trace.failure_class], "failure_class")] if trace.failure_class else []
    if trace.failure_class == "context_ignored" and not trace.context:
        named = [_say(_NO_CONTEXT, "failure_class", "context")]
    if trace.failure_class == "not_reproduced":
        return [*_opening(trace), *named, *_pathways(trace)]
    return [*_opening(trace), *_pathways(trace), *_senses(trace), *named, *_layers(trace), *_repairs(trace)]


def caveats(trace: TraceFields, *, doubtful: bool, donor_given: bool) -> list[str]:
    """List the reasons to read a trace with care. `doubtful` says that the reply may have been misjudged."""
    right, cited, noise = trace.outcome == "right", trace.citation, trace.layers[-1].contextual_tau
    notes = {
        f"Check that the reply really is {trace.outcome}: {_quote(trace.reply)}": doubtful and not cited,
        "This explains a citation only if this model wrote the answer.": cited and not cited.own_answer,
        "No check's result was given, so the rival is only the likeliest other id, not the better source.": (
            cited and cited.verdict is None and trace.expected is None
        ),
        "The check found no better source, so the rival is only the likeliest other id.": (
            cited and cited.verdict is not None and trace.expected is None
        ),
        "The trigger alone does not reliably bring back the answer in fresh contexts.": (
            trace.trigger and not trace.subsequence.confirmed and not right and not cited
        ),
        f"The class is in doubt: the context's noise, {noise:.1f} nats, exceeds the margin. Try more resamples.": (
            trace.failure_class == "context_ignored" and trace.context and noise > abs(trace.margin)
        ),
        "The donor prompt was not used: the model does not answer it rightly.": (
            donor_given and not (trace.donor and trace.donor.kind == "given") and not right
        ),
        "The prompt is long, so only the words of its most influential sentences were tested one by one.": (
            any(word.effect is None for word in trace.importance.words)
        ),
    }
    return [note for note, applies in notes.items() if applies]


def compared(trace: TraceFields, *, right: bool) -> str:
    """Name an answer as far as it was compared: through the word in which the two part, then an ellipsis."""
    text, other = (one.strip() for one in ((trace.right, trace.wrong) if right else (trace.wrong, trace.right)))
    if trace.citation or not text:
        return trace.right if right else trace.wrong
    others = [match[0].casefold() for match in WORD.finditer(other)]
    found = list(WORD.finditer(text))
    for index, match in enumerate(found[:-1]):
        if others[index : index + 1] != [match[0].casefold()]:
            return f"{text[: match.end()]}…"
    return text


def controls_of(trace: TraceFields, repair: Repair) -> dict[int, Repair]:
    """Find, by index, the same method done to other words, or to the trigger in later layers."""
    same = ((index, other) for index, other in enumerate(trace.repairs) if other.method == repair.method)
    return {index: other for index, other in same if other.target != "trigger" or other.window == "after"}


def _say(text: str, *fields: str) -> Statement:
    return Statement(text=text, fields=list(fields))


def _quote(text: str) -> str:
    return f'"{text.strip()}"' if text.strip() else repr(text)


def _listed(words: Sequence[str]) -> str:
    return " + ".join(map(_quote, words))


def _joined(parts: Sequence[str], last: str) -> str:
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _side(trace: TraceFields, *, right: bool) -> str:
    return _quote(compared(trace, right=right))


def _pull(trace: TraceFields, effect: float) -> str:
    return f"{abs(effect):.1f} nats toward {_side(trace, right=effect > 0)}"


def _opening(trace: TraceFields) -> Iterator[Statement]:
    right, wrong, lead = _quote(trace.right), _quote(trace.wrong), f"{abs(trace.margin):.1f} nats"
    basis = ("outcome", "right", "wrong", "margin")
    if trace.fix:
        yield _say("All of this was measured with a fix in force.", "fix")
    if trace.citation:
        yield from _citation(trace, lead)
        return
    if trace.outcome == "right":
        behind = f", {lead} behind" * (trace.margin > 0)
        yield _say(f"The model is right: it says {right}.", "outcome", "right")
        yield _say(f"What nearly won is {wrong}{behind}.", "wrong", "margin")
    elif trace.outcome == "contest":
        ahead = f"{lead} " * (trace.margin < 0)
        yield _say(
            f"The model says {wrong}, {ahead}ahead of {right}; with no expected answer, this is only a contest.", *basis
        )
    else:
        yield _say(f"The model says {wrong}, not {right}{f', by {lead}' * (trace.margin < 0)}.", *basis)
    if tokens := trace.tokens:
        parting = [_quote(tokens.wrong_text), _quote(tokens.right_text)]
        if [text.casefold() for text in parting] != [wrong.casefold(), right.casefold()]:
            text = f"The two are compared where they first differ: {parting[0]} against {parting[1]}."
            yield _say(text, "tokens.wrong_text", "tokens.right_text")


def _citation(trace: TraceFields, lead: str) -> Iterator[Statement]:
    cited = trace.citation
    assert cited is not None
    if cited.fix and cited.fix != (trace.fix and trace.fix.sha256):
        yield _say(f"The answer was written with a fix that is not in force here, so {_INSTEAD}.", "citation.fix")
    elif cited.rechosen_from is not None:
        text = f"The writer cited {_quote(cited.rechosen_from)} and the checker changed that, so {_INSTEAD}."
        yield _say(text, "citation.rechosen_from")
    elif cited.own_answer is False and cited.writer:
        text = f"The answer was written by {_quote(cited.writer)} and not by the traced model, so {_INSTEAD}."
        yield _say(text, "citation.own_answer", "citation.writer")
    elif cited.own_answer is False:
        evidence = f"it would have chosen only {cited.own_tokens:.0%} of its tokens"
        text = f"The traced model does not seem to have written the answer ({evidence}), so {_INSTEAD}."
        yield _say(text, "citation.own_answer", "citation.own_tokens")
    elif cited.own_answer is None:
        evidence = f"the traced model would have chosen {cited.own_tokens:.0%} of its tokens"
        text = f"The record does not say which model wrote the answer ({evidence}); if another did, {_INSTEAD}."
        yield _say(text, "citation.own_answer", "citation.own_tokens")
    source, rival = _quote(cited.source), _quote(trace.wrong if trace.outcome == "right" else trace.right)
    clauses = [f"The answer cites {source}", *["which is no source's id"] * (cited.exists is False)]
    if cited.better_source:
        clauses.append(f"and the check found the support in {_quote(cited.better_source)}")
    yield _say(f"{', '.join(clauses)}.", "citation.source", "citation.exists", "citation.better_source")
    side = "ahead of" if (trace.margin if trace.outcome == "right" else -trace.margin) > 0 else "behind"
    yield _say(f"The model puts {source} {lead} {side} {rival}.", "outcome", "right", "wrong", "margin")
    if trace.tokens and cited.own_choice not in (None, trace.tokens.right_text, trace.tokens.wrong_text):
        yield _say(
            f"Its own first choice there is neither, but {_quote(cited.own_choice or '')}.", "citation.own_choice"
        )


def _pathways(trace: TraceFields) -> Iterator[Statement]:
    last, at, wrong = trace.layers[-1], f"layers.{len(trace.layers) - 1}", _side(trace, right=False)
    beyond_noise = [
        (word.effect, word.text, f"importance.words.{index}")
        for index, word in enumerate(trace.importance.words)
        if word.effect and abs(word.effect) > (word.tau or 0)
    ]
    effect, word, path = min((one for one in beyond_noise if one[1] in trace.trigger), default=(0.0, "", ""))
    if not trace.trigger:
        yield _say(f"No {'source' if trace.citation else 'word'} was found to trigger {wrong}.", "trigger", "wrong")
    elif not trace.citation and last.associative < -last.associative_tau:
        text = f"Without context, {_listed(trace.trigger)} pulls {_pull(trace, last.associative)}."
        yield _say(text, "trigger", f"{at}.associative", "wrong")
    elif effect < 0 and trace.citation:
        yield _say(f"The source that most draws it to {wrong} is {word}, by {-effect:.1f} nats.", path, "wrong")
    elif effect < 0:
        text = f"{_quote(word)} pulls {_pull(trace, effect)}, though not on its own."
        yield _say(text, path, f"{at}.associative", "wrong")
    if abs(last.contextual) > last.contextual_tau:
        agreeing = [one for one in beyond_noise if one[1] in trace.context and one[0] * last.contextual > 0]
        chief = sorted(agreeing, key=lambda one: -abs(one[0]))[:1]
        chiefly = "".join(f", chiefly {_quote(word)}," for _, word, _ in chief)
        text = f"The context{chiefly} pulls {_pull(trace, last.contextual)}."
        yield _say(text, f"{at}.contextual", *(path for _, _, path in chief), "right", "wrong")
    # Without the prior, pathways that add up the other way would seem to contradict the answer.
    decides = (last.associative + last.contextual) * trace.margin <= 0
    if trace.prior * trace.margin > 0 and (decides or abs(trace.prior) > max(last.harm, last.harm_tau)):
        resampled = " and ".join(f"the {role}" for role in ("trigger", "context") if getattr(trace, role))
        text = f"With {resampled or 'nothing'} resampled, the prompt leans {_pull(trace, trace.prior)}."
        yield _say(text, "prior", "trigger", "context", "right", "wrong")


def _senses(trace: TraceFields) -> Iterator[Statement]:
    for index, drift in enumerate(trace.drift):
        third = len(drift.layers) // 3
        leans = [layer.lean for layer in drift.layers[third : len(drift.layers) - third] if layer.lean is not None]
        if drift.named and drift.readable and leans and abs(lean := sum(leans) / len(leans)) > 0.1:
            read, other = drift.senses if lean > 0 else drift.senses[::-1]
            text = f"In the middle layers {_quote(drift.word)} reads as {_quote(read)} more than {_quote(other)}."
            yield _say(text, f"drift.{index}")


def _layers(trace: TraceFields) -> Iterator[Statement]:
    """The landmarks may come in any order, and only the earliest can be said to be where the pull appears."""
    clauses = []
    if trace.onset is not None:
        earliest = all(other is None or other >= trace.onset for other in (trace.inversion, trace.commitment))
        clauses.append((trace.onset, f"{'appears' if earliest else 'grows strong'} at layer {trace.onset}", "onset"))
    if trace.inversion is not None:
        led = any(layer.dss is not None and layer.dss >= 0.5 for layer in trace.layers)
        text = f"is the stronger from layer {trace.inversion}" + " (the context never led)" * (not led)
        clauses.append((trace.inversion, text, "inversion"))
    if clauses:
        clauses.sort(key=lambda clause: clause[0])
        text = f"The pull toward {_side(trace, right=False)} {' and '.join(text for _, text, _ in clauses)}."
        yield _say(text, *(name for _, _, name in clauses), "wrong", "layers")
    if trace.commitment is not None:
        donor = f"a prompt in which the model prefers {_side(trace, right=True)}"
        text = f"From layer {trace.commitment} on, the last token's state carries that pull even into {donor}."
        text = text if clauses else text.replace("that pull", f"the pull toward {_side(trace, right=False)}", 1)
        yield _say(text, "commitment", "donor", "right", "wrong")


def _repairs(trace: TraceFields) -> Iterator[Statement]:
    """Report each method that repairs, those that beat their controls first; or else the one that came closest."""
    tried = [(index, repair) for index, repair in enumerate(trace.repairs) if repair.target == "trigger"]
    if not tried or trace.outcome == "right":
        return
    windows = ["before", "just_before", "after"]
    begins = trace.tokens.right_text.strip().casefold() if trace.tokens else None
    close = {index for index, repair in tried if repair.token.strip().casefold() == begins}
    tried.sort(key=lambda one: (not one[1].repaired, one[0] not in close, windows.index(one[1].window), -one[1].gain))
    best = {repair.method: (index, repair) for index, repair in reversed(tried) if repair.repaired}
    if not best:
        index, repair = tried[0]
        effect = "mends the first token, but the model writes" if index in close else "changes the answer, but to"
        changed = f"{effect} {_quote(repair.answer or repair.token)}"
        yield _say(
            f"{_action(repair)} {changed if repair.changed else 'does not change the answer'}.", f"repairs.{index}"
        )
    for index, repair in sorted(best.values(), key=lambda one: (len(_matched(trace, one[1])), one[0])):
        controls, matched = controls_of(trace, repair), _matched(trace, repair)
        text = f"{_action(repair)} makes the model write {_quote(repair.answer or repair.token)}"
        if repair.window == "after":
            text += "; that fails in the earlier layers, and other words were not tried in these"
        elif matched:
            shown = "the trigger" if any(one.target != "trigger" for one in matched) else "those layers"
            text += f", but so does the same done {_controls(matched, repair)}"
            text += f", so this does not single out {shown}"
        elif controls:
            text += f", and the same done {_controls(controls.values(), repair)} does not"
        else:
            text += "; there was no control to try"
        yield _say(f"{text}.", *(f"repairs.{one}" for one in dict.fromkeys([index, *controls])))


def _matched(trace: TraceFields, repair: Repair) -> list[Repair]:
    return [control for control in controls_of(trace, repair).values() if control.repaired]


def _action(repair: Repair) -> str:
    return f"{_ACTIONS[repair.method]} {_listed(repair.words)} {_where(repair)}"


def _controls(controls: Iterable[Repair], repair: Repair) -> str:
    """Name each control by all that sets it apart from the repair: its words, its layers, or both."""
    parts = (
        [f"to {_listed(one.words)}"] * (one.target != "trigger") + [_where(one)] * (one.window != repair.window)
        for one in controls
    )
    return _joined(list(map(" ".join, parts)), "or")


def _where(repair: Repair) -> str:
    first, last = repair.first_layer, repair.last_layer
    return f"in layer {first}" if first == last else f"in layers {first} to {last}"
