"""The only fake in these tests: a model, behind real HTTP on loopback."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import chat_wire, ollama_wire
from .script import Turn

_WIRES = {"/v1/chat/completions": chat_wire, "/api/chat": ollama_wire}


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict
    size: int

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def text(self):
        return json.dumps(self.messages, ensure_ascii=False)


class ModelServer:
    def __init__(self):
        self.requests = []
        self.problems = []  # invalid requests, and requests beyond the script
        self.window = 200_000  # tokens, at four bytes each
        self.connections = 0
        self.listed_by_ollama = True
        self.listing = {"id": "scripted"}
        self.respond = self._next_in_script
        self._script = []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self._http.socket.listen(128)
        self.port = self._http.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._http.shutdown()
        self._http.server_close()

    def will(self, *turns):
        """Each is a `Turn`, or a function that makes one from the request."""
        self._script.extend(turns)

    @property
    def last(self):
        return self.requests[-1]

    def _next_in_script(self, request):
        assert self._script, "the script has run out"
        turn = self._script.pop(0)
        return turn(request) if callable(turn) else turn

    def answer(self, wire, request):
        try:
            wire.check(request.body)
            self.requests.append(request)
            if request.size // 4 > self.window:
                return Turn(status=400, body=wire.overflow(request.size // 4, self.window))
            return self.respond(request)
        except Exception as error:
            self.problems.append(repr(error))
            return Turn(status=400, body={"error": {"message": repr(error)}})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        self.server.model.connections += 1
        with suppress(ConnectionError, json.JSONDecodeError):  # clients are killed on purpose
            super().handle()

    def do_GET(self):
        if self.path == "/api/tags":
            name = self.server.model.listing["id"]
            return self._send(200, {"models": [{"name": name, "model": name}]})
        return self._send(200, {"object": "list", "data": [self.server.model.listing]})

    def do_POST(self):
        model = self.server.model
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(
            json.loads(raw), {k.lower(): v for k, v in self.headers.items()}, len(raw)
        )
        if self.path == "/api/show":
            return self._show(request.body["model"])
        if self.path not in _WIRES:
            return self._send(404, {"error": {"message": "no such path"}})
        if request.headers.get("content-type") != "application/json":
            return self._send(415, {"error": {"message": "the body must be JSON"}})
        wire = _WIRES[self.path]
        turn = model.answer(wire, request)
        if turn.status != 200:
            return self._send(turn.status, turn.body, turn.headers)
        return self._stream(turn, wire.frames(request.body, turn, len(raw) // 4), wire.CONTENT_TYPE)

    def _show(self, name):
        if name != "scripted" or not self.server.model.listed_by_ollama:
            return self._send(404, {"error": f"model '{name}' not found"})
        facts = {"general.architecture": "llama", "llama.context_length": self.server.model.window}
        return self._send(200, {"model_info": facts, "capabilities": ["completion", "tools"]})

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, body, headers=None):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        self._begin(status, usual | (headers or {}))
        self.wfile.write(data)

    def _stream(self, turn, frames, content_type):
        self._begin(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"})
        for frame in frames[: turn.drop_after or turn.end_after]:
            if turn.delay:
                time.sleep(turn.delay)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame.encode()), frame.encode()))
        if turn.drop_after is None:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
