"""A loopback OpenAI-compatible server whose answers come from a Python callable.

    with ScriptedModel(lambda body: Reply(text="hi")) as model:
        ...  # point a client at model.url, then read model.requests

Serves POST /v1/chat/completions, POST /v1/responses (both streaming or not) and
GET /v1/models. Token usage is reported as bytes / 4.
"""

from __future__ import annotations

import json
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import wire
from wire import Json, Reply, ToolCall

__all__ = ["MODEL", "Reply", "Request", "ScriptedModel", "ToolCall"]

MODEL = "scripted"


@dataclass
class Request:
    """One model request. Times are `time.monotonic()` seconds."""

    path: str
    body: Json
    size: int  # bytes on the wire
    arrived: float  # when the last byte of the request was read
    finished: float | None = None  # when the last write of the response began
    status: int = 0
    problem: str | None = None  # why the server itself refused it


class ScriptedModel:
    """Context manager. `reply` is called once per valid request, one call at a time."""

    def __init__(self, reply: Callable[[Json], Reply]) -> None:
        self.reply = reply
        self.requests: list[Request] = []
        self.lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    model: ScriptedModel
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"  # keep-alive
    disable_nagle_algorithm = True  # TCP_NODELAY

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):  # clients get killed on purpose
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] == "/v1/models":
            entry = {"id": MODEL, "object": "model", "created": 0, "owned_by": "lab"}
            self._send(200, {"object": "list", "data": [entry]})
        else:
            self._send(404, wire.error("no such path"))

    def do_POST(self) -> None:
        raw = self._read_body()
        arrived = time.monotonic()
        path = self.path.partition("?")[0]
        if path not in wire.ENCODERS:
            self._send(404, wire.error("no such path"))
            return
        try:
            body = json.loads(raw)
            problem = wire.pairing_problem(body)
        except (ValueError, KeyError, TypeError, AttributeError) as exc:
            body, problem = {}, f"malformed request: {exc!r}"
        request = Request(path, body, len(raw), arrived, problem=problem)
        model = self.server.model
        with model.lock:
            model.requests.append(request)
            reply = Reply(status=400, body=wire.error(problem)) if problem else model.reply(body)
        request.status = reply.status
        if reply.status == 200:
            # Ids never repeat: LangGraph replaces a stored message that has the same id.
            whole, events = wire.ENCODERS[path](body, reply, secrets.token_hex(8), len(raw) // 4)
            if body.get("stream"):
                self._stream(request, reply, events)
                return
        time.sleep(reply.chunk_delay)
        request.finished = time.monotonic()
        if reply.status != 200:
            self._send(reply.status, reply.body or wire.error("scripted error"), reply.headers)
        elif reply.cut_after is not None:
            self._cut()
        else:
            self._send(200, whole, reply.headers)

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return b"".join(self._read_chunks())

    def _read_chunks(self) -> Iterator[bytes]:
        while size := int(self.rfile.readline().split(b";")[0].strip() or b"0", 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def _begin(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status: int, body: Json | str, extra: Mapping[str, str] | None = None) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        self._begin(status, {**headers, **(extra or {})})
        self.wfile.write(data)

    def _stream(self, request: Request, reply: Reply, events: list[bytes]) -> None:
        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self._begin(200, {**headers, **reply.headers})
        frames = [b"%x\r\n%s\r\n" % (len(event), event) for event in events[: reply.cut_after]]
        if reply.cut_after is None:
            frames[-1] += b"0\r\n\r\n"
        # Undelayed replies go out in one write, so that the server adds nothing to timings.
        *early, last = frames if reply.chunk_delay and frames else [b"".join(frames)]
        for frame in early:
            time.sleep(reply.chunk_delay)
            self.wfile.write(frame)
        time.sleep(reply.chunk_delay)
        request.finished = time.monotonic()
        self.wfile.write(last)
        if reply.cut_after is not None:
            self._cut()

    def _cut(self) -> None:
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
