"""The official OpenAI client, through the proxy, to a mock upstream."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
from fastapi.testclient import TestClient
from server.upstream import ANSWER, CALL, USAGE, A, B

from citetrace import Result
from citetrace.cli import options
from citetrace.server.app import create_app
from citetrace.server.guards import Policy
from citetrace.server.proxy import Proxy
from citetrace.server.service import Service
from citetrace.server.upstream import Upstream

SOURCES = [f"{A}.", f"{B}."]
GUARDED = f"{A} [1]. {B} [2]."
QUESTION = [{"role": "user", "content": "What?"}]
TOO_LONG = f"{A} [1]. " * 30
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def llm(guard):
    headers = {"X-API-Key": "own-secret"}
    return openai.OpenAI(
        base_url=f"{guard.base_url}/v1", api_key="their-secret", default_headers=headers, max_retries=0
    )


def ask(llm, stream, model="m", messages=QUESTION, citetrace=None, **body):
    """Give the text, the last reply or chunk with choices, and the last of all."""
    body |= {"citetrace": {"sources": SOURCES} if citetrace is None else citetrace}
    reply = llm.chat.completions.create(model=model, messages=messages, stream=stream, extra_body=body)
    if not stream:
        return reply.choices[0].message.content, reply, reply
    chunks = list(reply)
    with_choices = [chunk for chunk in chunks if chunk.choices]
    assert not any(hasattr(chunk, "citetrace") for chunk in with_choices[:-1])
    text = "".join(one.delta.content or "" for chunk in with_choices for one in chunk.choices if not one.index)
    return text, with_choices[-1], chunks[-1]


@both_ways
def test_the_text_is_guarded_and_all_else_passes(llm, upstream, stream):
    text, reply, last = ask(llm, stream, temperature=0.5, novel={"a": None})
    result = Result.model_validate(reply.citetrace)
    assert (text, result.text("drop"), result.status) == (GUARDED, GUARDED, "flagged")
    assert (reply.choices[0].finish_reason, reply.vendor, last.usage.to_dict()) == ("stop", {"x": 1}, USAGE)
    assert reply.choices[0].logprobs is None  # they would show the dropped words
    sent = {"model": "m", "messages": QUESTION, "stream": stream, "temperature": 0.5, "novel": {"a": None}}
    assert upstream.seen[-1][::2] == ("/v1/chat/completions", sent)


@both_ways
def test_with_only_its_base_url_changed_a_client_has_its_messages_read(llm, stream):
    messages = [{"role": "system", "content": f"Answer from these.\n\n[1] {A}.\n[2] {B}."}, *QUESTION]
    reply = llm.chat.completions.create(model="m", messages=messages, stream=stream)
    parts = [one.delta for chunk in reply for one in chunk.choices] if stream else [reply.choices[0].message]
    assert "".join(part.content or "" for part in parts) == GUARDED


def test_the_readmes_example_runs(llm, capsys):
    code = re.search(r"(?s)```py\n.*?import OpenAI\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text())[1]
    exec(code, {"OpenAI": lambda **_: llm})
    assert capsys.readouterr().out == "flagged\n"  # the mock's answer has nothing to do with these sources


@both_ways
def test_each_of_several_choices_is_guarded(llm, stream):
    text, reply, _ = ask(llm, stream, citetrace={"sources": SOURCES, "on_flag": "mark"}, n=2)
    assert "quietly [1]. [unverified]" in text
    assert reply.citetrace_choices == [reply.citetrace] * 2


@both_ways
@pytest.mark.parametrize("body", [{"citetrace": {}}, {"response_format": {"type": "json_object"}}])
def test_what_cannot_be_checked_passes_and_says_so(llm, stream, body):
    text, reply, _ = ask(llm, stream, **body)
    assert (text, reply.citetrace["status"], bool(reply.choices[0].logprobs)) == (ANSWER, "unchecked", True)


def test_a_tool_call_passes(llm):
    _, whole, _ = ask(llm, False, "tool")
    with llm.chat.completions.stream(model="tool", messages=QUESTION, extra_body={"citetrace": {"sources": A}}) as s:
        streamed = s.get_final_completion()
    for choice in (whole.choices[0], streamed.choices[0]):
        (call,) = choice.message.tool_calls
        assert (choice.finish_reason, call.function.arguments) == ("tool_calls", CALL["function"]["arguments"])
    assert whole.citetrace["status"] == "unchecked"


@both_ways
@pytest.mark.parametrize("status", [429, 500])
def test_the_upstreams_errors_pass(llm, stream, status):
    with pytest.raises(openai.APIStatusError) as refusal:
        ask(llm, stream, str(status))
    reply = refusal.value.response
    assert (reply.status_code, reply.headers["retry-after"], reply.json()) == (
        status,
        "7",
        {"error": {"message": "no"}},
    )


@pytest.mark.parametrize(("model", "cause"), [("307", "redirect"), ("page", "not a chat completion")])
def test_a_redirect_is_not_followed_and_what_is_no_completion_is_not_passed(llm, upstream, model, cause):
    before = len(upstream.seen)
    with pytest.raises(openai.InternalServerError, match=f"502.*{cause}"):
        ask(llm, False, model)
    assert len(upstream.seen) == before + 1


def test_a_stream_that_is_cut_gives_what_was_checked_and_then_an_error(llm):
    chunks, body = [], {"citetrace": {"sources": SOURCES}}
    with pytest.raises(openai.APIError, match="ended before the answer did"):
        chunks.extend(llm.chat.completions.create(model="cut", messages=QUESTION, stream=True, extra_body=body))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == f"{A} [1]."
    assert (chunks[-1].citetrace["status"], chunks[-1].choices[0].finish_reason) == ("flagged", None)


def test_a_sentence_comes_before_the_end_and_a_client_that_leaves_frees_the_upstream(llm, upstream):
    body = {"citetrace": {"sources": SOURCES}}
    with llm.chat.completions.create(model="waits", messages=QUESTION, stream=True, extra_body=body) as chunks:
        assert next(filter(None, (chunk.choices[0].delta.content for chunk in chunks))) == f"{A} [1]."
    assert upstream.abandoned.wait(60)


@both_ways
def test_if_checking_fails_the_text_is_withheld(llm, stream):
    text, reply, _ = ask(llm, stream, answer=TOO_LONG)
    assert (text.count(A) <= 20 * stream, reply.choices[0].finish_reason) == (True, "content_filter")
    assert (reply.citetrace["status"], "limit of 20" in reply.citetrace["error"]) == ("unchecked", True)


@pytest.fixture(scope="module")
def lenient(upstream, detector_file):
    """Makes a proxy with --on-error pass."""
    given = dict.fromkeys(options._FOR_CHECKER) | {"detector": detector_file, "device": "cpu", "attention_mb": 64}
    service = Service(options.checker_arguments(given | {"most": ["sentences=3"]}), queue=1)
    policy = Policy(False, None, 10**6)
    return lambda: TestClient(create_app(lambda: service, policy, Proxy(Upstream(upstream.url, None), "drop", "pass")))


def test_messages_that_cannot_be_read_are_a_failure_of_checking(lenient, guard):
    body = {"model": "m", "messages": [*QUESTION, {"role": "tool", "content": json.dumps(["a"] * 2001)}]}
    reply = lenient().post("/v1/chat/completions", json=body).json()
    assert (reply["choices"][0]["message"]["content"], reply["citetrace"]["status"]) == (ANSWER, "unchecked")
    assert "limit of 2,000" in reply["citetrace"]["error"]
    assert guard.post("/v1/chat/completions", json=body).status_code == 422


@both_ways
def test_or_it_is_passed_whole(lenient, stream):
    body = {"model": "m", "messages": QUESTION, "answer": TOO_LONG, "stream": stream, "citetrace": {"sources": SOURCES}}
    reply = lenient().post("/v1/chat/completions", json=body).text
    chunks = [json.loads(one.removeprefix("data: ")) for one in reply.split("\n\n") if "{" in one]
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    assert "".join((one.get("delta") or one.get("message", {})).get("content", "") for one in choices) == TOO_LONG
    assert (choices[-1]["finish_reason"], "passed unchecked" in reply) == ("stop", True)


def test_only_the_clients_key_is_forwarded_and_none_is_logged(llm, guard, upstream):
    assert [model.id for model in llm.models.list()] == ["m"]
    assert upstream.seen[-1][1]["authorization"] == "Bearer their-secret"
    assert guard.get("/v1/models", headers={"x-api-key": "", "authorization": "bEARER own-secret"}).status_code == 200
    assert "authorization" not in upstream.seen[-1][1]
    assert not any("own-secret" in str(headers) for _, headers, _ in upstream.seen)
    assert "secret" not in guard.log.read_text()


@pytest.mark.parametrize("given", [{"sources": [5]}, {"source": []}, {"on_flag": "hide"}])
def test_bad_options_are_refused_before_the_upstream_is_asked(llm, upstream, given):
    before = len(upstream.seen)
    with pytest.raises(openai.UnprocessableEntityError):
        ask(llm, True, citetrace=given)
    assert len(upstream.seen) == before


def test_streams_at_once_do_not_mix(llm):
    answers = [f"{A} [1]. " * count + f"{B} [2]." for count in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda answer: ask(llm, True, answer=answer)[0], answers)) == answers


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--upstream", "localhost:8080"], "must be a base URL"),
        (["--upstream", "http://me:pw@localhost/v1"], "not in its URL"),
        (["--on-flag", "drop"], "of an --upstream"),
    ],
)
def test_bad_usage_is_named(citetrace, arguments, message):
    status, _, err = citetrace("serve", *arguments)
    assert (status, message in err) == (2, True)
