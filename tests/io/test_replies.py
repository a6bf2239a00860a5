"""Each provider's reply gives the right text, and each citation the right words and source."""

import json
import random

import pytest

from citetrace import CitetraceError
from citetrace.check.answers import Answer
from citetrace.io.shapes import Layout, gather_record, to_record

A, B, C = "The mill grinds rye.", "The café opens at nine.", "The bridge is shut."
ONE, TWO = "Le café ☕ ouvre tôt.", "It grinds rye."
URL = "https://example.org/mill"


def read(record=None, **given):
    return gather_record(record, given, Layout())


def cited(record):
    """List the words of each attribution, with its source's text."""
    return [(one.of(record.answer), getattr(record.source(one.source), "text", None)) for one in record.attributions]


def marked(record):
    return [getattr(record.source(one.source), "text", None) for one in Answer.of(record).parsed.mentions]


def text(words, *citations):
    return {"type": "text", "text": words, "citations": list(citations) or None}


def document(words):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}}


def result(words):
    return {"type": "search_result", "source": URL, "title": "Mill", "content": [{"type": "text", "text": words}]}


def in_document(index, quote="", **more):
    return {"type": "char_location", "document_index": index, "cited_text": quote} | more


def in_result(index, quote=""):
    return {"type": "search_result_location", "search_result_index": index, "cited_text": quote, "source": "kb"}


def fetched(words):
    page = {"type": "web_fetch_result", "url": URL, "content": document(words)}
    return {"type": "web_fetch_tool_result", "tool_use_id": "t", "content": page}


MESSAGES = [
    {"role": "user", "content": [result(C), document(A), text("When?")]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": [result(B)]}]},
]
BOTH = [text(ONE, in_result(1, B)), text(" "), text(TWO, in_document(0, A))]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": MESSAGES, "content": BOTH},
        {"request": {"messages": MESSAGES}, "response": {"type": "message", "content": BOTH}},
        {"documents": [result(C), document(A), *MESSAGES[2]["content"]], "content": BOTH},
        {"documents": [C, B, A], "content": BOTH},
        {"documents": [C, B, A], "messages": MESSAGES, "content": BOTH},
        {"content": BOTH},
    ],
    ids=["messages", "request", "blocks", "plain texts", "texts and messages", "quotations alone"],
)
def test_anthropic_counts_search_results_apart_from_documents(record):
    assert cited(read(record)) == [(ONE, B), (TWO, A)]


def test_a_search_result_past_the_last_is_no_source():
    assert cited(read({"messages": MESSAGES, "content": [text(ONE, in_result(2, B))]})) == [(ONE, None)]


def test_a_fetched_page_counts_after_the_requests_documents():
    content = [text("Looking."), fetched(B), text(ONE, in_document(1, "nine"))]
    for record in (read({"messages": MESSAGES[:1], "content": content}), read(sources=[A], answer=content)):
        assert (record.answer, cited(record), record.sources[-1].url) == (f"Looking.\n\n{ONE}", [(ONE, B)], URL)
    assert cited(read({"content": [fetched(B), text(ONE, in_document(0, A))]})) == [(ONE, A)]


def test_a_pdf_has_the_text_and_pages_that_are_quoted_from_it():
    pdf = {"type": "document", "title": "Guide", "source": {"type": "base64", "data": "JVBERi0="}}
    content = [text(ONE, in_document(0, B, start_page_number=3)), text(TWO, in_document(0, A, start_page_number=2))]
    (source,) = read({"documents": [pdf], "content": content}).sources
    assert (source.title, source.text, source.page_starts) == ("Guide", f"{A}\n\n{B}", (0, 0, len(A) + 2))
    assert read({"documents": [pdf], "content": content[:1]}).sources[0].page == 3


def test_a_library_gives_the_whole_text_of_a_document_that_a_reply_only_names():
    class Library:
        sources = ()
        entry = {"mill.pdf": {"text": A}}.get

    note = {"type": "file_citation", "file_id": "f1", "filename": "mill.pdf", "index": 3}
    record = to_record(
        {"content": [{"type": "output_text", "text": TWO, "annotations": [note]}]}, Layout(library=Library)
    )
    assert cited(record) == [("", A)]


