import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from citetrace.errors import CitetraceError
from citetrace.io.chat import question_of, read_messages

A, B = "Take 10 mg.\n\nNot at night.", "Store it cold."


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize(
    "prompt",
    [
        f"Cite as in [1].\n\n[1] {A}\n[2] {B}\n\nQuestion: Dose?\nAnswer:",
        f"Context: [1]: {A}\n\n[2]: {B}\n\nDose?",
        f"Source 1:\n{A}\nSource 2:\n{B}\nQuery: Dose?",
        f"### Document 1\n{A}\n\n### Document 2\n{B}\n\n**Question:** Dose?",
        f"[Source: 1] {A}\r\n[Source: 2] {B}\r\nDose?",
        f"1. Be brief.\n\nSources:\n1. {A}\n2. {B}\n\nQuestion: Dose?",
        f"<context>\n[1] {A}\n[2] {B}\n</context>\nDose?",
        f"<doc>{A}</doc><doc>{B}</doc> Dose?",
        f"<source id='1' name=\"a.pdf\">{A}</source>\n<source id=2>{B}</source>\nDose?",
        f'<documents><document index="1"><source>a</source><document_content>{A}</document_content></document>'
        f'<document index="2">{B}</document></documents>\n\nDose?',
    ],
)
def test_passages_and_the_question_are_found_in_a_prompt(prompt):
    question, sources = read_messages([user([{"type": "text", "text": prompt}, {"type": "image_url"}])])
    assert (question, [(one["id"], one["text"]) for one in sources]) == ("Dose?", [("1", A), ("2", B)])


@pytest.mark.parametrize(
    "results",
    [
        [A, B],
        [json.dumps([A, B])],
        [json.dumps({"results": [{"content": A, "score": 1}, {"content": B}]})],
        [json.dumps([{"id": 1, "text": A}]), json.dumps([{"page_content": B}])],
        [f"[1] {A}\n[2] {B}"],
    ],
)
def test_tool_results_are_sources(results):
    question, sources = read_messages([user("Dose?"), *({"role": "tool", "content": one} for one in results)])
    assert (question, [(one["id"], one["text"]) for one in sources]) == ("Dose?", [("1", A), ("2", B)])


def test_instructions_and_the_assistants_own_words_are_no_sources_and_the_latest_source_wins():
    history = [{"role": "system", "content": "1. Be brief.\n2. Cite."}, {"role": "assistant", "content": "[1] Hello"}]
    assert read_messages([*history, user("Dose?")]) == ("Dose?", [])
    assert read_messages([user("[1] Old"), user("[1] New\nDose?")])[1] == [{"id": "1", "text": "New"}]


@given(
    st.lists(st.sampled_from(["[1]", "<doc>", "</doc>", "Source 2:", "\n", "?", "Sources:", "1. ", "a", '["', '"]']))
)
def test_any_message_is_read_without_an_error_or_invented_text(pieces):
    text = "".join(pieces)
    for role in ("user", "tool"):
        assert all(one["text"] in text for one in read_messages([{"role": role, "content": text}])[1])


def test_a_history_of_any_framework_gives_its_last_question():
    from langchain_core.messages import AIMessage, HumanMessage

    for history in ([user("Hi"), user("Dose?")], [HumanMessage("Dose?"), AIMessage("So")], [("human", "Dose?")]):
        assert question_of(history) == "Dose?"
    with pytest.raises(CitetraceError, match="a message from the user"):
        question_of([AIMessage("So")])


def test_a_search_that_found_nothing_is_no_source():
    assert read_messages([{"role": "user", "content": "Why?"}, {"role": "tool", "content": "[]"}]) == ("Why?", [])
