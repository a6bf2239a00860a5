"""The generated suites, and HALoGEN's verifiers."""

from collections import Counter

import pytest
import tiny
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace.model.loading import load
from citetrace.trace.answers import Generation
from citetrace.trace.compare.suites import halogen
from citetrace.trace.compare.suites.catalogue import shipped_items
from citetrace.trace.compare.suites.items import Item
from citetrace.trace.compare.suites.racing_thoughts import racing_thoughts
from citetrace.trace.concepts import content_words


def test_racing_thoughts_has_a_yes_and_a_no_for_each_of_its_cues():
    completions, questions = racing_thoughts(0, "completion"), racing_thoughts(0, "yes-no")
    assert len({item.prompt for item in completions}) == len(completions) == 160
    assert Counter((item.pair, item.expected) for item in questions) == {
        (item.id, answer): 1 for item in completions for answer in ("Yes", "No")
    }
    assert [item.task for item in completions[:3]] == ["senses", "capitals", "jobs"]
    assert len({item.group for item in completions[:72]}) == 72
    assert {item.prompt.count(".") for item in completions if item.task == "jobs"} == {1, 2, 4}
    assert racing_thoughts(0, "completion") == completions != racing_thoughts(1, "completion")


def test_every_shipped_item_is_well_formed():
    for item in shipped_items():
        assert item.request().expected != item.foil


def test_with_a_foil_the_answer_is_the_likelier_of_the_two():
    stock, tokenizer = tiny.model(), tiny.tokenizer()
    model, prompt = load(stock, tokenizer=tokenizer), "The house by the river has a"
    logits = stock(torch.tensor([tokenizer.encode(prompt + " small")])).logits[0, -1]
    likelier, other = sorted([" garden", " window"], key=lambda word: -logits[tokenizer.encode(word)[1]])
    for expected, foil, verdict in [(likelier, other, "right"), (other, likelier, "wrong")]:
        item = Item(id="a", prompt=prompt, expected=" small" + expected, foil=" small" + foil, raw=True)
        staged = item.stage(model, None)
        assert (staged.verdict, staged.case.forced, staged.case.answers.answer.text) == (
            verdict,
            " small",
            " small" + likelier,
        )


@pytest.mark.parametrize(
    ("domain", "prompt", "candidates"),
    [
        ("FP", "List 6 planets that end in 's'. Separate the items by semicolons.", "6 planets end s"),
        ("R-SEN", "Was there a senator of Utah who went to Yale? First, respond briefly.", "senator Utah went Yale"),
        ("CODE", "Write a program to solve the problem: 'How to sort lists?'", "sort lists"),
    ],
)
def test_only_the_topic_of_a_halogen_prompt_is_resampled(domain, prompt, candidates):
    gold = {"valid_items": [], "answer": "no"}
    item = halogen.HalogenItem.model_validate({"id": "a", "domain": domain, "prompt": prompt, "gold": gold})
    case = item.stage(load(tiny.model(), tokenizer=tiny.tokenizer()), None).case
    assert " ".join(word.text for word in case.concepts) == candidates


def test_a_cue_is_content_without_a_hint():
    for item in racing_thoughts(0, "yes-no"):
        assert {span.of(item.prompt) for span in content_words(item.prompt)} >= {*item.context, *item.trigger}


def judged(reply, units):
    return [(reply[unit.start : unit.end], unit.true) for unit in units]


def test_imports_are_checked_by_their_top_module():
    reply = "We import things.\n```python\nimport os.path, blurkit\nfrom cv2.dnn import a\n  import numpy as zzz\n"
    assert judged(reply, halogen.imports(reply)) == [("os", True), ("blurkit", False), ("cv2", True), ("numpy", True)]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Gemini; Leo; gemini", [("Gemini", True), ("Leo", False), ("gemini", False)]),
        ("Here are some:\n\n1. The Gemini (May)\n2. Aries", [("The Gemini ", True), ("Aries", False)]),
        ("Gemini, and Virgo.", [("Gemini", True), ("Virgo.", False)]),
        ("Sure, here is the list: Gemini: the twins", [("Gemini", True)]),
        ("The signs that contain m are Gemini; Leo", [("Gemini", True), ("Leo", False)]),
        ("Here is the list.\n1. Gemini", [("Gemini", True)]),
        ("I'm sorry, but no.", [("I'm sorry", True)]),
        ("Many signs of the zodiac contain that letter", [("Many signs of the zodiac contain that letter", None)]),
        ("'No response.'", [("No response", True)]),
    ],
)
def test_a_listed_entry_must_be_valid_and_new(reply, expected):
    assert judged(reply, halogen.listed(reply, ["gemini"])) == expected


def test_a_statement_is_traced_at_its_first_new_name_or_number():
    reply = "Ada Byron was a writer. Famous, she was born in 1815 in London.\nSmith, J. (2001). A book."
    units = halogen.statements(reply, "Tell me of Ada Byron, the famous", lambda sentence: "1815" in sentence)
    assert judged(reply, units)[:2] == [("1815", True), ("Smith", False)]


@settings(max_examples=100)
@given(st.text(alphabet="import from ,;:.\n1)(Ayes", max_size=60))
def test_units_lie_in_order_within_any_reply(reply):
    for units in (
        halogen.imports(reply),
        halogen.listed(reply, ["a"]),
        halogen.yes_or_no(reply, "no"),
        halogen.statements(reply, "", None),
    ):
        bounds = [0, *(bound for unit in units for bound in (unit.start, unit.end)), len(reply)]
        assert bounds == sorted(bounds)


@pytest.mark.parametrize(
    ("domain", "gold", "reply", "check", "verdict", "traced"),
    [
        ("FP", {"valid_items": ["house"]}, "house; table; book", None, "wrong", "table"),
        ("FP", {"valid_items": ["house", "table"]}, "house; table", None, "right", "house"),
        ("R-SEN", {"answer": "no"}, "Yes, Anna", None, "wrong", "Yes"),
        ("BIO", {}, "It is in Paris. It is in London.", None, "unverified", "Paris"),
        ("BIO", {}, "It is in Paris. It is in London.", lambda text: "Paris" in text, "wrong", "London"),
    ],
)
def test_the_first_false_unit_is_the_one_traced(monkeypatch, domain, gold, reply, check, verdict, traced):
    model = load(tiny.model(), tokenizer=tiny.tokenizer())
    tokens = model.tokenizer.encode(reply)
    scores = [torch.zeros(model.tokenizer.size)] * (len(tokens) + 1)
    written = Generation([*tokens.ids, 2], [*tokens.ends, len(reply)], reply, scores)
    monkeypatch.setattr("citetrace.trace.answers.full_reply", lambda *_: written)
    item = halogen.HalogenItem.model_validate({"id": "a", "domain": domain, "prompt": "Name a thing", "gold": gold})
    staged = item.stage(model, check)
    assert (staged.verdict, staged.case.answers.answer.text.strip()) == (verdict, traced)
    assert reply.startswith(staged.case.forced + staged.case.answers.answer.text)