ASIDES = [
    {"type": "mcp_tool_result", "tool_use_id": "t", "is_error": False, "content": [{"type": "text", "text": C}]},
    {"type": "mcp_call", "id": "m", "name": "find", "arguments": "{}", "server_label": "s", "output": C},
    {"type": "function_call_output", "call_id": "c", "output": C},
    {"type": "server_tool_result", "tool_call_id": "t", "status": "success", "output": C},
    {"type": "tool_result", "tool_use_id": "t", "content": C},
    {"type": "compaction", "content": C},
    {"type": "reasoning", "content": [{"type": "reasoning_text", "text": C}]},
    {"type": "non_standard", "value": {"type": "some_new_tool_result", "content": C}},
    {"type": "message", "role": "user", "content": C},
]


@pytest.mark.parametrize("block", ASIDES, ids=lambda block: block["type"])
def test_what_a_tool_or_another_speaker_says_is_not_the_answer(block):
    record = read(sources=[A], answer=[block, text(TWO), block])
    assert (record.answer, len(record.sources)) == (TWO, 1)


def test_tool_output_is_the_source_if_there_is_no_other_and_an_unknown_block_is_checked():
    for block in ASIDES[:5]:
        assert [one.text for one in read({"output": [block, text(TWO)]}).sources] == [C]
    failed = ASIDES[4] | {"is_error": True}
    messages = [{"role": "user", "content": [failed, ASIDES[4]]}, {"role": "tool", "content": json.dumps([B, A])}]
    assert marked(read({"messages": messages, "content": "So [3]. And [1]."})) == [A, C]
    assert read(sources=[A], answer=[{"type": "spoken", "text": TWO}]).answer == TWO


def test_an_annotation_brings_its_content_or_finds_the_given_page():
    def completion(start, end, **more):
        note = {"type": "url_citation", "url_citation": {"url": URL, "start_index": start, "end_index": end} | more}
        return {"choices": [{"message": {"role": "assistant", "content": TWO, "annotations": [note]}}]}

    assert cited(read(completion(0, 14, content=A))) == cited(read(sources=[B], answer=completion(0, 14, content=A)))
    assert cited(read(completion(0, 14, content=A))) == [(TWO, A)]
    assert cited(read(sources=[{"text": B}, {"text": A, "url": URL}], answer=completion(0, 14))) == [(TWO, A)]
    chunks = [{"text": words, "url": URL} for words in (A, B)]
    assert cited(read(sources=chunks, answer=completion(0, 14))) == [(TWO, f"{A}\n\n{B}")]
    assert cited(read(sources=[A], answer=completion(0, 14))) == [(TWO, None)]
    unplaced = read(completion(0, 0, content=A))
    assert (cited(unplaced), unplaced.sources[0].text) == ([], A)


def test_a_source_that_a_reply_adds_does_not_answer_an_invented_marker():
    record = read(sources=[A], answer=[fetched(B), text(f"{ONE} [2]"), text(f" {TWO}", in_document(1))])
    assert marked(record) == [None, B]


def test_cohere_documents_keep_every_key():
    data = {"title": "Mill", "snippet": A, "price": 4, "open": ["Mon"], "url": URL}
    citation = {"start": 3, "end": 9, "text": "grinds"}
    newer = {"content": [text(TWO)], "citations": [citation | {"sources": [{"id": "doc:0", "document": data}]}]}
    older = {"text": TWO, "citations": [citation | {"document_ids": ["doc_0", "doc_0"]}]}
    for record in (
        {"message": newer},
        {"message": newer, "documents": [{"data": data}]},
        older | {"documents": [data | {"id": "doc_0", "rank": "1", "_excludes": ["rank"]}]},
    ):
        assert cited(read(record)) == [("grinds", f'{A}\nprice: 4\nopen: ["Mon"]')]
        assert (read(record).sources[0].title, read(record).sources[0].url) == ("Mill", URL)


def test_coheres_spans_count_in_their_own_block_and_those_of_thoughts_are_dropped():
    def citation(kind, index, document):
        return {"start": 0, "end": 2, "type": kind, "content_index": index, "sources": [{"id": f"doc:{document}"}]}

    content = [{"type": "thinking", "thinking": C}, text(ONE + " "), text(TWO)]
    citations = [
        citation("THINKING_CONTENT", 0, 0),
        citation("PLAN", None, 0),
        citation(None, 0, 0),
        citation("TEXT_CONTENT", 2, 1),
    ]
    assert cited(read(sources=[B, A], answer={"message": {"content": content, "citations": citations}})) == [("It", A)]


