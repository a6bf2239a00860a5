"""An OpenAI-compatible server on loopback. The model's name says how it behaves."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

A, B = "The house table window garden book water", "The river money forest trunk tree bank"
ANSWER = f"{A} [2]. Purple zebras juggle quietly [1]. {B} [2]."
USAGE = {"prompt_tokens": 5, "completion_tokens": 7, "total_tokens": 12}
CALL = {"id": "c", "type": "function", "function": {"name": "search", "arguments": '{"q": "a"}'}}
LOGPROBS = {"content": [{"token": "zebras", "logprob": -1.0, "bytes": None, "top_logprobs": []}]}
ENVELOPE = {"id": "a", "created": 1, "model": "m", "vendor": {"x": 1}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append((self.path, self.headers, None))
        self.reply(200, {"object": "list", "data": [{"id": "m", "object": "model", "created": 1, "owned_by": "me"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, self.headers, body))
        model, answer = body["model"], body.get("answer", ANSWER)
        if model.isdecimal():
            return self.reply(int(model), {"error": {"message": "no"}}, **{"Retry-After": "7", "Location": "/other"})
        if model == "page":
            return self.reply(200, "a page")
        if "whole" in body:
            return self.reply(200, body["whole"])
        calls = {"tool_calls": [CALL | {"index": 0}]} if model == "tool" else None
        ending = {"finish_reason": "tool_calls" if calls else "stop", "logprobs": LOGPROBS}
        indexes = range(body.get("n", 1))
        if not body.get("stream"):
            message = {"role": "assistant", "content": None if calls else answer} | (calls or {})
            choices = [{"index": index, "message": message} | ending for index in indexes]
            return self.reply(200, ENVELOPE | {"object": "chat.completion", "choices": choices, "usage": USAGE})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if "events" in body:
            self.write("".join(f"{event}\n\n" for event in body["events"]).encode())
            return self.write(b"")
        answer = answer[: answer.index(" juggle")] if model in ("cut", "waits") else answer
        deltas = [calls] if calls else [{"content": answer[at : at + 3]} for at in range(0, len(answer), 3)]
        for delta in [{"role": "assistant"}, *deltas]:
            for index in indexes:
                self.chunk(choices=[{"index": index, "delta": delta}])
        if model in ("cut", "waits"):
            if model == "waits" and not self.rfile.read(1):
                self.server.abandoned.set()
            self.close_connection = True
            return None
        self.chunk(choices=[{"index": index, "delta": {}} | ending for index in indexes])
        self.chunk(choices=[], usage=USAGE)
        self.write(b"data: [DONE]\n\n")
        return self.write(b"")

    def chunk(self, **fields):
        self.write(f"data: {json.dumps(ENVELOPE | {'object': 'chat.completion.chunk'} | fields)}\n\n".encode())

    def write(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, status, body, **headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


class Upstream(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.seen, self.abandoned = f"http://127.0.0.1:{self.server_port}/v1", [], threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        pass  # the proxy may hang up at any time
