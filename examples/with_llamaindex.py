"""Guard the stream of LlamaIndex's citation engine. `checker` is a `Checker` or a `Client`."""

from llama_index.core.query_engine import CitationQueryEngine


def guarded_answer(retriever, llm, checker, question):
    response = CitationQueryEngine.from_args(None, retriever=retriever, llm=llm, streaming=True).query(question)
    return checker.stream(response.response_gen, sources=response.source_nodes, question=question, on_flag="drop")