def gemini(parts, *segments):
    chunks = [{"retrievedContext": {"text": A, "uri": "gs://docs/mill.pdf", "pageNumber": 4}}, {"web": {"uri": URL}}]
    supports = [{"segment": segment, "groundingChunkIndices": [n]} for n, segment in enumerate(segments)]
    grounding = {"groundingChunks": chunks, "groundingSupports": supports}
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "groundingMetadata": grounding}]}


def test_geminis_offsets_count_bytes_in_a_part():
    parts, size = [{"text": C, "thought": True}, {"text": f"{ONE} "}, {"text": f"{ONE} {TWO}"}], len(ONE.encode())
    segments = {"partIndex": 1, "endIndex": size}, {"partIndex": 2, "startIndex": size + 1, "endIndex": size + 15}
    record = read(gemini(parts, *segments, segments[0]))
    assert (record.answer, cited(record)) == (f"{ONE} {ONE} {TWO}", [(ONE, A), (TWO, ""), (ONE, None)])
    assert [(one.file, one.page, one.url) for one in record.sources] == [
        ("mill.pdf", 4, "gs://docs/mill.pdf"),
        (None, None, URL),
    ]
    streamed = gemini([{"text": f"{ONE} "}, {"text": TWO}], {"startIndex": size + 1, "endIndex": size + 15})
    assert cited(read(streamed)) == [(TWO, A)]
    given = read(sources=[{"text": B, "url": URL}, {"text": f"{C} {A}"}], answer=gemini(parts, *segments))
    assert [one.source for one in given.attributions] == ["2", "1"]


def test_geminis_interactions_count_bytes_too():
    note = {
        "type": "url_citation",
        "url": URL,
        "start_index": len(ONE.encode()) + 1,
        "end_index": len(ONE.encode()) + 15,
    }
    output = {"type": "model_output", "content": [{"type": "text", "text": f"{ONE} {TWO}", "annotations": [note]}]}
    assert cited(read({"steps": [{"type": "user_input", "content": [text(C)]}, output]})) == [(TWO, "")]


def test_a_bedrock_knowledge_base():
    def citation(words, start, *contents):
        about = {"location": {"type": "S3", "s3Location": {"uri": "s3://docs/mill.pdf"}}}
        about["metadata"] = {"x-amz-bedrock-kb-document-page-number": 2.0}
        part = {"textResponsePart": {"text": words, "span": {"start": start, "end": start + len(words) - 1}}}
        return {"generatedResponsePart": part, "retrievedReferences": [about | {"content": one} for one in contents]}

    row = {"type": "ROW", "row": [{"columnName": "grain", "columnValue": "rye"}]}
    citations = [citation(ONE, 0, {"text": B}), citation(TWO, len(ONE) + 2, {"text": B}, row)]
    reply = {"output": {"text": f"{ONE} {TWO}"}, "citations": citations, "sessionId": "s"}
    for record in (read(reply), read({"question": "When?", "response": reply}), read(answer=reply)):
        assert cited(record) == [(ONE, B), (TWO, B), (TWO, "grain: rye")]
        assert [(one.file, one.page) for one in record.sources] == [("mill.pdf", 2)] * 2
    assert read({"output": {"text": C}, "citations": [citation(C, 0)]}).sources == []


def test_bedrocks_converse():
    def citing(words, **location):
        return {"citationsContent": {"content": [{"text": words}], "citations": [{"location": location}]}}

    found = {"toolResult": {"content": [{"searchResult": {"source": URL, "title": "T", "content": [{"text": B}]}}]}}
    messages = [{"role": "user", "content": [found, {"document": {"name": "Mill", "source": {"text": A}}}]}]
    content = [
        {"reasoningContent": {"reasoningText": {"text": C}}},
        citing("It grinds", documentChar={"documentIndex": 0, "start": 0, "end": 5}),
        {"text": ", and "},
        citing("opens", searchResultLocation={"searchResultIndex": 0}),
        {"text": "."},
    ]
    record = read({"messages": messages, "output": {"message": {"role": "assistant", "content": content}}})
    assert (record.answer, cited(record)) == ("It grinds, and opens.", [("It grinds", A), ("opens", B)])


