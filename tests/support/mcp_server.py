"""A small MCP server: mcp_server.py [--many N] [--odd] [--delay S] [--port P [--login]]"""

import argparse
import asyncio
import io
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

LONG = "a_name_that_is_much_too_long_for_any_provider_to_take_as_it_stands_"
ODD = {
    f"{LONG}one": {"type": "object"},
    f"{LONG}two": {"type": "object"},
    "either.way": {"anyOf": [{"$ref": "#/$defs/A"}, {"properties": {"b": {"type": "string"}}}]}
    | {"$defs": {"A": {"properties": {"a": {"type": "string"}}, "required": ["a"]}}},
    "broken": {"$ref": "#/$defs/Missing"},
}


def entry(*flags, **more):
    return {"command": sys.executable, "args": [__file__, *flags]} | more


def configure(path, **servers):
    path.write_text(json.dumps({"mcpServers": servers}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def over_http(port, *flags):
    return listening([sys.executable, __file__, "--port", str(port), *flags], port)


def _authority(port):
    """It lets anyone in, with a first token that lasts for two seconds."""
    from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken
    from mcp.server.auth.settings import AuthSettings
    from mcp.shared.auth import OAuthToken

    kept = {}

    def issue(client, seconds):
        token, facts = secrets.token_hex(8), {"client_id": client.client_id, "scopes": []}
        kept[token] = AccessToken(token=token, expires_at=int(time.time()) + seconds + 1, **facts)
        kept[f"r{token}"] = RefreshToken(token=f"r{token}", **facts)
        return OAuthToken(access_token=token, refresh_token=f"r{token}", expires_in=seconds)

    class Authority:
        async def look_up(self, *keys):
            return kept.get(keys[-1])

        get_client = load_authorization_code = load_refresh_token = load_access_token = look_up

        async def register_client(self, client):
            kept[client.client_id] = client

        async def authorize(self, client, params):
            facts = params.model_dump() | {"scopes": [], "client_id": client.client_id}
            kept["code"] = AuthorizationCode(code="code", expires_at=time.time() + 60, **facts)
            return f"{params.redirect_uri}?code=code&state={params.state}"

        async def exchange_authorization_code(self, client, code):
            return issue(client, 2)

        async def exchange_refresh_token(self, client, token, scopes):
            return issue(client, 600)

    url = f"http://127.0.0.1:{port}"
    settings = AuthSettings(
        issuer_url=url,
        resource_server_url=f"{url}/mcp",
        client_registration_options={"enabled": True},
    )
    return {"auth": settings, "auth_server_provider": Authority()}


def _usual_tools(server):
    from mcp.server.fastmcp import Context, Image

    @server.tool()
    def echo(text: str) -> str:
        return text

    @server.tool()
    def facts(context: Context) -> dict[str, object]:
        request = context.request_context.request
        key = request and request.headers.get("x-key")
        return {"pid": os.getpid(), "environment": dict(os.environ), "key": key, "cwd": os.getcwd()}

    @server.tool()
    def picture():
        from PIL import Image as Pillow

        Pillow.new("RGB", (4, 4), "red").save(data := io.BytesIO(), "png")
        return Image(data=data.getvalue(), format="png")

    @server.tool()
    async def crash(tally: str):
        with open(tally, "a") as file:
            file.write("x")
        await asyncio.sleep(0.1)
        os._exit(1)

    @server.tool()
    async def hang():
        sys.stderr.write("noise\n" * 500_000)
        await asyncio.sleep(60)

    @server.tool()
    async def grow(context: Context):
        server.add_tool(lambda: "new", "sprout")
        await context.session.send_tool_list_changed()

    server.resource("note://hello", name="hello")(lambda: "Hello from a resource.")
    server.prompt("greet")(lambda who, how="warmly": f"Greet {who} {how}.")


def main():
    parser = argparse.ArgumentParser()
    for flag in ("--many", "--delay", "--port"):
        parser.add_argument(flag, type=int, default=0)
    for flag in ("--odd", "--login"):
        parser.add_argument(flag, action="store_true")
    flags = parser.parse_args()
    time.sleep(flags.delay)

    from mcp.server.fastmcp import FastMCP

    login = _authority(flags.port) if flags.login else {}
    server = FastMCP("small", port=flags.port, log_level="ERROR", **login)
    _usual_tools(server)
    for n in range(flags.many):
        server.add_tool(lambda text: text.upper(), f"tool_{n}", description=f"Shouts, way {n}.")
    for name, schema in ODD.items() if flags.odd else ():
        server.add_tool((lambda said: lambda: said)(name), name)
        server._tool_manager.get_tool(name).parameters = schema
    server.run("streamable-http" if flags.port else "stdio")


if __name__ == "__main__":
    main()
