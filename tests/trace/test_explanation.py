"""An explanation says only what its trace measured, and never two things that cannot both hold."""

import re
from functools import reduce

import plain
import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace import Tracer
from citetrace.model.loading import load
from citetrace.model.runs import Knockout, Run
from citetrace.trace.case import prepare
from citetrace.trace.explanation import caveats, describe
from citetrace.trace.fields import Network, Repair, TracedCitation
from citetrace.trace.interventions import Interventions
from citetrace.trace.phrases import whole_answer
from citetrace.trace.request import make_request
from citetrace.trace.stages import repair as repairing
from citetrace.trace.stages.classes import Facts, classify
from citetrace.trace.views.summary import repair_rows

NATS = st.sampled_from([-6.1, -2.3, -0.05, 0.05, 1.7, 7.9])
LAYER = st.sampled_from([None, 0, 1, 2])
TRIED = [("trigger", "before", 0, 1), ("trigger", "after", 2, 2), ("runner_up", "before", 0, 1)]
# Each pair of patterns cannot both be said of one trace.
CONTRARIES = [
    ("irreversible", "makes the model write"),
    ("context is ignored", "The context(, chiefly .*,)? pulls"),
    ("context points the right way", 'The context[^.]* pulls [\\d.]+ nats toward "(car|2)"'),
    ("context itself misleads", 'The context[^.]* pulls [\\d.]+ nats toward "(tree|3)'),
    ("is answer bias", 'leans [\\d.]+ nats toward "(tree|3)'),
    ("was found to trigger", "Without context|most draws|though not on its own|Blocking|Steering"),
    ("The model is right", "This is |no known class|makes the model write|From layer"),
    ("does not make the error", "This is |ahead of|Blocking|Steering|From layer"),
    ("makes the model write", "does not change the answer|changes the answer, but|mends the first token"),
    ("Without context", "though not on its own"),
    ("was found to trigger", "With the trigger"),
]


@pytest.fixture(scope="module")
def base():
    return Tracer(tiny.model(), tokenizer=tiny.tokenizer(), resamples=2).explain(
        "Anna found a trunk in a", " tree", raw=True
    )


def a_repair(method, target, window, first, last, result):
    answer = {"right": " tree house", "begun": " tree", "other": " bank", "same": None}[result]
    return Repair(
        method=method,
        target=target,
        words=["trunk" if target == "trigger" else "Anna"],
        window=window,
        first_layer=first,
        last_layer=last,
        gain=1,
        token=f" {(answer or 'car').split()[0]}",
        changed=result != "same",
        repaired=result == "right",
        answer=answer,
    )


def varied(base, draw):
    """Give the trace other measurements, with only the ties between them that tracing itself makes."""
    prior, associative, contextual = draw(NATS), draw(NATS), draw(NATS)
    trigger, cited = draw(st.sampled_from([[], ["trunk"]])), draw(st.booleans())
    associative *= bool(trigger)
    margin, harm = prior + associative + contextual, max(-associative, 0) + max(-contextual, 0)
    outcome = "right" if margin > 0 and not (cited and draw(st.booleans())) else "wrong"
    pathways = {"contextual": contextual, "associative": associative, "harm": harm}
    taus = dict.fromkeys(["contextual_tau", "associative_tau", "harm_tau"], 0.1)
    layers = [layer.model_copy(update=pathways | taus) for layer in base.layers]
    words = [word.model_copy(update={"effect": draw(NATS), "tau": 0.1}) for word in base.importance.words]
    network = Network(trigger=trigger, context=["Anna", "found"], margin=margin, prior=prior, layers=layers)
    errs, results = margin < 0, st.sampled_from(["right", "begun", "other", "same"])
    named = classify(network, Facts(None, None, True, 1)) if errs else "not_reproduced" if outcome == "wrong" else None
    right, wrong = ("3", "2") if cited else (" tree house", " car")
    source = right if outcome == "right" else wrong
    citation = TracedCitation(
        record=None, number=1, source=source, own_answer=draw(st.sampled_from([None, True, False])), own_tokens=0.4
    )
    changes = dict(network) | {"outcome": outcome, "failure_class": named, "right": right, "wrong": wrong}
    changes |= {"onset": draw(LAYER), "inversion": draw(LAYER), "commitment": draw(LAYER) if errs else None}
    changes["repairs"] = [
        a_repair(m, *one, draw(results)) for m in ("block", "steer") for one in TRIED if trigger and errs
    ]
    changes["tokens"] = base.tokens.model_copy(update={"right_text": right.removesuffix(" house"), "wrong_text": wrong})
    changes["importance"] = base.importance.model_copy(update={"words": words})
    return base.model_copy(update=changes | {"citation": citation if cited else None})


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for inner in (value.values() if isinstance(value, dict) else value) for leaf in leaves(inner)]
    return [value]


def assert_backed(trace, statement):
    """Every quotation and number in the sentence is a value of one of the fields that it names."""
    stored = trace.model_dump(exclude={"drift": True, "importance": {"estimated"}})
    fields = (
        reduce(lambda at, key: at[int(key) if key.isdecimal() else key], path.split("."), stored)
        for path in statement.fields
    )
    values = leaves([field for field, path in zip(fields, statement.fields, strict=True) if path != "layers"])
    assert any(value not in (None, "") for value in values) or statement.fields[0] == "trigger"
    for quoted in re.findall(r'"([^"]*)"', statement.text):
        texts = [value.strip() for value in values if isinstance(value, str)]
        assert quoted in texts or any(text.startswith(quoted[:-1]) for text in texts if quoted.endswith("…")), statement
    spelled = {str(value) for value in values if type(value) is int}
    spelled |= {text for value in values if type(value) is float for text in (f"{abs(value):.1f}", f"{value:.0%}")}
    assert set(re.findall(r"\d+(?:\.\d|%)?", re.sub(r'"[^"]*"', "", statement.text))) <= spelled, statement


