"""What a held MCP call adds, and what 300 tools cost: python bench/mcp_calls.py"""

import asyncio
import json
import os
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from rig import project

from piton.graph import Agent
from support.mcp_server import configure, entry
from support.script import call, say


async def echo(text: str) -> str:
    """The same tool, in this process."""
    return text


async def steps(model):
    """The two tools take turns, so that both meet the same load and the same history."""
    names, times = ["echo", "mcp__s__echo"] * 40, []
    turns = iter([*(call(name, text=str(n)) for n, name in enumerate(names)), say("Done.")])
    model.respond = lambda request: times.append(time.perf_counter()) or next(turns)
    async with Agent(mode="yolo", tools=[echo]) as agent:
        session = await agent.new_session()
        await session.mcp.wait_for(None)
        assert (await session.run("Go.")).status == "done"
        remote, calls = next(t for t in session.mcp.known() if t.name == names[1]), []
        for _ in range(200):
            started = time.perf_counter()
            await remote.function({"text": "hi"})
            calls.append(time.perf_counter() - started)
    gaps = [1000 * (later - earlier) for earlier, later in pairwise(times)]
    print(f"A held call, with the server's own time: {1000 * median(calls):.1f} ms")
    print(f"A step: {median(gaps[::2]):.1f} ms with a local tool, {median(gaps[1::2]):.1f} by MCP")


async def first_request(model, label):
    times = []
    model.respond = lambda request: times.append(time.perf_counter()) or say("Done.")
    async with Agent() as agent:
        started = time.perf_counter()
        session = await agent.new_session()
        await session.run("Go.")
        await session.mcp.wait_for(None)
    size = len(json.dumps(model.last.body, separators=(",", ":")))
    print(f"First request, {label}: {size:,} bytes, after {1000 * (times[0] - started):.0f} ms")


async def main(home, model):
    configure(home / "mcp.json", s=entry())
    await steps(model)
    configure(home / "mcp.json")
    await first_request(model, "no server")
    configure(home / "mcp.json", s=entry("--many", "300"))
    await first_request(model, "300 tools, never listed")
    await first_request(model, "300 tools, listed before")


with project() as model:
    asyncio.run(main(Path(os.environ["PITON_HOME"]), model))
