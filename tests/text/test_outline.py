"""Sources as statements that can be read out of place."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace.text.markup import without_markup
from citetrace.text.sentences import outline


def read(text):
    statements = outline(text)
    return [" ".join(statements[at].text for at in (*one.under, index)) for index, one in enumerate(statements)]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("It is **30 days**, or *two* __weeks__ 🎉.", "It is 30 days, or two weeks."),
        ("✅ See [the form](https://example.com/a_(b)?c=1) and `max_retries`", "See the form and max_retries"),
        ("期限は**30日**です", "期限は30日です"),
        ("2*3*4 is 24, and Acme® costs .5", "2*3*4 is 24, and Acme® costs .5"),
        ("**Set** `2**8`, 2**8, `__init__` and `*.txt`", "Set 2**8, 2**8, __init__ and *.txt"),
        ("❌ **Phone** support; SSO: ❌", "no: Phone support; SSO: no"),
    ],
)
def test_markup_is_dropped_and_nothing_else(written, plain):
    assert without_markup(written) == plain


@pytest.mark.parametrize("rule", ["|---|:-:|--|\n", ""])
def test_a_row_is_read_with_its_columns(rule):
    table = f"| Plan | Fee | SSO |\n{rule}| **Basic** | $5 | ❌ |\n| Pro | | ✅ |"
    assert read(table) == ["Plan: Basic; Fee: $5; SSO: no.", "Plan: Pro; SSO: yes."]


def test_an_item_stands_under_its_heading_and_lead_in():
    assert read("## Pro plan\nNot covered:\n- theft\n- floods\n\nIt renews yearly.\n## Basic\nIt is free.")[2:] == [
        "Pro plan: Not covered: theft.",
        "Pro plan: Not covered: floods.",
        "Pro plan: It renews yearly.",
        "Basic:",
        "Basic: It is free.",
    ]


def test_an_item_keeps_every_heading_and_lead_in_above_it():
    text = "# Alvex\n## Dose\nTake 5 mg.\n# Borix\n## Dose\nAdults:\n- one\n- If ill:\n  - two\n- three"
    assert [line for line in read(text) if line.endswith(".")] == [
        "Alvex: Dose: Take 5 mg.",
        "Borix: Dose: Adults: one.",
        "Borix: Dose: Adults: If ill: two.",
        "Borix: Dose: Adults: three.",
    ]


def test_a_second_table_has_its_own_columns():
    assert read("| Plan | Fee |\n| Pro | 9 |\n\n| Town | Size |\n| Ulm | 3 |")[1:] == ["Town: Ulm; Size: 3."]


def test_a_json_value_keeps_the_keys_above_it():
    long = "Damage that is caused by flooding of the basement or by sewer backup."
    assert read(json.dumps({"a": {"b": {"c": 1}}, "excluded": [long]})) == ["a: b: c: 1.", f"excluded: {long}"]


def test_wrapped_lines_are_joined_and_fields_are_not():
    assert read("The fee is due\r\nin May.\r\nRate: 5%\r\nTerm: 2 years") == [
        "The fee is due in May.",
        "Rate: 5%.",
        "Term: 2 years.",
    ]


def test_json_is_read_as_fields():
    review = "The soup was cold when it came to the table. The staff did not seem to care."
    text = json.dumps({"name": "Café", "parking": {"valetService": False, "lot": None}, "review": review})
    assert read(text) == [
        "name: Café.",
        "parking: valet Service: no, lot: unknown.",
        "review: The soup was cold when it came to the table.",
        "The staff did not seem to care.",
    ]
    last = outline(text)[-1]
    assert text[last.start : last.end] == "The staff did not seem to care."


_PIECES = st.sampled_from(
    ["|", "---", "\n", "\r\n", "## ", "**", "- ", ":", ". ", "Fee", "5", " ", "✅", "[a](b)", "\\"]
)
_JSON = st.recursive(
    st.none() | st.text() | st.floats(), lambda of: st.lists(of) | st.dictionaries(st.text(), of), max_leaves=6
)


@settings(max_examples=150)
@given(st.lists(_PIECES, max_size=40).map("".join) | _JSON.map(json.dumps))
def test_statements_lie_in_order_in_the_text(text):
    done = 0
    for index, one in enumerate(outline(text)):
        assert done <= one.start < one.end <= len(text)
        assert all(at < index for at in one.under)
        done = one.end
