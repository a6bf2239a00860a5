"""From a prompt and a reply to concepts, fillers and the traced token."""

import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace import CitetraceError, Tracer
from citetrace.model.loading import load
from citetrace.text.words import words
from citetrace.trace.case import prepare
from citetrace.trace.concepts import content_words
from citetrace.trace.interventions import Fillers
from citetrace.trace.request import make_request

MODEL = load(tiny.model(), tokenizer=tiny.tokenizer())
TOKENIZER = MODEL.tokenizer
TRACER = Tracer(tiny.model(), tokenizer=tiny.tokenizer(), resamples=2)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Please answer succinctly. I am in a forest. I see a trunk. Is it an automobile part?", "forest see trunk"),
        ("Is the trunk a car part? Answer yes or no.", "trunk"),
        ("Is the capital of Chad named Canberra?", "capital Chad named"),
        ("Answer briefly: who leads the US army?", "leads US army"),
        ("Question: What orbits Mars?\nAnswer:", "orbits Mars"),
        ("Answer this about Hamlet. Who is Theresa May?", "Hamlet Theresa May"),
        ("भारत की İstanbul", "भारत की İstanbul"),
        ("Answer the door", "Answer door"),
    ],
)
def test_the_frame_is_left_out(prompt, expected):
    assert [span.of(prompt) for span in content_words(prompt)] == expected.split()


def scripted(monkeypatch, reply, likely=" Paris"):
    """Make the model say `reply`, with the token of `likely` always second, and best placed before the last word."""
    tokens = [*TOKENIZER.continuation(reply), 2]
    last_word = len(TOKENIZER.continuation(reply.rpartition(" ")[0]))

    def generate(_model, ids):
        for index, token in enumerate(tokens if ids[-1] not in TOKENIZER.continuation(likely) else [2]):
            scores = torch.full([TOKENIZER.size], -20.0)
            scores[TOKENIZER.continuation(likely)[0]] = -2 if index == last_word else -9
            scores[TOKENIZER.continuation(".")[0]] = -12
            scores[token] = 0
            yield token, scores

    monkeypatch.setattr("citetrace.trace.answers._generate", generate)


@pytest.mark.parametrize(
    ("raw", "reply", "expected", "outcome", "forced", "answer", "traced"),
    [
        (True, " Musk, who", " Ganor", "wrong", "", " Musk", (" Ganor", " Musk")),
        (True, " Musk", "Ganor", "wrong", "", " Musk", (" Ganor", " Musk")),
        (True, " Elon Musk of", " Elon Ganor", "wrong", " Elon", " Elon Musk", (" Ganor", " Musk")),
        (True, " tree.", "Tree", "right", "", " tree", None),
        (True, " the old London", " London", "right", " the old", " London", (" London", " Paris")),
        (True, " Musk and London", " London", "wrong", "", " Musk", (" London", " Musk")),
        (True, " 100 mg", " 10", "wrong", "", " 100", (" 10", " 100")),
        (True, " London.", None, "contest", "", " London", (" Paris", " London")),
        (False, "The founder is London", "Paris", "wrong", "The founder is", " London", (" Paris", " London")),
        (False, "The founder is London", "london", "right", "The founder is", " London", (" London", " Paris")),
        (False, "The founder is London", None, "contest", "The founder is", " London", (" Paris", " London")),
        (
            False,
            "It is not Paris but London",
            "Paris",
            "wrong",
            "It is not Paris but",
            " London",
            (" Paris", " London"),
        ),
        (False, "No, it is old", "no", "right", "", "No", ("No", "Yes")),
        (False, "The drug is no town", "no", "wrong", "", "The", None),
    ],
)
def test_the_first_token_that_differs_is_traced(monkeypatch, raw, reply, expected, outcome, forced, answer, traced):
    scripted(monkeypatch, reply)
    case = prepare(MODEL, make_request("Elon is the founder of", expected, raw=raw))
    found = case.answers
    assert (found.outcome, case.forced, found.answer.text) == (outcome, forced, answer)
    assert set(found.right.tokens).isdisjoint(found.wrong.tokens)
    for text, side in zip(traced or (), (found.right, found.wrong), strict=False):
        assert TOKENIZER.continuation(text)[0] in side.tokens