def test_langchains_citations_name_a_source_by_address_title_or_quotation():
    sources = [{"page_content": A, "metadata": {"source": URL}}, {"page_content": B, "metadata": {"title": "Café"}}]
    for told, found in [
        ({"url": URL}, A),
        ({"title": "Café"}, B),
        ({"cited_text": "at\nnine"}, B),
        ({"cited_text": C}, None),
        ({}, None),
    ]:
        note = {"type": "citation", "start_index": 3, "end_index": 9} | told
        answer = [text(f"{ONE} "), {"type": "text", "text": TWO, "annotations": [note]}]
        assert cited(read(sources=sources, answer=answer)) == [("grinds", found)]


@pytest.mark.slow
def test_langchains_own_translations():
    from langchain_core.messages import AIMessage
    from langchain_core.messages.block_translators.google_genai import translate_grounding_metadata_to_citations
    from langchain_core.messages.content import create_citation

    def standard(provider, content):
        return AIMessage(AIMessage(content, response_metadata={"model_provider": provider}).content_blocks)

    blocks = standard("anthropic", [ASIDES[0], fetched(C), *BOTH, text(" So.", in_document(1))])
    assert cited(read({"messages": MESSAGES, "response": blocks})) == [(ONE, B), (TWO, A), (" So.", C)]
    search = {"type": "file_search_call", "id": "s", "results": [{"file_id": "f", "filename": "a.pdf", "text": A}]}
    note = {"type": "file_citation", "file_id": "f", "filename": "a.pdf", "index": 14}
    record = read(answer=standard("openai", [search, {"type": "text", "text": TWO, "annotations": [note]}]))
    assert (record.answer, cited(record)) == (TWO, [("", A)])
    support = {"segment": {"end_index": len(ONE.encode()), "text": ONE}, "grounding_chunk_indices": [0]}
    grounding = {"grounding_chunks": [{"web": {"uri": URL}}], "grounding_supports": [support]}
    notes = translate_grounding_metadata_to_citations(grounding)
    # Its cited_text is the answer's own, which would support anything.
    assert cited(read(answer=AIMessage([{"type": "text", "text": ONE, "annotations": notes}]))) == [(ONE, "")]
    notes = [create_citation(url=URL, start_index=0, end_index=len(ONE), cited_text=ONE, google_ai_metadata={})]
    assert cited(read(answer=AIMessage([{"type": "text", "text": ONE, "annotations": notes}]))) == [(ONE, "")]
    grounding["grounding_chunks"] = [{"retrieved_context": {"text": B}}]
    assert cited(read(answer=AIMessage(ONE, response_metadata={"grounding_metadata": grounding}))) == [(ONE, B)]


@pytest.mark.slow
def test_the_clients_own_objects():
    from anthropic.types.beta import BetaMessage
    from openai.types.responses import Response

    message = BetaMessage.construct(type="message", content=[ASIDES[0], fetched(B), text(ONE, in_document(0, B))])
    assert (read(message).answer, cited(read(message))) == (ONE, [(ONE, B)])
    note = {"type": "url_citation", "url": URL, "title": "Mill", "start_index": 0, "end_index": 14}
    search = {"type": "web_search_call", "results": [{"type": "text_result", "url": URL, "snippet": A}]}
    written = {"type": "message", "content": [{"type": "output_text", "text": TWO, "annotations": [note]}]}
    response = Response.construct(output=[ASIDES[1], search, written])
    assert (read(response).answer, cited(read(response))) == (TWO, [(TWO, A)])


