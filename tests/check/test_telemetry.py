"""Each check has one span, under the caller's, and without text unless asked."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from citetrace import Checker, CitetraceError
from citetrace.check.answers import DEFAULT_PARSER
from citetrace.check.checker import check_in_steps
from citetrace.server.app import create_app
from citetrace.server.guards import Policy
from citetrace.server.service import Admission

SOURCES = ["The house table window garden.", "The river money forest trunk."]
DELTAS = [
    "The house table window garden [1]. ",
    "The river money forest trunk [7]. ",
    "It has 9 trees. ",
    "It is a house [1].",
]
RECORD = {"id": "a", "question": "Which house?", "sources": SOURCES, "answer": "".join(DELTAS), "user": {"in": "house"}}


@pytest.fixture(scope="module")
def checker(verifier_file):
    return Checker(verifier_file, keep="user", keep_text=True)


@pytest.fixture
def spans(monkeypatch):
    """The finished spans of checks. The provider is patched in, since it can be set only once in a process."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    monkeypatch.delenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", raising=False)
    return lambda: [span for span in exporter.get_finished_spans() if span.name == "citetrace.check"]


def within(name):
    return trace.get_tracer("test").start_as_current_span(name)


def parents(spans):
    return [span.parent and span.parent.span_id for span in spans()]


def test_a_span_has_the_status_score_and_counts_and_text_only_if_asked(checker, spans, monkeypatch):
    result = checker.check(RECORD)
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    checker.check(RECORD)
    plain, asked = spans()
    expected = {"id": "a", "status": "flagged", "score": result.score, "citations.total": 3, "claims.total": 4}
    expected |= {"claims.uncited": 1, "citations.flagged": sum(one.verdict != "ok" for one in result.citations)}
    assert {name: plain.attributes[f"citetrace.{name}"] for name in expected} == expected
    assert "house" not in plain.to_json()
    assert asked.attributes["citetrace.marked"] == result.marked
    assert json.loads(asked.attributes["citetrace.meta.user"]) == RECORD["user"]


def test_an_error_is_named_without_its_message(checker, spans):
    bad = RECORD | {"sources": [{"id": "house", "text": "A."}] * 2}
    with pytest.raises(CitetraceError, match="house"):
        checker.check(bad)
    list(checker.check_many([bad]))
    assert [(span.status.is_ok, span.attributes["error.type"]) for span in spans()] == [(False, "CitetraceError")] * 2
    assert not any("house" in span.to_json() for span in spans())


def test_each_thread_is_the_parent_of_its_own(checker, spans):
    def work(name):
        with within(name) as parent:
            checker.check(RECORD, id=name)
        return name, parent.context.span_id

    with ThreadPoolExecutor(2) as pool:
        expected = dict(pool.map(work, "xyz"))
    assert {span.attributes["citetrace.id"]: span.parent.span_id for span in spans()} == expected


def test_each_task_is_the_parent_of_its_own(checker, spans):
    async def work(name):
        with within(name) as parent:
            await checker.acheck(RECORD, id=name)
        return name, parent.context.span_id

    async def together():
        return dict(await asyncio.gather(*map(work, "xyz")))

    expected = asyncio.run(together())
    assert {span.attributes["citetrace.id"]: span.parent.span_id for span in spans()} == expected


def test_the_servers_spans_join_the_callers_trace(checker, spans):
    service = SimpleNamespace(checker=checker, checks=Admission(1, 1), parser=DEFAULT_PARSER)
    headers = {"traceparent": f"00-{7:032x}-{8:016x}-01"}
    with TestClient(
        create_app(lambda: service, Policy(False, None, 10**6)), "http://localhost", headers=headers
    ) as client:
        assert client.post("/v1/check", json=RECORD).status_code == 200
        with client.websocket_connect("ws://localhost/v1/stream") as socket:
            for message in [{"sources": SOURCES}, *DELTAS, None]:
                socket.send_json(message)
            while not socket.receive_json()["result"]:
                pass
    assert [(span.context.trace_id, span.attributes["citetrace.status"]) for span in spans()] == [(7, "flagged")] * 2


def test_many_have_a_span_each_under_the_span_that_asked(checker, spans):
    with within("asks") as parent:
        results = checker.check_many([RECORD, {}, RECORD])
    with within("reads") as reader:
        assert [trace.get_current_span() for _ in results] == [reader] * 3
    assert parents(spans) == [parent.context.span_id] * 3
    assert sorted(span.attributes["citetrace.status"] for span in spans()) == ["error", "flagged", "flagged"]


def test_a_check_in_steps_has_one_span(checker, spans):
    assert list(check_in_steps(checker, DEFAULT_PARSER.answer(RECORD)))[-1][0] == 1
    assert [span.attributes["citetrace.claims.total"] for span in spans()] == [4]


def test_a_stream_has_one_span_even_if_it_is_left(checker, spans):
    async def deltas():
        for delta in DELTAS:
            yield delta

    async def read(stream):
        return [trace.get_current_span() async for _ in stream]

    with within("asks") as parent:
        whole, left = (checker.stream(DELTAS, sources=SOURCES) for _ in range(2))
        later = checker.astream(deltas(), sources=SOURCES)
    seen = [trace.get_current_span() for _ in whole] + asyncio.run(read(later))
    with left:
        next(left)
    assert len(seen) > 2
    assert set(seen) == {trace.INVALID_SPAN}
    assert parents(spans) == [parent.context.span_id] * 3
    assert [span.attributes["citetrace.status"] for span in spans()] == ["flagged", "flagged", "stopped"]
    assert spans()[0].attributes["citetrace.claims.total"] == 4
