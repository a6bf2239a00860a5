import pytest

from citetrace.trace.answers import find_expected, is_doubtful


@pytest.mark.parametrize(
    ("reply", "expected", "right", "doubtful"),
    [
        ("A dog has four legs.", "4", True, False),
        ("The answer is no.", "No", True, False),
        ("首都是北京。", "北京", True, False),
        ("It is not Sydney, Canberra is.", "Canberra", True, True),
        ("The larger is the Moon.", "Moon", True, True),
        ("The Sun and the Moon are both bright.", "Moon", False, True),
        ("Yes, there is no doubt.", "no", False, True),
        ("It is -5 or 5.5 or 55.", "5", False, False),
        ("It is non-toxic.", "toxic", False, False),
    ],
)
def test_a_chat_reply_is_judged_and_a_close_call_is_noted(reply, expected, right, doubtful):
    assert (find_expected(reply, expected, chat=True) is not None) == right
    assert is_doubtful("Which is larger, the Sun or the Moon?", reply, expected, chat=True) == doubtful
