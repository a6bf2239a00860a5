import pytest

from citetrace.check.answers import DEFAULT_PARSER


def claims(answer):
    parsed = DEFAULT_PARSER.answer({"sources": [], "answer": answer})
    return [parsed.parsed.sentences[index].text for index in parsed.claims]


@pytest.mark.parametrize(
    "line",
    [
        "## Usual dose",
        "**Usual dose**",
        "**What is covered**",
        "*Refunds:*",
        "Refunds: 🎉",
        "| Drug | Dose |\n|--|--|",
        "Usual dose\n---",
        "| Drug | Dose |\n|---|---|",
        "Hello there! Great question.",
        "I don’t know.",
        "I'm sorry, but I cannot find that in the sources.",
        "The passages do not mention children.",
        "Here are the steps:",
        "Would you like more detail?",
        "I hope this helps! Let me know if you need more.",
        "```\nprint('The dose is 5 mg.')\n```",
    ],
)
def test_a_line_that_asserts_nothing_is_not_a_claim(line):
    assert claims(f"{line}\nThe dose is 10 mg.") == ["The dose is 10 mg"]


@pytest.mark.parametrize(
    "claim",
    [
        "I don't know the price, but the dose is 5 mg",
        "Thanks to insulin, diabetes is treatable",
        "Sure, the dose is 5 mg",
        "Hello Kitty was created in 1974",
        "Bloating",
    ],
)
def test_a_claim_may_open_like_a_courtesy_or_a_refusal(claim):
    assert claims(f"{claim}.") == [claim]


@pytest.mark.parametrize("claim", ["Fee of $900 a month", "Refunds are not available"])
def test_a_bold_line_that_states_something_is_a_claim(claim):
    assert claims(f"**{claim}**") == [claim]
