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
