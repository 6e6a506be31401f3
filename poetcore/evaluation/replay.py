"""Has a large model's stored answers pass through the product, by way of a loopback endpoint."""

import json
import threading
from collections import Counter
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

from poetcore.errors import InputError
from poetcore.llm.answer import read_answer
from poetcore.llm.caller import Caller
from poetcore.llm.exchange import Exchange
from poetcore.llm.server import Message, Server
from poetcore.poem import LLM, Poem
from poetcore.poet import Poet
from poetcore.request import Request
from poetcore.script import normalise


class Replayed(NamedTuple):
    poems: dict[int, Poem]  # by the request's number
    unanswered: dict[str, list[Message]]  # by the call's id: "7.2" is request 7's second
    ways: Counter[str]  # how the poems came about


def read_answers(paths: list[Path]) -> dict[str, str]:
    answers: dict[str, str] = {}
    for path in paths:
        try:
            rows = map(json.loads, filter(str.strip, path.read_text(encoding="utf-8").split("\n")))
            answers |= {str(row["id"]): str(row["answer"]) for row in rows}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} must be JSON Lines of id and answer: {error!r}") from error
    return answers


class _Endpoint(HTTPServer):
    def __init__(self, answers: Mapping[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers, self.unanswered = answers, dict[str, list[Message]]()
        self.number, self.call = 0, ""  # of the request in hand, and of its latest call


class _Handler(BaseHTTPRequestHandler):
    server: _Endpoint

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        self.server.call = call = f"{self.server.number}.{len(messages) // 2}"
        if call not in self.server.answers:
            self.server.unanswered[call] = messages
        choice = {"message": {"content": self.server.answers.get(call, "")}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_: object) -> None:
        """Keep the terminal clear."""


def _way(poem: Poem, call: str, answer: str) -> str:
    if poem.writer != LLM:
        return "written by the bundle"
    given = read_answer(answer, len(poem.lines)).lines
    if normalise(" ".join(given)) != normalise(" ".join(poem.lines)):
        return "mended"
    return "regular at once" if call.endswith(".1") else "regular at the second try"


def replay(poet: Poet, requests: Mapping[int, Request], answers: Mapping[str, str]) -> Replayed:
    """Take each request as far as the answers go. The poet is left without a large model."""
    poems, ways = {}, Counter[str]()
    with _Endpoint(answers) as endpoint:
        threading.Thread(target=endpoint.serve_forever, daemon=True).start()
        poet.llm = Caller(Server(f"http://127.0.0.1:{endpoint.server_port}/v1"))
        try:
            for endpoint.number, request in requests.items():
                [step] = poet.begin_all([request])
                while isinstance(step, Exchange):
                    step.reply.result()
                    if endpoint.call in endpoint.unanswered:
                        break
                    [step] = poet.resume_all([step])
                if isinstance(step, Exception):
                    raise step
                if isinstance(step, Poem) and endpoint.call not in endpoint.unanswered:
                    poems[endpoint.number] = step
                    ways[_way(step, endpoint.call, answers[endpoint.call])] += 1
        finally:
            poet.llm = None
            endpoint.shutdown()
    return Replayed(poems, endpoint.unanswered, ways)
