import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from citetrace import Checker, Trace

CLAIM = "The house table window garden book water"
RECORD = {"id": "a", "sources": [f"{CLAIM}.", "The river money forest trunk."], "answer": f"{CLAIM} [2]."}
LONG_TRACE = {"prompt": " ".join(f"word{n}" for n in range(60))}


def metric(client, name, **headers):
    found = re.search(re.escape(name) + r" (\S+)", client.get("/metrics", headers=headers).text)
    return float(found[1]) if found else 0


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


def sent(client, route, body, *headers):
    """A connection on which a request was sent, and whose answer nobody reads yet."""
    content = json.dumps(body)
    lines = [f"POST {route} HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    lines += headers or [f"Content-Length: {len(content)}"]
    connection = socket.create_connection((client.base_url.host, client.base_url.port))
    connection.sendall("\r\n".join([*lines, "", content]).encode())
    return connection


def test_health_says_loading_and_then_ready(client):
    assert (client.health[0], client.health[-1]) == (503, 200)
    assert client.get("/health").json()["status"] == "ready"


def test_requests_at_once_get_the_results_that_they_get_alone(client, detector_file):
    records = [RECORD | {"answer": f"{CLAIM[: 12 + cut]} [1, 2]."} for cut in range(16)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda record: client.post("/v1/check", json=record).json(), records))
    checker = Checker(detector_file)
    close = {"parse_float": lambda text: pytest.approx(float(text), abs=2e-4)}
    assert answers == [json.loads(checker.check(record).to_json(), **close) for record in records]
    assert metric(client, 'citetrace_requests_total{route="/v1/check",status="200"}') >= 16


def test_explain_gives_a_trace_of_a_prompt_or_a_citation(client):
    by_prompt = client.post("/v1/explain", json={"prompt": "The founder of the firm is", "raw": True})
    assert len(Trace.model_validate_json(by_prompt.text).layers) == 3
    assert client.post("/v1/explain", json={"record": RECORD, "citation": 1}).json()["citation"]["source"] == "2"
    assert {"/v1/check", "/v1/explain", "/health"} <= client.get("/openapi.json").json()["paths"].keys()


def test_explain_counts_citations_as_check_does(serving):
    record = {"sources": ["A tree.", "A car."], "answer": "It is old [1]. It is green <2>."}
    with serving("--marker", r"<(\d)>") as client:
        (checked,) = client.post("/v1/check", json=record).json()["citations"]
        traced = client.post("/v1/explain", json={"record": record, "citation": 1}).json()["citation"]
        assert traced["source"] == checked["source"] == "2"
        absent = client.post("/v1/explain", json={"record": record, "citation": 2})
        assert (absent.status_code, "there is no citation 2" in absent.json()["detail"]) == (422, True)


@pytest.mark.parametrize(
    ("route", "body", "detail"),
    [
        ("check", '{"answer": "SECRET"}', "missing field 'sources'"),
        ("check", '{"answer": "SECRET", "sources": [{"text": 5}]}', "field 'sources[0].text'"),
        ("check", '{"answer": "\\ud800", "sources": []}', "field 'answer'"),
        ("check", json.dumps({"answer": "SECRET" + "[1-999]" * 9, "sources": []}), "for citations"),
        ("check", '{"SECRET', "broken JSON"),
        ("check", b'{"SECRET\xff": 1}', "byte 9 is not UTF-8"),
        pytest.param("check", "[" * 9000, "nested too deeply", id="deep"),
        pytest.param("check", '{"answer": "", "sources": [], "x": ' + "[" * 60 + "]" * 60 + "}", "nesting", id="61"),
        ("check", "[]", "send one JSON object"),
        ("explain", '{"prompt": "SECRET", "model": "gpt2"}', "field 'model'"),
        ("explain", '{"prompt": "SECRET", "trigger": ["absent"]}', "trigger word"),
        ("explain", "{}", "give either 'prompt'"),
    ],
)
def test_bad_input_names_its_field_and_is_not_logged(client, route, body, detail):
    response = client.post(f"/v1/{route}?SECRET", content=body, headers={"content-type": "application/json"})
    assert (response.status_code, detail in response.json()["detail"]) == (422, True)
    assert f"/v1/{route} 422" in client.log.read_text()
    assert "SECRET" not in client.log.read_text()


def test_an_oversized_body_is_refused_unread(client):
    with sent(client, "/v1/check", {}, "Content-Length: 999999999") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    chunks = iter([b" " * 60_000] * 2)
    assert client.post("/v1/check", content=chunks, headers={"content-type": "application/json"}).status_code == 413


def test_other_sites_cannot_reach_it_through_a_browser(client):
    assert client.get("/health", headers={"host": "rebound.example"}).status_code == 400
    assert client.post("/v1/check", json=RECORD, headers={"origin": "http://a.example"}).status_code == 403


def test_a_trace_holds_up_no_check_and_is_dropped_with_its_client(client):
    waiting = 'citetrace_waiting{lane="explain"}'
    connections = [sent(client, "/v1/explain", LONG_TRACE) for _ in range(2)]
    wait_until(lambda: metric(client, waiting) == 1)
    connections += [sent(client, "/v1/explain", LONG_TRACE) for _ in range(3)]
    wait_until(lambda: metric(client, waiting) == 4)
    refused = client.post("/v1/explain", json=LONG_TRACE)
    assert (refused.status_code, int(refused.headers["retry-after"]) >= 1) == (429, True)
    assert client.post("/v1/check", json=RECORD).status_code == 200
    for connection in connections:
        connection.close()
    wait_until(lambda: metric(client, 'citetrace_requests_total{route="/v1/explain",status="499"}') == 5)
    assert metric(client, waiting) == 0


def test_any_other_address_needs_a_key(citetrace):
    status, _, err = citetrace("serve", "--host", "192.0.2.1")
    assert (status, "set CITETRACE_API_KEY" in err) == (2, True)


def test_a_key_is_required_once_set_and_sigterm_finishes_what_was_accepted(serving):
    with serving(CITETRACE_API_KEY="open sesame") as client, ThreadPoolExecutor() as pool:
        assert [client.get(path, headers={"x-api-key": "no"}).status_code for path in ("/", "/metrics")] == [200, 401]
        key = {"authorization": "Bearer open sesame"}
        prompt = {"prompt": "Anna walked in the old green forest and found a small"}
        traces = [pool.submit(client.post, "/v1/explain", json=prompt, headers=key) for _ in range(3)]
        wait_until(lambda: metric(client, 'citetrace_waiting{lane="explain"}', **key) == 2)
        client.process.terminate()
        assert [trace.result().status_code for trace in traces] == [200] * 3
        assert client.process.wait() == 0