@settings(max_examples=100)
@given(data=st.data())
def test_each_sentence_is_backed_and_no_two_contradict(base, data):
    trace = varied(base, data.draw)
    statements = describe(trace)
    text = " ".join(statement.text for statement in statements)
    for statement in statements:
        assert_backed(trace, statement)
    for one, other in CONTRARIES:
        assert not (re.search(one, text) and re.search(other, text)), text
    if appears := re.search(r"appears at layer (\d)", text):
        assert all(appears[1] <= later for later in re.findall(r"[Ff]rom layer (\d)", text)), text
    for method, action in [("block", "Blocking"), ("steer", "Steering")]:
        trigger, *controls = [one.repaired for one in trace.repairs if one.method == method] or [False]
        beats = re.search(rf"{action}[^.]* makes the model write[^.]*, and the same done[^.]* does not\.", text)
        assert bool(beats) == (trigger and not any(controls)), text


def test_a_real_traces_sentences_are_its_explanation(base):
    assert " ".join(statement.text for statement in base.statements) == base.explanation


def test_the_repair_that_beats_its_controls_comes_first(base):
    results = {"block": ["right", "same", "same"], "steer": ["right", "right", "right"]}
    repairs = [
        a_repair(m, *one, result) for m in ("steer", "block") for one, result in zip(TRIED, results[m], strict=True)
    ]
    assert [statement.text for statement in describe(base.model_copy(update={"repairs": repairs}))[-2:]] == [
        'Blocking attention to "trunk" in layers 0 to 1 makes the model write "tree house", and the same done in '
        'layer 2 or to "Anna" does not.',
        'Steering away "trunk" in layers 0 to 1 makes the model write "tree house", but so does the same done in '
        'layer 2 or to "Anna", so this does not single out the trigger.',
    ]
    older = base.model_copy(update={"repairs": [repairs[0].model_copy(update={"answer": None})]})
    assert repair_rows(older)[0][3] == '+1.0 right first token: "tree"'


def test_a_control_in_other_layers_is_not_called_the_same(base):
    repairs = [
        a_repair("block", "trigger", "just_before", 1, 1, "right"),
        a_repair("block", "runner_up", "before", 0, 1, "same"),
    ]
    text = describe(base.model_copy(update={"repairs": repairs}))[-1].text
    assert text.endswith('and the same done to "Anna" in layers 0 to 1 does not.')


@pytest.mark.parametrize(
    ("context", "noise", "ignored", "doubted"),
    [([], 2, False, False), (["a"], 2, True, True), (["a"], 0.1, True, False)],
)
def test_a_context_that_is_absent_or_noisy_is_not_simply_ignored(base, context, noise, ignored, doubted):
    last = base.layers[-1].model_copy(update={"contextual": 0, "contextual_tau": noise})
    measured = {"context": context, "margin": -1, "layers": [*base.layers[:-1], last]}
    trace = base.model_copy(update=measured | {"failure_class": "context_ignored"})
    assert any("context is ignored" in one.text for one in describe(trace)) == ignored
    assert any("in doubt" in note for note in caveats(trace, doubtful=False, donor_given=False)) == doubted


@pytest.mark.parametrize(
    ("text", "least", "length", "answer"),
    [
        (" basketball. The game", 11, 2, " basketball"),
        (" basketball and tennis", 11, 2, " basketball"),
        (" table tennis every day", 6, 2, " table tennis"),
        (" New York City, which", 4, 1, " New York City"),
        (" a tennis player and", 2, 1, " a tennis player"),
        (" Jean-Luc\nPicard", 3, 3, " Jean-Luc"),
        (" chess. The", 7, 2, " chess."),
        ("北京是首都", 1, 2, "北京"),
    ],
)
def test_an_answer_ends_with_its_phrase(text, least, length, answer):
    assert whole_answer(text, least, length) == answer


@pytest.mark.parametrize(
    ("written", "answer", "repaired"),
    [
        (" chess boxing. He", " chess boxing", True),
        (" the Chess Boxing", " the Chess Boxing", True),
        (" chess. He is", " chess", False),
        (" chess boxingly", " chess boxingly", False),
        (" not chess boxing", " not chess", False),
    ],
)
def test_only_the_whole_answer_counts_as_a_repair(written, answer, repaired):
    case = prepare(load(tiny.model(), tokenizer=tiny.tokenizer()), make_request("Ben plays", " chess boxing", raw=True))
    assert repairing._judge(case, written) == (answer, repaired)


def test_a_repair_is_generated_with_the_block_in_force():
    stock = tiny.model()
    model = load(stock, tokenizer=tiny.tokenizer())
    request = make_request("Anna found a trunk in a", " tree house", raw=True)
    ids = list(prepare(model, request).ids)
    hidden, layers, written = [1, 2, 3, 4], range(3), []
    for _ in range(4):
        run = plain.knocked_out(stock, ids + written, hidden=hidden, start=1, layers=layers)
        written.append(int(torch.argmax(run.log_probabilities[-1])))
    runner = Interventions(model, prepare(model, request), seed=0, resamples=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repairing, "_judge", lambda _, text: (text, False))
        (result,) = repairing._results(runner, [Run(ids, knockout=Knockout(hidden, layers))])
    assert result.changed
    assert result.answer.startswith(model.tokenizer.decode_continuation(written))
