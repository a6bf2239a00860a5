import asyncio
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest
from server.upstream import ANSWER, A, B

from citetrace import Checker, CitetraceError, Client

RECORD = {"question": [("system", "Be brief."), ("user", "What?")], "sources": [f"{A}.", f"{B}."], "answer": ANSWER}
PACKAGE = Path(__file__).parents[2] / "client"


@pytest.fixture
def remote(guard):
    return Client(str(guard.base_url), api_key="own-secret")


def test_it_gives_the_checkers_result_in_each_way(remote, guard, detector_file):
    local = Checker(detector_file).check(**RECORD)
    stream = remote.stream(ANSWER, sources=RECORD["sources"], question=RECORD["question"], on_flag="drop")
    assert "".join(stream) == stream.result.text("drop") == local.text("drop") == f"{A} [1]. {B} [2]."
    for result in (remote.check(RECORD), remote.check(**RECORD), asyncio.run(remote.acheck(**RECORD))):
        assert result.model_dump() == guard.post("/v1/check", json=RECORD).json()
        assert (result.text(), result.status) == (local.text(), local.status)


def test_a_stream_releases_early_and_closes_its_deltas(remote):
    released, closed = threading.Event(), threading.Event()

    def deltas():
        try:
            yield f"{A} [1]. The river "
            assert released.wait(60)
            while True:
                yield " "
        finally:
            closed.set()

    with remote.stream(deltas(), sources=RECORD["sources"]) as stream:
        assert next(stream) == f"{A} [1]."
    released.set()
    assert closed.wait(60)


@pytest.mark.parametrize(
    ("key", "answer", "message"), [("no", ANSWER, "401: The API key is wrong"), ("own-secret", f"{A}. " * 30, "limit")]
)
def test_a_refusal_is_raised_with_its_cause(guard, key, answer, message):
    client = Client(str(guard.base_url), api_key=key)
    with pytest.raises(CitetraceError, match=message):
        client.check(sources=A, answer=answer)
    with pytest.raises(CitetraceError, match=message):
        list(client.stream([answer], sources=A))


def test_an_error_in_the_deltas_is_raised(remote):
    with pytest.raises(ZeroDivisionError):
        list(remote.stream((str(1 / n) for n in (1, 0)), sources=A))


class Deltas:
    """An API's stream, which only `close` ends. It raises the items that are errors, and hangs at "…"."""

    def __init__(self, *items):
        self.items, self.closed = items, False

    def __iter__(self):
        return iter(self.items)

    async def __aiter__(self):
        for item in self.items:
            if isinstance(item, BaseException):
                raise item
            yield await asyncio.Future() if item == "…" else item

    def close(self):
        self.closed = True


async def read_all(client, deltas, texts=None):
    async with client.astream(deltas, sources=RECORD["sources"], on_flag="drop") as stream:
        async for text in stream:
            if texts:
                texts.put_nowait(text)
    return stream


def test_astream_gives_the_text_and_the_result_of_check(remote):
    texts = asyncio.Queue()
    stream = asyncio.run(read_all(remote, Deltas(*ANSWER), texts))
    assert [texts.get_nowait() for _ in range(texts.qsize())] == [f"{A} [1].", f" {B} [2]."]
    assert (stream.result, stream.checked) == (remote.check(sources=RECORD["sources"], answer=ANSWER), len(ANSWER))


def test_cancelling_astream_closes_the_deltas_and_leaves_no_task(remote):
    async def cancel():
        deltas, texts = Deltas(f"{A} [1]. The river ", "…"), asyncio.Queue()
        reading = asyncio.create_task(read_all(remote, deltas, texts))
        assert await texts.get() == f"{A} [1]."
        reading.cancel()
        await asyncio.wait([reading])
        return reading.cancelled(), deltas.closed, len(asyncio.all_tasks())

    assert asyncio.run(cancel()) == (True, True, 1)


@pytest.mark.parametrize(
    ("items", "key", "error"),
    [
        ([KeyError()], "own-secret", KeyError),
        ([asyncio.CancelledError()], "own-secret", asyncio.CancelledError),
        ([5], "own-secret", CitetraceError),
        ([f"{A}. " * 30, "…"], "own-secret", CitetraceError),
        ([], "wrong", CitetraceError),
    ],
)
def test_whatever_ends_astream_early_is_raised_and_closes_the_deltas(guard, items, key, error):
    with pytest.raises(error):
        asyncio.run(read_all(Client(str(guard.base_url), api_key=key), deltas := Deltas(A, *items)))
    assert deltas.closed


@pytest.mark.parametrize("key", ["own-secret", "wrong"])
def test_a_bad_delta_or_a_refusal_closes_the_deltas_of_stream(guard, key):
    with pytest.raises(CitetraceError):
        list(Client(str(guard.base_url), api_key=key).stream(deltas := Deltas(5), sources=A))
    assert deltas.closed


def test_a_stream_that_was_never_read_closes_its_deltas(remote):
    remote.stream(first := Deltas(), sources=A).close()
    asyncio.run(remote.astream(second := Deltas(), sources=A).aclose())
    assert (first.closed, second.closed) == (True, True)


def test_sources_past_the_servers_limit_are_refused_with_the_cause(client):
    with pytest.raises(CitetraceError, match=r"limit of 104857 bytes|over its limit"):
        list(Client(str(client.base_url)).stream([A], sources="word " * 21_000))


def test_the_clients_own_files_are_enough_and_import_nothing_heavy(guard, tmp_path):
    settings = tomllib.loads((PACKAGE / "pyproject.toml").read_text())
    for source, target in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"].items():
        (tmp_path / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PACKAGE / source, tmp_path / target)
    code = f"""
import sys, citetrace
print(citetrace.Client({str(guard.base_url)!r}).check({RECORD!r}).text("drop"))
print({{"torch", "numpy", "regex", "typer"}} & set(sys.modules))
citetrace.Checker
"""
    environment = os.environ | {"CITETRACE_API_KEY": "own-secret"}
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{A} [1]. {B} [2].", "set()"]
    assert "only its client is installed" in done.stderr
