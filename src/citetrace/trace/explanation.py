"""Put a trace into words, from its measured values alone."""

from collections.abc import Iterator, Sequence

from citetrace.trace.fields import FailureClass, Repair, TraceFields

_CLASSES: dict[FailureClass, str] = {
    "answer_bias": "This is answer bias: the frame alone favours that answer by more than the words do.",
    "missing_knowledge": "This is missing knowledge: the prompt does not hold the answer, and paraphrases fail too.",
    "analogical_collapse": "This is an analogical collapse: changing the first pair makes no difference.",
    "shortcut_hijack": "This is a reasoning shortcut hijack: the context points the right way and is outvoted.",
    "context_ignored": "The context is ignored.",
    "misleading_context": "The context itself misleads.",
    "unclassified": "It fits no known class of failure.",
}


def describe(trace: TraceFields) -> str:
    """Explain a trace in a few sentences, leaving out any value that is within its noise."""
    parts = [_outcome(trace), *_pathways(trace), *_senses(trace)]
    if trace.failure_class:
        parts.append(_CLASSES[trace.failure_class])
    return " ".join([*parts, *_layers(trace), *_repair(trace)])


def caveats(trace: TraceFields, *, doubtful: bool, donor_given: bool) -> list[str]:
    """List the reasons to read a trace with care. `doubtful` says that the reply may have been misjudged."""
    right, cited = trace.outcome == "right", trace.citation is not None
    notes = {
        f"Check that the reply really is {trace.outcome}: {_quote(trace.reply)}": doubtful and not cited,
        "This explains a citation only if this model wrote the answer.": cited,
        "This model prefers the other id here, so it may not have written this answer.": (
            cited and (trace.margin < 0) == right
        ),
        "The trigger alone does not reliably bring back the answer in fresh contexts.": (
            trace.trigger and not trace.subsequence.confirmed and not right and not cited
        ),
        "The donor prompt was not used: the model does not answer it rightly.": (
            donor_given and not (trace.donor and trace.donor.kind == "given") and not right
        ),
        "The prompt is long, so only the words of its most influential sentences were tested one by one.": (
            any(word.effect is None for word in trace.importance.words)
        ),
    }
    return [note for note, applies in notes.items() if applies]


def _quote(text: str) -> str:
    return f'"{text.strip()}"' if text.strip() else repr(text)


def _listed(words: Sequence[str]) -> str:
    return " + ".join(map(_quote, words))


def _pull(trace: TraceFields, effect: float) -> str:
    return f"{abs(effect):.1f} nats toward {_quote(trace.right if effect > 0 else trace.wrong)}"


def _outcome(trace: TraceFields) -> str:
    right, wrong, lead = _quote(trace.right), _quote(trace.wrong), f"{abs(trace.margin):.1f} nats"
    if trace.citation:
        side = "ahead of" if (trace.margin > 0) == (trace.outcome == "right") else "behind"
        rival = wrong if trace.outcome == "right" else right
        return f"The answer cites {_quote(trace.answer)}, which the model puts {lead} {side} {rival}."
    if trace.outcome == "right":
        return f"The model is right: it says {right}. What nearly won is {wrong}, {lead} behind."
    if trace.outcome == "contest":
        return f"The model says {wrong}, {lead} ahead of {right}; with no expected answer, this is only a contest."
    return f"The model says {wrong}, not {right}" + (f", by {lead}." if trace.margin < 0 else ".")


def _pathways(trace: TraceFields) -> Iterator[str]:
    last, wrong = trace.layers[-1], _quote(trace.wrong)
    triggers = [word for word in trace.importance.words if word.text in trace.trigger]
    strongest = min(triggers or trace.importance.words, key=lambda word: word.effect or 0)
    effect = strongest.effect or 0
    if not trace.trigger:
        yield f"No {'source' if trace.citation else 'word'} draws the model to {wrong}."
    elif trace.citation:
        yield f"The source that most draws it to {wrong} is {trace.trigger[0]}, by {abs(effect):.1f} nats."
    elif last.associative < -last.associative_tau:
        yield f"Without context, {_listed(trace.trigger)} pulls {_pull(trace, last.associative)}."
    elif effect < -(strongest.tau or 0):
        yield f"{_quote(strongest.text)} pulls {_pull(trace, effect)}, though not on its own."
    if abs(last.contextual) > last.contextual_tau:
        agreeing = [
            (abs(word.effect), word.text)
            for word in trace.importance.words
            if word.text in trace.context and word.effect and word.tau
            if word.effect * last.contextual > 0 and abs(word.effect) > word.tau
        ]
        chiefly = f", chiefly {_quote(max(agreeing)[1])}," if agreeing else ""
        yield f"The context{chiefly} pulls {_pull(trace, last.contextual)}."
    if trace.outcome != "right" and -trace.prior > max(last.harm, last.harm_tau):
        yield f"With every content word resampled, the prompt still leans {_pull(trace, trace.prior)}."


def _senses(trace: TraceFields) -> Iterator[str]:
    for drift in trace.drift:
        third = len(drift.layers) // 3
        leans = [layer.lean for layer in drift.layers[third : len(drift.layers) - third] if layer.lean is not None]
        if drift.named and leans and abs(lean := sum(leans) / len(leans)) > 0.1:
            read, other = drift.senses if lean > 0 else drift.senses[::-1]
            yield f"In the middle layers {_quote(drift.word)} reads as {_quote(read)} more than {_quote(other)}."


def _layers(trace: TraceFields) -> Iterator[str]:
    clauses = []
    if trace.onset is not None:
        clauses.append(f"appears at layer {trace.onset}")
    if trace.inversion is not None:
        led = any(layer.dss is not None and layer.dss >= 0.5 for layer in trace.layers)
        clauses.append(
            f"overtakes the context at layer {trace.inversion}"
            if led
            else f"dominates from layer {trace.inversion} (the context never led)"
        )
    if trace.commitment is not None:
        clauses.append(f"is irreversible from layer {trace.commitment}")
    if clauses:
        joined = " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
        yield f"The pull toward {_quote(trace.wrong)} {joined}."


def _repair(trace: TraceFields) -> Iterator[str]:
    tried = [repair for repair in trace.repairs if repair.target == "trigger" and repair.window != "after"]
    if not tried or trace.outcome == "right":
        return
    best = max(tried, key=lambda repair: (repair.repaired, repair.window == "before", repair.gain))
    action = "Blocking" if best.method == "block" else "Steering away"
    layers = f"layers {best.first_layer} to {best.last_layer}"
    yield f"{action} {_listed(best.words)} in {layers} {_result(trace, best)}."
    controls = [r for r in trace.repairs if r.method == best.method and (r.target != "trigger" or r.window == "after")]
    if best.repaired and controls:
        matching = [
            "in later layers" if r.window == "after" else f"to {_listed(r.words)}" for r in controls if r.repaired
        ]
        yield f"So does doing that {' or '.join(matching)}." if matching else "The same done to its controls does not."


def _result(trace: TraceFields, repair: Repair) -> str:
    if repair.repaired:
        return f"turns the answer to {_quote(trace.right)}"
    return f"changes the answer, but to {_quote(repair.token)}" if repair.changed else "does not change the answer"
