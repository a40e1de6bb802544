"""The only fake in these tests: a model, behind real HTTP on loopback."""

import json
import re
import socket
import threading
import time
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from .anthropic_wire import Anthropic
from .base_wire import Request
from .bedrock_wire import Bedrock
from .chat_wire import Cloudflare, Compatible, Gemini, OpenRouter
from .ollama_wire import Ollama
from .responses_wire import XAI, OpenAI
from .script import refusal

WIRES = {
    wire.name: wire()
    for wire in (
        OpenAI,
        Compatible,
        Anthropic,
        Gemini,
        Bedrock,
        Ollama,
        OpenRouter,
        XAI,
        Cloudflare,
    )
}


class ModelServer:
    def __init__(self):
        self.requests = []
        self.problems = []  # invalid requests, and requests beyond the script
        self.window = 200_000  # tokens, at four bytes each
        self.connections = 0
        self.listed_by_ollama = True
        self.capabilities = ["completion", "tools"]  # as Ollama tells them
        self.listing = {"id": "scripted"}
        self.lookups = []  # requests for anything but a reply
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

    def url_of(self, service):
        return self.url + WIRES[service].prefix

    @property
    def last(self):
        return self.requests[-1]

    def _next_in_script(self, request):
        assert self._script, "the script has run out"
        turn = self._script.pop(0)
        return turn(request) if callable(turn) else turn

    def answer(self, request):
        wire = request.wire
        try:
            assert wire.is_authorised(request.headers), "no key, or not in the service's form"
            wire.check(request)
            self.requests.append(request)
            if objection := wire.objection(request, self):
                return refusal(*objection)
            if request.tokens > self.window:
                return refusal(*wire.refusal("overflow"))
            return self.respond(request)
        except Exception as error:
            rule = traceback.extract_tb(error.__traceback__)[-1].line
            self.problems.append(f"{wire.name}: {error!r} at `{rule}`")
            return refusal(*wire.error(None, 400, repr(error), None))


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
        model, request = self.server.model, self._request(b"{}")
        model.lookups.append(request)
        if not request.wire.is_authorised(request.headers):
            return self._send(*request.wire.refusal("auth"))
        listing = request.wire.listing(request, model)
        return self._send(200, listing) if listing else self._not_found()

    def do_POST(self):
        model = self.server.model
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        model.last_arrival = time.monotonic()
        request = self._request(raw)
        wire = request.wire
        if request.path == "/api/show":
            model.lookups.append(request)
            return self._send(*wire.show(request.model, model))
        if not re.fullmatch(wire.route, request.path):
            return self._not_found()
        if request.headers.get("content-type") != "application/json":
            return self._send(415, {"error": {"message": "the body must be JSON"}})
        turn = model.answer(request)
        if turn.status != 200:
            return self._send(turn.status, turn.body, turn.headers)
        return self._stream(turn, wire.frames(request, turn), wire.content_type(request))

    def _request(self, raw):
        target = urlsplit(self.path)
        path, query = unquote(target.path), dict(parse_qsl(target.query))
        first = path.split("/")[1]
        wire = WIRES.get(first) or WIRES["ollama" if first == "api" else "compatible"]
        headers = {name.lower(): value for name, value in self.headers.items()}
        path = path.removeprefix(wire.prefix)
        return Request(json.loads(raw), headers, len(raw), wire, path, query)

    def _not_found(self):
        self._send(404, {"error": {"message": "no such path"}})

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
            data = frame if isinstance(frame, bytes) else frame.encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if turn.drop_after is None:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
