"""An OpenAI-compatible endpoint on loopback; a test sets its `reply`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.path, self.server.headers = self.path, self.headers
        reply = self.server.reply(request)
        if reply is None:
            return
        status, body = reply if isinstance(reply, tuple) else (200, {"choices": [{"message": {"content": reply}}]})
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests = []
        threading.Thread(target=served.serve_forever, kwargs={"poll_interval": 0.01}).start()
        yield served
        served.shutdown()
