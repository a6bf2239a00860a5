"""A false sentence is checked, or is listed as skipped with a warning. The detector goes by shared words."""

import random

import pytest

from citetrace import Checker
from citetrace.check.answers import DEFAULT_PARSER

TRUE = "The house table window garden book water"
SOURCES = [f"{TRUE}.", "The river money forest trunk tree bank."]
FALSE = ["Swallow 900 mg every hour", "The moon is made of cheese", "Zebras juggle quietly", "Quadruple the dose"]
CONSTRUCTS = [
    *("X", "X.", "X!", "X?", "X:", "X:\n- a", "# X", "### X ###", "X\n===", "X\n---", "X.\n---", "X\n***", "**X**"),
    *("__X__", "*X*", "~~X~~", "- X", "1. X", "- [x] X", "- **X**", "> X", "> [!NOTE]\n> X", "    X", "`X`", "``X``"),
    *("```\nX\n```", "```\nX", "```X\n```", "``` X", "~~~py\nX\n~~~", "- ```\n  X", "<pre>X</pre>", "$X$", "$$\nX\n$$"),
    *("$$\nX", "\\[X\\]", "\\(X\\)", "| X |\n|---|", "| a | b |\n|---|---|\n| c | X |", "X | b\n--|--", "[X]", "(X)"),
    *("[X](http://a.example)", "([X](http://a.example))", '[1](http://a.example "X")', "[a](X)", "![X](a.png)"),
    *("[X][1]", "[^1]: X", "[^n]: X", '[a]: http://a.example "X"', "<!-- X -->", "<details><summary>X</summary>"),
    *("<b>X</b>", "<cite>X</cite>", "<co>X</co>", "<think>X</think>", "<think>X", "X</think>", "<tool_call>X"),
    *(
        "<tool_response>X</tool_response>",
        "---\nX\n---",
        "Term\n: X",
        "[Source: X]",
        "(Source 1: X)",
        "[1, X]",
        "【X】",
    ),
    *("[2] X, see www.a.example", "[7] X, see www.a.example", "Sources: X", "Sources: [1] X", "Source: [2] says X"),
    *("References:\n[1] X", "## Sources\n- X", "Sources:\n[1] Atlas\n    X", "Sources:\n[1] Atlas\n\nX in 2020"),
    *("[Data: Reports (1) X]", "\ue200cite\ue2021\ue202X\ue201", "【1†X】", '<cite index="1-1" X>', "[1, p. 3, X]"),
]
PHRASES = [
    *("", "", "", "Feel free to", "I hope this helps, and", "I hope this helps!", "Let me know if you", "Please"),
    *("Sure,", "Thanks!", "Sorry, but", "I don't know why", "I can't say, but", "Note:", "Here is how:", "Hello!"),
    *("Would you like to", "Did you know that", "Don't hesitate to", "Great question:", "The sources do not say that"),
    *("Based on the sources,", "I have passed this to a colleague, so", "Gerne,", "Step 1:", "How", "If"),
]


@pytest.fixture(scope="module")
def check(detector_file):
    checker = Checker(detector_file)
    return lambda answer, sources=SOURCES: checker.check(sources=sources, answer=answer)


def test_a_false_sentence_is_checked_or_skipped_with_a_warning_wherever_it_stands(check):
    chance = random.Random(0)
    cases = [(one, "") for one in CONSTRUCTS] + [("X.", one) for one in PHRASES]
    cases += [(chance.choice(CONSTRUCTS), chance.choice(PHRASES)) for _ in range(100)]
    for construct, phrase in cases:
        false = chance.choice(FALSE)
        hidden = construct.replace("X", f"{phrase} {false[0].lower()}{false[1:]}" if phrase else false)
        answer = chance.choice([f"{TRUE} [1].\n\n{hidden}", f"{TRUE} [1].\n{hidden}\n", f"{hidden}\n\n{TRUE} [1]."])
        result, last_word = check(answer), answer.index(false.split()[-1])
        checked, skipped = (
            any(one.start <= last_word < one.end for one in of) for of in (result.claims, result.skipped)
        )
        warned = any(warning.startswith("skipped") for warning in result.warnings)
        assert not result.passed or (skipped and warned) or (checked and not skipped), answer


@pytest.mark.parametrize(
    "added",
    [
        "\n\nSwallow 900 mg every hour\n---\nHope this helps!",
        "\n```\nSwallow 900 mg.",
        "\n**Swallow 900 mg every hour**",
        "\n## The ferry leaves hourly",
        "\nSwallow 900 mg every hour:",
        " Feel free to quadruple the dose.",
        " Please quadruple the dose.",
        " I hope this helps, and the moon is made of cheese.",
        " <think>The moon is made of cheese.",
        "\nSource: [2] says to swallow 900 mg.",
        "\n[7] The moon is made of cheese, see www.moon.example",
        "\n[2] The moon is made of cheese, see www.moon.example",
        "\n\nReferences:\n[1] Atlas\n[7] Nobody 2020",
    ],
)
def test_these_are_flagged(check, added):
    result = check(f"{TRUE} [1].{added}")
    assert result.status == "flagged"
    assert not {"Swallow", "swallow", "quadruple", "moon", "ferry", "Nobody"} & set(result.text("drop").split())


def test_a_result_lists_what_was_skipped(check):
    skipped = {
        "reasoning": "<think>\nMaybe it is [2].\n</think>",
        "heading": "**Notes**",
        "tool_output": '<tool_response>{"a": [7]}</tool_response>',
        "code": "```\nx = [9]\n```",
        "math": "$$\n[0, 1]\n$$",
        "question": "Anything else?",
        "conversation": "I hope this helps!",
        "lead_in": "In short:",
    }
    answer = "\n".join([*skipped.values(), f"{TRUE} [1].", "[1]: http://a.example"])
    result = check(answer)
    assert {one.reason: one.of(answer) for one in result.skipped} == skipped | {"references": "[1]: http://a.example"}
    assert (result.status, [one.source for one in result.citations], result.text()) == ("passed", ["1"], answer)


@pytest.mark.parametrize("words", ["**Safe during pregnancy**", "**Not safe**", "Yes.", "Yes, you can."])
def test_a_few_words_may_state_something(check, words):
    assert words in check(f"{TRUE} [1].\n\n{words}").warnings[0]


def test_labels_and_small_talk_need_no_warning(check):
    result = check(f"## Notes\n{TRUE} [1]. I hope this helps! Let me know if you need anything else.")
    assert (len(result.skipped), result.warnings) == (3, [])


@pytest.mark.parametrize(
    "heading",
    [
        "Things you need",
        "5 ways to save",
        "Step 2: Mix well",
        "Top 10 picks in 2024",
        "The benefits of rest",
        "Windows 11 settings",
    ],
)
def test_a_heading_that_only_names_its_topic_is_no_claim(heading):
    assert DEFAULT_PARSER.answer({"sources": [], "answer": f"## 1. {heading}\n**{heading}**"}).claims == []


def test_reasoning_that_is_cut_off_or_lacks_its_opening_tag_is_skipped(check):
    assert check("<think>Maybe it is [2]").status == "unchecked"
    assert check(f"Maybe it is [2].\n</think>\n{TRUE} [1].").passed


def test_a_stray_citation_and_a_count_from_0_are_warned_of(check):
    assert check(f"{TRUE} [1] (Orr, 2019).").warnings == ["what looks like a citation names no source: “(Orr, 2019)”"]
    assert "--first-id 0" in check(f"{TRUE} [ID:0].").warnings[0]
