import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest
from server.upstream import Upstream


@pytest.fixture(scope="session")
def serving(detector_file, tmp_path_factory):
    @contextmanager
    def start(*options, **environment):
        log = tmp_path_factory.mktemp("server") / "log"
        command = [sys.executable, "-m", "citetrace", "serve", "--port", "0", "--detector", detector_file, *options]
        with log.open("w") as stream, subprocess.Popen(command, stderr=stream, env=os.environ | environment) as process:
            try:
                while not (address := re.search(r"http://\S+", log.read_text())):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.02)
                with httpx.Client(base_url=address[0], timeout=120, trust_env=False) as client:
                    client.process, client.log, client.health = process, log, []
                    while client.health[-1:] != [200]:
                        client.health.append(client.get("/health").status_code)
                        assert client.health[-1] in (200, 503), log.read_text()
                        time.sleep(0.1)
                    yield client
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def client(serving):
    with serving("--max-body-mb", "0.1") as client:
        yield client


@pytest.fixture(scope="session")
def upstream():
    with Upstream() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def guard(serving, upstream):
    """A proxy with a key, for which an answer of over 20 sentences makes checking fail."""
    options = ["--upstream", upstream.url, "--on-flag", "drop", "--max", "sentences=20"]
    with serving(*options, CITETRACE_API_KEY="own-secret") as client:
        client.headers["x-api-key"] = "own-secret"
        yield client