CHUNKS = [
    {"id": f"c{n}", "content": words, "document_name": "a.pdf", "positions": [[7, 0]]} for n, words in enumerate([B, A])
]
POINTS = [f"a.pdf#page=2: {A}", f"b.txt: {B}", f"a.pdf#page=2: {C}"]
PRODUCTS = {
    "dify": {
        "answer": "So [3]. And [2].",
        "metadata": {"retriever_resources": [{"position": 2, "content": B}, {"position": 3, "content": A}]},
    },
    "dify's history": {"answer": "So [2]. And [1].", "retriever_resources": [{"content": B}, {"content": A}]},
    "ragflow": {
        "code": 0,
        "message": "success",
        "data": {"answer": "So [ID:1]. And [ID:0].", "reference": {"chunks": CHUNKS}},
    },
    "ragflow's client": {"role": "assistant", "content": "So [ID:c1]. And [ID:c0].", "reference": CHUNKS},
    "ragflow's agent": {
        "choices": [
            {
                "message": {
                    "content": "So [ID:20]. And [ID:4].",
                    "reference": {"chunks": {"4": CHUNKS[0], "20": CHUNKS[1]}},
                }
            }
        ]
    },
    "open webui": {
        "choices": [{"message": {"content": "So [2]. And [1]."}}],
        "sources": [{"source": {"id": "kb"}, "document": [B, B, A], "metadata": [{"source": name} for name in "bba"]}],
    },
    "older open webui": {
        "content": "So [2]. And [1].",
        "citations": [{"source": {"id": words}, "document": [words], "metadata": [{}]} for words in (B, A)],
    },
    "azure demo": {
        "message": {"content": "So [a.pdf#page=2]. And [b.txt]."},
        "context": {"data_points": {"text": POINTS[:2]}},
    },
    "older azure demo": {"answer": "So [a.pdf#page=2]. And [b.txt].", "data_points": POINTS[:2]},
    "storm": {
        "answer": "So.[2] And.[1]",
        "sources": {
            "url_to_unified_index": {"a": 2, "b": 1},
            "url_to_info": {"a": {"snippets": [A]}, "b": {"snippets": [B]}},
        },
    },
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_products_markers_point_at_its_sources(name):
    assert marked(read(PRODUCTS[name])) == marked(read({"question": "What?", "response": PRODUCTS[name]})) == [A, B]


def test_products_keep_files_and_pages_and_join_a_files_chunks():
    assert [(one.file, one.page) for one in read(PRODUCTS["ragflow"]).sources] == [("a.pdf", 7)] * 2
    first, _ = read({"answer": "", "data_points": POINTS}).sources
    assert (first.text, first.file, first.page) == (f"{A}\n\n{C}", "a.pdf", 2)
    entry = {"source": {"id": "f"}, "document": [B, A], "metadata": [{"source": "a.pdf", "page": n} for n in (1, 0)]}
    (source,) = read(sources=[entry], answer="").sources
    assert (source.text, source.file, source.page_starts) == (f"{A}\n\n{B}", "a.pdf", (0, len(A) + 2))


@pytest.mark.parametrize(
    "other",
    [
        {"reference": [{"content": A}]},
        {"chunks": CHUNKS},
        {"candidates": [{"text": A}]},
        {"steps": [A]},
        {"init_parameters": A},
    ],
)
def test_a_logs_own_fields_are_not_taken_for_a_products(other):
    with pytest.raises(CitetraceError, match="missing field 'answer'"):
        read({"docs": [A]} | other)
    with pytest.raises(CitetraceError, match="missing field 'sources'"):
        read({"text": "So [1]."} | other)


@pytest.mark.parametrize("seed", range(3))
def test_any_conversation_cites_what_was_planted(seed):
    """Documents, search results and asides in any order, and text of any width in bytes."""
    chance = random.Random(seed)
    for _ in range(50):
        blocks, planted = [], []
        for n in range(chance.randint(1, 8)):
            make, cite = chance.choice([(document, in_document), (fetched, in_document), (result, in_result)])
            planted.append((cite(sum(kind is cite for _, kind, _ in planted)), cite, f"Source {n}."))
            block = make(f"Source {n}.")
            blocks.append(chance.choice([block, {"type": "tool_result", "content": [text(C), block]}]))
        chance.shuffle(planted)
        words = ["".join(chance.choices("aé中😀 ", k=chance.randint(1, 9))) + ". " for _ in planted]
        expected = [(one, source) for one, (_, _, source) in zip(words, planted, strict=True)]
        content = [
            one
            for said, (cite, *_) in zip(words, planted, strict=True)
            for one in (chance.choice(ASIDES), text(said, cite))
        ]
        anthropic = read({"messages": [{"role": "user", "content": [one]} for one in blocks], "content": content})
        parts, supports = [{"text": ""}], []
        for n, said in enumerate(words):
            parts += chance.choice([[], [{"text": ""}], [{"text": C, "thought": True}, {"text": ""}]])
            start = len(parts[-1]["text"].encode())
            parts[-1]["text"] += said
            segment = {"part_index": len(parts) - 1, "start_index": start, "end_index": start + len(said.encode())}
            supports.append({"segment": {k: v for k, v in segment.items() if v}, "grounding_chunk_indices": [n]})
        chunks = [{"retrieved_context": {"text": source}} for _, source in expected]
        grounding = {"grounding_chunks": chunks, "grounding_supports": supports}
        google = read({"candidates": [{"content": {"parts": parts}, "grounding_metadata": grounding}]})
        assert anthropic.answer == google.answer == "".join(words)
        assert cited(anthropic) == cited(google) == expected
