"""A loopback double of an OpenAI-compatible endpoint."""

import json
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

LINES = ["小楼今夜月如霜", "独倚栏干忆故乡", "想得家人犹未睡", "一窗清影共秋凉"]
MEANING = "The moon makes me think of home."


def answer(lines=LINES, title="月夜", meaning=MEANING):
    return "\n".join([f"《{title}》", *lines, f"Meaning: {meaning}"])


GOOD = answer()


class Raw(NamedTuple):
    status: int
    body: object  # bytes, or else it is sent as JSON
    headers: tuple = ()


class Received(NamedTuple):
    headers: dict
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def completion(content, finish_reason="stop", **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 300, "completion_tokens": 50}})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        endpoint = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        received = Received({name.lower(): value for name, value in self.headers.items()}, body)
        with endpoint.changed:
            endpoint.calls.append(received)
            said = endpoint.answers.popleft() if endpoint.answers else endpoint.default
            endpoint.changed.notify_all()
        with suppress(OSError):  # the caller has given up
            self._send(said(received) if callable(said) else said)

    def _send(self, said):
        if isinstance(said, int):  # as some services do, it repeats the key
            said = Raw(said, {"error": {"message": f"No: {self.headers['Authorization']}"}})
        status, body, headers = completion(said) if isinstance(said, str) else said
        self.send_response(status)
        for header in [("Content-Type", "application/json"), *headers]:
            self.send_header(*header)
        self.end_headers()
        while not self.server.gate.wait(0.05):
            self.wfile.write(b"\n")  # which keeps a plain read timeout from ever ending
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """Gives its `answers` in turn, and then its `default`, while its `gate` is set.

    An answer is the model's text, a status, a `Raw`, or a function of the call that returns one.
    """

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.gate, self.changed = threading.Event(), threading.Condition()
        self.reset()

    def reset(self):
        self.answers, self.default, self.calls = deque(), GOOD, []
        self.gate.set()

    def wait_for_calls(self, count, seconds=60):
        with self.changed:
            assert self.changed.wait_for(lambda: len(self.calls) >= count, seconds), len(self.calls)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()