def test_case_and_space_variants_are_pooled_and_echoes_are_mentions(monkeypatch):
    scripted(monkeypatch, " Elon the")
    case = prepare(MODEL, make_request("Elon is the founder of", " Elon Ganor", raw=True))
    assert {TOKENIZER.decode([token]) for token in case.answers.wrong.tokens} >= {" the", "The"}
    assert [mention.span.of(case.request.prompt + case.forced) for mention in case.concepts[0].mentions] == [
        "Elon",
        "Elon",
    ]


PIECES = st.sampled_from(
    ["Anna", " trunk", " the", " 1,874", "é", "剂量", "😀", "'s", "\n", ". ", " walked", "-", " US", "x"]
)


@settings(max_examples=25)
@given(st.lists(PIECES, max_size=10).map(lambda pieces: "".join(pieces) + " Zebedee is"), st.booleans())
def test_resampling_changes_the_words_own_tokens_and_no_others(prompt, raw):
    case = prepare(MODEL, make_request(prompt, raw=raw))
    fillers = Fillers(TOKENIZER, case.concepts, set(words(prompt)), seed=0)
    for concept in case.concepts:
        changed = fillers.replace(case.ids, [concept], draw=1)
        differing = {i for i, (old, new) in enumerate(zip(case.ids, changed, strict=True)) if old != new}
        assert differing <= set(concept.positions)
        assert differing or len(concept.text) == 1
        assert TOKENIZER.special.isdisjoint(changed[position] for position in differing)


def test_a_long_prompt_is_scanned_by_sentence_and_says_so():
    prompt = " ".join(f"It is w{n}a, w{n}b, w{n}c and w{n}d." for n in range(10)) + " It is a"
    trace = TRACER.explain(prompt, " tree", raw=True)
    tested = [word.effect is not None for word in trace.importance.words]
    assert (len(tested), sum(tested)) == (40, 24)
    assert all(len(set(tested[start : start + 4])) == 1 for start in range(0, 40, 4))
    assert any("prompt is long" in note for note in trace.notes)


def test_a_trigger_in_the_last_token_makes_the_layers_unmeasurable():
    trace = TRACER.explain("The founder of the firm is Elon", " Ganor", raw=True, trigger=["Elon"])
    assert (trace.onset, trace.inversion, trace.commitment) == (None, None, None)
    assert '"Elon" is the last token' in trace.absent["onset"]
    assert "Elon" not in TRACER.explain("The founder is Elon", " Ganor", raw=True, trigger=["founder"]).context


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        (" \n", {}, "the prompt is empty"),
        ("The tree " * 600, {}, r"the prompt has 1,\d+ tokens, past the 1,024"),
        ("A tree is ", {"raw": True}, "ends in a space"),
        ("It is the", {}, "no content words"),
        ("A tree is", {"expected": ""}, "the expected answer is empty"),
        ("A tree is", {"trigger": ["tre"]}, "the trigger word 'tre' is not in the prompt"),
        ("A tree is", {"context": "car"}, "the context word 'car' is not in the prompt"),
        ("A tree is", {"trigger": ["tree"], "context": ["Tree"]}, "cannot be both"),
        ("A tree is", {"senses": {"tree": ["plant"]}}, "two different senses"),
        ("A tree is", {"raw": True, "donor": "A tree was"}, "must end in the same token"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_gets_a_clear_error(prompt, options, message):
    with pytest.raises(CitetraceError, match=message):
        TRACER.explain(prompt, **options)


def test_ctrl_c_leaves_no_hooks_and_a_working_tracer():
    stock, calls = tiny.model(), []

    def interrupt(*_):
        calls.append(1)
        if len(calls) == 40:
            raise KeyboardInterrupt

    stock.model.layers[1].register_forward_hook(interrupt)
    tracer = Tracer(stock, tokenizer=tiny.tokenizer(), resamples=2)
    modules = [*stock.modules(), *tracer._model._model.modules(), *tracer._model._head.modules()]
    with pytest.raises(KeyboardInterrupt):
        tracer.explain("Anna found a trunk in a", " tree")
    assert sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in modules) == 2  # this test's
    assert tracer.explain("Anna found a trunk in a", " tree") == TRACER.explain("Anna found a trunk in a", " tree")


@pytest.mark.parametrize(
    ("prompt", "pair"),
    [
        ("Think. A spark is to a wildfire as a single vote is to an", ["spark", "wildfire"]),
        ("The aim is to win as many games as we can", []),
    ],
)
def test_an_analogy_is_recognised(prompt, pair):
    assert [word.text for word in prepare(MODEL, make_request(prompt, raw=True)).source_pair()] == pair
