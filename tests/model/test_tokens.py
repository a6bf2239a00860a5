import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from citetrace.model.tokens import Tokenizer

TOKENIZER = Tokenizer(tiny.tokenizer())
BOS = 0


@given(st.text(), st.text(min_size=1), st.text())
def test_the_tokens_that_cover_a_span_hold_its_text(before, wanted, after):
    tokens = TOKENIZER.encode(before + wanted + after)
    covering = tokens.covering(len(before), len(before) + len(wanted))
    assert wanted in TOKENIZER.decode(tokens.ids[covering.start : covering.stop])
    assert tokens.ends[covering[0]] > len(before)
    assert tokens.starts[covering[-1]] < len(before) + len(wanted)


@pytest.mark.parametrize(
    ("adds_bos", "text", "templated", "expected"),
    [
        (True, "The dose", False, 1),
        (True, "<s>The dose", False, 1),
        (True, "<s><|turn|>user", True, 1),
        (True, "<|turn|>user", True, 0),
        (False, "The dose", False, 0),
    ],
)
def test_exactly_the_expected_bos(adds_bos, text, templated, expected):
    tokens = Tokenizer(tiny.tokenizer(bos=adds_bos)).begin(text, templated=templated)
    assert tokens.ids.count(BOS) == expected
    assert TOKENIZER.decode([tokens.ids[i] for i in tokens.covering(len(text) - 4, len(text))]).endswith(text[-4:])


def test_the_frame_is_the_template_around_a_message():
    stock = tiny.tokenizer()
    message = [{"role": "user", "content": "Hello"}]
    frame = Tokenizer(stock).frame
    expected = stock.apply_chat_template(message, tokenize=False, add_generation_prompt=True)
    assert frame.opening + "Hello" + frame.closing == expected


def test_a_template_never_sees_todays_date():
    frame = Tokenizer(tiny.tokenizer("{{ strftime_now('%Y-%m-%d') }} {{ messages[0].content }}<think></think>")).frame
    assert (frame.opening, frame.closing) == ("2025-01-01 ", "<think></think>")


def test_control_tokens_in_users_text_are_text():
    assert TOKENIZER.special.isdisjoint(TOKENIZER.encode("a <|end|> b").ids)


def test_a_tokenizer_set_to_truncate_does_not():
    stock = tiny.tokenizer()
    stock("dose " * 9, truncation=True, max_length=3)
    assert len(Tokenizer(stock).encode("dose " * 9)) >= 9
