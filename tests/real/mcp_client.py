"""Piton's MCP client as the conformance suite runs one: mcp_client.py URL"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

import httpx

from piton.core.errors import ToolError
from piton.tools.mcp.config import entries_in
from piton.tools.mcp.remote import tools_of
from piton.tools.mcp.server import Server


async def visit(address):
    async with httpx.AsyncClient(follow_redirects=True) as browser:
        await browser.get(address)


async def call_each_tool(server):
    server.start()
    await server.settled()
    for tool in tools_of(server, {}):
        numbers = dict.fromkeys(tool.schema["parameters"].get("required", []), 2)
        try:
            print((await tool.function(numbers)).text)
        except ToolError as error:
            print(error)


async def main(url, home):
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    oauth = given | {"client_metadata_url": "https://conformance-test.local/client-metadata.json"}
    text = json.dumps({"mcpServers": {"s": {"url": url, "oauth": oauth, "timeout": 10}}})
    server = Server(entries_in(home / "mcp.json", text, {})[0], home, home, print)
    await call_each_tool(server)
    for _ in range(2):  # as a user would, when told to
        if server.state == "needs login":
            await server.log_in(visit)
            await call_each_tool(server)
    await server.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(sys.argv[-1], Path(folder)))
