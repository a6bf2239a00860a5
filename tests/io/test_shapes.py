"""One answer as each tool holds it gives the verdicts of its native form."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from citetrace import Checker, CitetraceError
from citetrace.io.files import Options, read_records
from citetrace.io.library import open_library
from citetrace.io.records import LabelledRecord, Limits, Record, validate
from citetrace.io.shapes import ROLES, Layout, to_native

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"

QUESTION, FIRST, SECOND = "What?", "The house table window garden.", "The river money forest trunk."
TEXTS, ANSWER, PLAIN = [FIRST, SECOND], f"{FIRST[:-1]} [1]. The drug town firm [2].", f"{FIRST} The drug town firm."
SENTENCES = [FIRST, "The drug town firm."]
CORPUS = [{"docid": "d-a", "segment": FIRST}, {"docid": "d-b", "segment": SECOND}, {"docid": "d-c", "segment": "No."}]
OPAQUE = f"{FIRST[:-1]}【4:0†source】. The drug town firm【4:1†source】."


def opaque(n, file):
    start = OPAQUE.index(f"【4:{n}")
    return {"type": "file_citation", "start_index": start, "end_index": start + 12, "file_citation": {"file_id": file}}


ANTHROPIC = [
    {
        "type": "text",
        "text": text,
        "citations": (cites and [{"type": "char_location", "document_index": cites - 1}]) or None,
    }
    for text, cites in [(FIRST, 1), (" ", 0), (SENTENCES[1], 2)]
]
SHAPES = {
    "ragas": {"user_input": QUESTION, "retrieved_contexts": TEXTS, "response": ANSWER, "reference": "Gold."},
    "ragas with ids": {
        "user_input": QUESTION,
        "retrieved_contexts": TEXTS,
        "retrieved_context_ids": [2, 1],
        "response": f"{FIRST[:-1]} [2]. The drug town firm [1].",
    },
    "older ragas": {"question": QUESTION, "contexts": TEXTS, "answer": ANSWER},
    "deepeval": {"input": QUESTION, "context": ["Gold."], "retrieval_context": TEXTS, "actual_output": ANSWER},
    "alce": {
        "question": QUESTION,
        "answer": "Gold.",
        "docs": [{"id": str(9 - n), "title": "", "text": text} for n, text in enumerate(TEXTS)],
        "output": ANSWER,
    },
    "anthropic": {
        "question": QUESTION,
        "documents": [{"type": "document", "source": {"type": "text", "data": text}} for text in TEXTS],
        "content": ANTHROPIC,
    },
    "cohere": {
        "query": QUESTION,
        "message": {
            "content": [{"type": "text", "text": PLAIN}],
            "citations": [
                {"start": start, "end": start + 5, "sources": [{"id": f"doc:{n}", "document": {"snippet": TEXTS[n]}}]}
                for n, start in [(0, 4), (0, 10), (1, 35)]
            ],
        },
    },
    "older cohere": {
        "query": QUESTION,
        "text": PLAIN,
        "documents": [{"snippet": text} for text in TEXTS],
        "citations": [{"start": at, "end": at + 5, "document_ids": [f"doc_{n}"]} for n, at in enumerate([4, 35])],
    },
    "openai": {
        "input": QUESTION,
        "output": [
            {"type": "file_search_call", "results": [{"file_id": f"f{n}", "text": t} for n, t in enumerate(TEXTS)]},
            {
                "type": "message",
                "content": [
                    {
                        "type": "output_text",
                        "text": PLAIN,
                        "annotations": [
                            {"type": "file_citation", "file_id": f"f{n}", "index": at}
                            for n, at in enumerate([len(FIRST), len(PLAIN)])
                        ],
                    }
                ],
            },
        ],
    },
    "gemini": {
        "question": QUESTION,
        "candidates": [
            {
                "content": {"parts": [{"text": f"{FIRST} "}, {"text": SENTENCES[1]}]},
                "groundingMetadata": {
                    "groundingChunks": [{"retrievedContext": {"text": text}} for text in TEXTS],
                    "groundingSupports": [
                        {"segment": {"partIndex": n, "endIndex": 9}, "groundingChunkIndices": [n]} for n in (0, 1)
                    ],
                },
            }
        ],
    },
    "retrieval qa": {"query": QUESTION, "result": ANSWER, "source_documents": [{"page_content": t} for t in TEXTS]},
    "a grade as result": {"query": QUESTION, "result": "pass", "documents": TEXTS, "output": ANSWER},
    "dify": {"query": QUESTION, "answer": ANSWER, "metadata": {"retriever_resources": [{"content": t} for t in TEXTS]}},
    "openai assistants": {
        "question": QUESTION,
        "sources": [{"id": f"f{n}", "text": text} for n, text in enumerate(TEXTS)],
        "content": [{"type": "text", "text": {"value": OPAQUE, "annotations": [opaque(0, "f0"), opaque(1, "f1")]}}],
    },
}
WITH_LIBRARY = {
    "trec": (
        {
            "topic": QUESTION,
            "references": ["d-b", "d-b", "d-a"],
            "answer": [{"text": text, "citations": [2 - n]} for n, text in enumerate(SENTENCES)],
        },
        CORPUS,
    ),
    "ragtime": (
        {
            "topic": QUESTION,
            "responses": [{"text": t, "citations": {d: 0.5}} for t, d in zip(SENTENCES, ["d-a", "d-b"], strict=True)],
        },
        CORPUS,
    ),
    "ragtruth": (
        {"source_id": 3, "response": ANSWER, "labels": [{"start": 35, "end": 43, "label_type": "Evident Conflict"}]},
        [
            {
                "source_id": "3",
                "source_info": {"question": QUESTION, "passages": f"passage 1:{FIRST}\n\npassage 2:{SECOND}"},
            }
        ],
    ),
    "factum": (
        {"source_id": "3", "response": ANSWER, "labels": [{"start": 31, "end": 32, "label_type": "good"}]},
        [{"source_id": "3", "title": QUESTION, "passages": [{"docid": f"d-{t[4]}", "passage": t} for t in TEXTS]}],
    ),
}


@pytest.fixture(scope="module")
def checker(detector_file):
    return Checker(detector_file)


def verdicts(result):
    return [(one.verdict, one.risk) for one in [*result.citations, *result.claims]]


@pytest.fixture(scope="module")
def native(checker):
    found = verdicts(checker.check(question=QUESTION, sources=TEXTS, answer=ANSWER))
    assert [verdict for verdict, _ in found[:2]] == ["ok", "suspect"]
    return found


def joined(tmp_path, name, shape=Record):
    record, entries = WITH_LIBRARY[name]
    (tmp_path / "in.jsonl").write_text(json.dumps(record))
    (tmp_path / "corpus.jsonl").write_text("\n".join(map(json.dumps, entries)))
    layout = Layout(library=open_library(tmp_path / "corpus.jsonl", Limits(), print))
    return next(read_records(tmp_path / "in.jsonl", shape, Options(layout)))


@pytest.mark.parametrize("name", SHAPES)
def test_records_of_other_tools(checker, native, name):
    assert verdicts(checker.check(SHAPES[name])) == native


@pytest.mark.parametrize("name", WITH_LIBRARY)
def test_records_whose_sources_are_in_another_file(checker, native, tmp_path, name):
    assert verdicts(checker.check(joined(tmp_path, name))) == native
    with pytest.raises(CitetraceError, match="--sources"):
        checker.check(WITH_LIBRARY[name][0])


def test_ragtruths_and_factums_labels_are_read(tmp_path):
    assert [span.of(ANSWER) for span in joined(tmp_path, "ragtruth", LabelledRecord).unsupported_spans] == ["The drug"]
    assert [(one.source, one.support) for one in joined(tmp_path, "factum", LabelledRecord).labels] == [
        ("1", "partial")
    ]


def test_a_text_file_with_a_folder_of_sources(checker, native, tmp_path):
    (tmp_path / "docs").mkdir()
    for name, text in {"1.txt": FIRST, "2.md": SECOND, "10.txt": ""}.items():
        (tmp_path / "docs" / name).write_text(text)
    (tmp_path / "answer.md").write_text(ANSWER)
    layout = Layout(library=open_library(tmp_path / "docs", Limits(), print))
    (record,) = read_records(tmp_path / "answer.md", Record, Options(layout))
    assert verdicts(checker.check(record, question=QUESTION)) == native


@pytest.mark.parametrize(
    "marker", ["[Source: {}]", "(Source {})", "[doc{}]", "[[{}]](a/b)", "[^{}]", "【{}†L1】", "<co>{}</co>"]
)
def test_the_style_of_marker_does_not_change_a_risk(checker, native, marker):
    answer = ANSWER.replace("[1]", marker.format(1)).replace("[2]", marker.format(2))
    assert verdicts(checker.check(question=QUESTION, sources=TEXTS, answer=answer)) == native


@pytest.mark.slow
def test_langchain(checker, native):
    from langchain_core.documents import Document
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.runnables import RunnableLambda, RunnablePassthrough

    documents = [Document(text, id=f"key-{n}") for n, text in enumerate(TEXTS)]
    write = RunnableLambda(lambda state: state["input"]) | FakeListChatModel(responses=[ANSWER])
    chain = RunnablePassthrough.assign(context=lambda _: documents).assign(answer=write) | checker
    assert verdicts(chain.invoke({"input": QUESTION})) == native
    by_key = ANSWER.replace("[1]", "[key-0]").replace("[2]", "[key-1]")
    assert verdicts(checker.check(question=QUESTION, sources=documents, answer=by_key)) == native


@pytest.mark.slow
def test_llamaindex(checker, native):
    from llama_index.core.base.response.schema import Response
    from llama_index.core.schema import NodeWithScore, TextNode

    for texts in (TEXTS, [f"Source 2:\n{SECOND}", f"Source 1:\n{FIRST}"]):
        response = Response(ANSWER, [NodeWithScore(node=TextNode(text=text)) for text in texts])
        assert verdicts(checker.check(response, question=QUESTION)) == native


@pytest.mark.slow
def test_haystack_keeps_the_numbers_of_the_documents_that_it_left_in(checker, native):
    from haystack import Document
    from haystack.components.builders import AnswerBuilder

    documents = [Document(content=text) for text in [FIRST, "Not cited.", SECOND]]
    builder = AnswerBuilder(reference_pattern=r"\[(\d+)\]")
    (answer,) = builder.run(QUESTION, [ANSWER.replace("[2]", "[3]")], documents=documents)["answers"]
    assert len(answer.documents) == 2
    assert verdicts(checker.check(answer)) == verdicts(checker.check(answer.to_dict())) == native


@pytest.mark.slow
def test_the_anthropic_clients_own_objects(checker, native):
    from anthropic.types import Message

    message = Message.construct(content=ANTHROPIC)
    assert verdicts(checker.check(question=QUESTION, sources=TEXTS, answer=message)) == native


def test_a_position_past_the_sources_is_no_such_source(checker):
    result = checker.check(sources=[FIRST], answer=ANTHROPIC)
    assert [(c.verdict, c.start, c.marker) for c in result.citations] == [
        ("ok", None, None),
        ("no_such_source", None, None),
    ]


@pytest.mark.parametrize(
    ("keys", "answer", "ids"),
    [
        (["100", "205"], "Take 100 mg [1].", ["1", "2"]),
        (["2", "1"], "Take it [1].", ["2", "1"]),
        (["x1", "x2"], "Take it [Source: x2].", ["x1", "x2"]),
        (["x1", "x2"], "Take it [x2.pdf].", ["x1.pdf", "x2.pdf"]),
    ],
)
def test_a_stores_keys_and_file_names_count_only_where_they_are_cited(keys, answer, ids):
    documents = [{"page_content": "Text", "id": key, "metadata": {"source": f"in/{key}.pdf"}} for key in keys]
    assert [source["id"] for source in to_native({"context": documents, "answer": answer}, Layout())["sources"]] == ids


def test_two_candidates_for_the_answer_are_not_guessed_between(checker):
    with pytest.raises(CitetraceError, match="either 'response' or 'output'"):
        checker.check({"documents": TEXTS, "response": "A [1].", "output": "B [1]."})


KEYS = [name for names in ROLES.values() for name in names]
KEYS += ["text", "type", "content", "citations", "annotations", "start", "end", "index", "file_id", "document_index"]
KEYS += ["node", "meta", "data", "references", "labels", "source_id", "label_type", "retrieved_context_ids", "url"]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.sampled_from(["", "a", "['a", "[1]", "{'a': 1}"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100)
@given(st.sampled_from(list(SHAPES.values())), st.dictionaries(st.sampled_from(KEYS), JSON, max_size=3))
def test_any_json_is_a_record_or_a_short_error(record, changes):
    try:
        assert isinstance(validate(to_native(record | changes, Layout()), Record).answer, str)
    except CitetraceError as error:
        assert len(str(error)) < 400  # noqa: PT017
