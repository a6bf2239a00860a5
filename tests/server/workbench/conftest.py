import socket
import threading
from contextlib import ExitStack

import pytest
import uvicorn

from citetrace.server.app import create_app
from citetrace.server.guards import Policy
from citetrace.server.service import Service
from citetrace.server.workbench import routes


class Server:
    """The real app in a thread, which a test can stop and start again."""

    def __init__(self, service, key=None):
        self.service, self.port = service, 0
        self._app = create_app(lambda: self.service, Policy(True, key, 200_000))

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self._uvicorn = uvicorn.Server(uvicorn.Config(self._app, log_config=None, lifespan="off"))
        self._thread = threading.Thread(target=self._uvicorn.run, args=[[listener]], daemon=True)
        self._thread.start()
        return self

    def stop(self):
        self._uvicorn.should_exit = True
        self._thread.join()


@pytest.fixture(scope="session")
def service(detector_file):
    return Service({"detector": detector_file, "marker": None, "limits": None}, queue=4)


@pytest.fixture(scope="module")
def new_server(service):
    with ExitStack() as stack:

        def start(key=None):
            stack.callback((server := Server(service, key).start()).stop)
            return server

        yield start


@pytest.fixture(scope="module")
def server(new_server):
    return new_server()


@pytest.fixture
def steps(monkeypatch):
    """Hold each step of a check until the test releases it."""
    allowed, real = threading.Semaphore(0), routes.check_in_steps

    def held(*arguments):
        for step in real(*arguments):
            allowed.acquire()
            yield step

    monkeypatch.setattr(routes, "check_in_steps", held)
    yield allowed
    allowed.release(100)
