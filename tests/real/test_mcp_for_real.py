"""MCP against other people's servers. CONTRIBUTING.md says how to install them."""

import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.mcp_server import configure, free_port, listening
from support.script import call, say

pytestmark = pytest.mark.slow

_FORM = b'<form action="/sent"><input id="who" name="who"><button id="go">Send</button></form>'
_AUTH = """metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd pre-registration
scope-from-www-authenticate scope-from-scopes-supported scope-omitted-when-undefined scope-step-up
scope-retry-limit token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none
2025-03-26-oauth-endpoint-fallback resource-mismatch
offline-access-scope offline-access-not-supported""".split()


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


@pytest.mark.parametrize("transport", ["stdio", "streamableHttp", "sse"])
async def test_the_everything_server(transport, start, model, home):
    command, port = program("mcp-server-everything"), free_port()
    with ExitStack() as running:
        server = {"command": command}
        if transport != "stdio":
            environment = os.environ | {"PORT": str(port)}
            url = running.enter_context(listening([command, transport], port, env=environment))
            sse = {"type": "sse", "url": url.replace("/mcp", "/sse")}
            server = sse if transport == "sse" else {"url": url}
        configure(home / "mcp.json", all=server | {"trust": True})
        model.will(
            call("find_tools", query="sum"),
            call("use_tool", name="mcp__all__get-sum", arguments='{"a": 2, "b": 3}'),
            call("mcp__all__get-tiny-image"),
            call("mcp__all__get-structured-content", location="Chicago"),
            call("mcp__all__read_resource"),
            call("mcp__all__read_resource", uri="demo://resource/dynamic/text/1"),
            say("Done."),
        )
        session = await start()
        assert (await session.run("Go.")).status == "done"
        found, total, _, weather, listed, read = model.last.results
        assert "get-sum" in found and "is 5" in total and len(model.last.images) == 1
        assert weather.count("humidity") == 1 and "demo://" in listed and "Resource 1" in read
        prompts = {command.name: command for command in session.mcp.commands()}
        assert "Oslo" in await prompts["all:args-prompt"].message_for("Oslo")
        await session.close()


async def test_playwright_fills_in_a_form(results_of, model, home):
    flags = ["--headless", "--isolated", "--executable-path", program("chromium")]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    configure(home / "mcp.json", web={"command": program("playwright-mcp"), "args": flags})
    asked = []

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + _FORM)

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        results = await results_of(
            call("mcp__web__browser_navigate", url=f"http://127.0.0.1:{site.server_port}/"),
            call("mcp__web__browser_type", target="#who", text="Ada"),
            call("mcp__web__browser_click", target="#go"),
            call("mcp__web__browser_take_screenshot", type="png", scale="css"),
        )
        site.shutdown()
    assert "/sent?who=Ada" in asked and model.last.images, results


@pytest.mark.parametrize(
    "scenario", ["initialize", "tools_call", "sse-retry", *(f"auth/{name}" for name in _AUTH)]
)
def test_a_conformance_scenario(scenario, home, tmp_path):
    client = f"{sys.executable} {Path(__file__).with_name('mcp_client.py')}"
    command = [program("conformance"), "client", "--command", client, "--scenario", scenario]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
