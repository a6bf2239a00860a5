"""The recipes in examples/, with each framework's own stand-in for a model."""

import asyncio
import runpy
import threading
from pathlib import Path

import pytest
from server.upstream import ANSWER, A, B

from citetrace import Checker, CitetraceError

pytestmark = pytest.mark.slow
SOURCES, GUARDED = [f"{A}.", f"{B}."], f"{A} [1]. {B} [2]."


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / f"examples/with_{name}.py"))


@pytest.fixture(scope="module")
def checker(detector_file):
    return Checker(detector_file)


def test_langchain_keeps_streaming(checker):
    from langchain_core.documents import Document
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.runnables import RunnableLambda

    retriever = RunnableLambda(lambda _: list(map(Document, SOURCES)))
    chain = example("langchain")["guarded_chain"](retriever, FakeListChatModel(responses=[ANSWER]), checker)

    async def collect():
        return [chunk async for chunk in chain.astream({"question": "What?"})]

    for chunks in (list(chain.stream({"question": "What?"})), asyncio.run(collect())):
        assert [chunk["answer"] for chunk in chunks if chunk.get("answer")] == [f"{A} [1].", f" {B} [2]."]
        assert chunks[-1]["citetrace"].status == "flagged"
    whole = chain.invoke({"question": "What?"})
    assert (whole["answer"], whole["question"], len(whole["context"])) == (GUARDED, "What?", 2)


def test_the_step_guards_retrieval_qas_result(detector_file):
    reply = {"query": "What?", "result": "The house [7].", "source_documents": ["The house."]}
    assert Checker(detector_file).as_runnable().invoke(reply)["result"] == "The house [1]."


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([{"output": "markdown", "context": SOURCES}, {"answer": ANSWER}], "both 'output' and 'answer'"),
        ([{"context": SOURCES, "answer": {"claims": [ANSWER]}}], "must be text"),
    ],
)
def test_langchain_refuses_an_answer_that_it_would_miss(checker, chunks, message):
    with pytest.raises(CitetraceError, match=message):
        list(checker.as_runnable().transform(iter(chunks)))


def test_langchain_takes_any_spelling_and_warns_of_what_came_too_late(checker):
    chunks = [{"sourceDocuments": SOURCES[:1]}, {"Answer": ANSWER}, {"sourceDocuments": SOURCES[1:], "Query": "What?"}]
    *_, last = checker.as_runnable().transform(iter(chunks))
    assert [warning.split()[4] for warning in last["citetrace"].warnings[-2:]] == ["sources", "question"]
    assert not any(
        "too late" in one for one in checker.as_runnable().invoke(chunks[1] | chunks[2])["citetrace"].warnings
    )


def test_a_reader_who_leaves_a_langchain_stream_stops_the_writer(checker):
    ended, written = threading.Event(), []

    def chunks():
        try:
            yield {"context": SOURCES}
            while len(written) < 100:
                written.append(1)
                yield {"answer": f"{A} [1]. "}
        finally:
            ended.set()

    stream = checker.as_runnable().transform(chunks())
    next(chunk for chunk in stream if "answer" in chunk)
    stream.close()
    assert ended.wait(60)
    assert len(written) < 10


def test_llamaindex(checker):
    from llama_index.core.llms import CompletionResponse, MockLLM
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode

    class Retriever(BaseRetriever):
        def _retrieve(self, _):
            return [NodeWithScore(node=TextNode(text=text)) for text in SOURCES]

    class Writer(MockLLM):
        def stream_complete(self, *_, **__):
            return (CompletionResponse(text="", delta=character) for character in ANSWER)

    assert "".join(example("llamaindex")["guarded_answer"](Retriever(), Writer(), checker, "What?")) == GUARDED


def test_haystack(checker, monkeypatch):
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "False")
    from haystack import Document
    from haystack.dataclasses import ChatMessage

    guard = example("haystack")["CitationGuard"](checker)
    given = guard.run("What?", [Document(content=text) for text in SOURCES], [ChatMessage.from_assistant(ANSWER)])
    assert (given["text"], given["result"].status) == (GUARDED, "flagged")


def test_fastapi(checker):
    from fastapi.testclient import TestClient

    async def write(*_):
        for character in ANSWER:
            yield character

    app = example("fastapi")["create_app"](lambda _: asyncio.sleep(0, SOURCES), write, checker)
    assert "quietly [1]. [unverified] " in TestClient(app).get("/ask", params={"question": "What?"}).text


def test_litellm(guard, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # or it fetches one
    monkeypatch.setenv("CITETRACE_URL", str(guard.base_url))
    monkeypatch.setenv("CITETRACE_API_KEY", "own-secret")
    import litellm

    guardrail = example("litellm")["CitationGuard"](guardrail_name="citetrace", default_on=True)
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": "What?"}], "mock_response": ANSWER}
    data = request | {"metadata": {"sources": SOURCES}}

    async def both():
        whole = await guardrail.async_post_call_success_hook(data, None, await litellm.acompletion(**request))
        stream = await litellm.acompletion(**request, stream=True)
        return whole, [one async for one in guardrail.async_post_call_streaming_iterator_hook(None, stream, data)]

    whole, chunks = asyncio.run(both())
    assert whole.choices[0].message.content == "".join(one.choices[0].delta.content or "" for one in chunks) == GUARDED
    assert chunks[-1].choices[0].finish_reason == "stop"
