"""The proxy, on the ways in which upstreams differ from OpenAI. The request tells the mock what to send."""

import asyncio
import json

import httpx2
import pytest
from server.upstream import ANSWER, A, B

from citetrace.server.chunks import ChunkRelay

GUARDED = f"{A} [1]. {B} [2]."
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
DONE = "data: [DONE]"


def chunk(content=None, beside=None, **choice):
    return "data: " + json.dumps({"choices": [{"index": 0, "delta": {"content": content}} | choice]} | (beside or {}))


STOP = chunk(finish_reason="stop")


@pytest.fixture
def send(guard):
    body = {"model": "m", "messages": [], "citetrace": {"sources": [f"{A}.", f"{B}."]}}
    return lambda **more: guard.post("/v1/chat/completions", json=body | more)


@pytest.fixture
def relay(send):
    """Gives the events, and the contents and last chunk among them."""

    def run(*events):
        got = send(stream=True, events=events).text.split("\n\n")[:-1]
        chunks = [json.loads(one.removeprefix("data: ")) for one in got if one.startswith("data: {")]
        return got, list(filter(None, (one["choices"][0]["delta"].get("content") for one in chunks))), chunks[-1]

    return run


@pytest.mark.parametrize(
    "events",
    [
        [chunk(ANSWER, {"error": None}), chunk(None, {"error": None}, finish_reason="stop"), DONE],
        [chunk(ANSWER, index=None), STOP, DONE],
        [chunk(ANSWER), STOP, f"{DONE} "],
        [chunk(ANSWER, finish_reason="stop"), DONE],
        [f"event: chunk\n{chunk(ANSWER)}", STOP, DONE],
        [chunk([{"type": "output_text", "text": ANSWER}]), STOP, DONE],
    ],
)
def test_the_text_is_guarded_and_the_last_chunk_has_the_result(relay, events):
    got, contents, last = relay(*events)
    assert ("".join(contents), got[-1]) == (GUARDED, DONE)
    assert (last["choices"][0]["finish_reason"], last["citetrace"]["status"]) == ("stop", "flagged")


def test_events_that_are_no_chunks_keep_their_names(relay):
    asides = ["event: ping\ndata: ping", 'event: progress\ndata: {"step":\ndata: 1}']
    got, contents, _ = relay(*asides, chunk(ANSWER), STOP, DONE)
    assert (got[:2], "".join(contents)) == (asides, GUARDED)


def test_a_character_may_be_cut_between_its_halves(relay):
    _, contents, last = relay(chunk(f"{A} \ud83d"), chunk("\ude00 [1]."), STOP, DONE)
    assert ("".join(contents), last["citetrace"]["status"]) == (f"{A} 😀 [1].", "passed")


def test_parts_that_are_not_text_pass_and_token_ids_do_not(relay, send):
    parts = [THOUGHT, {"type": "text", "text": ANSWER}]
    _, (thoughts, *texts), _ = relay(chunk(parts), STOP, DONE)
    assert (thoughts, "".join(texts)) == ([THOUGHT], GUARDED)
    whole = send(whole={"choices": [{"message": {"content": parts}, "token_ids": [7]}]}).json()
    guarded = [THOUGHT, {"type": "text", "text": GUARDED}]
    assert whole["choices"] == [{"message": {"content": guarded}, "token_ids": None}]


def test_a_filtered_choice_needs_no_message(send):
    choices = [{"index": 0, "finish_reason": "content_filter"}]
    reply = send(whole={"choices": choices}).json()
    assert (reply["choices"], reply["citetrace"]["status"]) == (choices, "unchecked")


def test_withheld_text_ends_in_content_filter_though_the_upstream_gave_no_reason(relay):
    _, _, last = relay(chunk(f"{A} [1]. " * 30), DONE)
    assert (last["choices"][0]["finish_reason"], last["citetrace"]["status"]) == ("content_filter", "unchecked")


def test_an_unforeseen_failure_ends_the_stream_with_an_error():
    written = asyncio.Queue()

    async def events():
        yield httpx2.ServerSentEvent()
        raise MemoryError

    asyncio.run(ChunkRelay(None, written.put).run(events()))
    assert json.loads(written.get_nowait().removeprefix(b"data: "))["error"]["type"] == "server_error"
