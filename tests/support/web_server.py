"""A web site on loopback, whose pages a test sets."""

import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@dataclass
class Page:
    body: str | bytes = ""
    type: str = "text/plain"
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


def redirect(location):
    return Page(status=302, headers={"Location": location})


class WebServer(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages, self.requests, self.port = {}, [], self.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client hangs up when it meets one of its limits."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            SimpleNamespace(
                path=self.path, headers=self.headers, body=sent.decode(errors="surrogateescape")
            )
        )
        page = self.server.pages.get(self.path, Page("No such page", status=404))
        body = page.body.encode() if isinstance(page.body, str) else page.body
        time.sleep(page.delay)
        self.send_response(page.status)
        headers = {"Content-Type": page.type, "Content-Length": len(body)} | page.headers
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
