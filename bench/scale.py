"""Long sessions, many sessions and large workspaces: python bench/scale.py

It times the `piton` that is installed beside this Python. Each time is a median of five.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from piton.storage.opening import open_index
from support import chat_wire
from support.machine import PITON, git, write_files
from support.model_server import ModelServer
from support.script import bash, call, say

chat_wire.check = lambda body: None  # on a long history it would be most of the time


def piton(*arguments):
    started = time.monotonic()
    ran = subprocess.run([PITON, *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    assert ran.returncode == 0, ran.stderr
    return time.monotonic() - started


def timed(*arguments):
    return median(piton(*arguments) for _ in range(5))


def workspace(folder, name, files):
    repo = folder / name
    write_files(repo, {f"{n // 25}/{n}.py": f"x = {n}\n" * 200 for n in range(files)})
    git(repo, "init", "-q")
    os.chdir(repo)
    os.environ["PITON_HOME"] = str(folder / f"{name}-home")


def run(server, turns):
    """The session's id, and the milliseconds between one request and the next."""
    script, arrivals = [*turns, say("Done.")], []

    def respond(request):
        server.requests.clear()
        arrivals.append(time.monotonic())
        return script.pop(0) if request.tools else say("Notes.")

    server.respond = respond
    piton("-y", "--max-steps", "9999", "Go.")
    (session,) = sorted(Path(os.environ["PITON_HOME"], "sessions").iterdir(), key=os.path.getmtime)[
        -1:
    ]
    return session.name, [1000 * (b - a) for a, b in pairwise(arrivals)]


def beyond_launch(name, short, long):
    print(f"{name}: {long:.2f} s, {long - short:+.2f} s against a session of one step")


def rewinding(session, steps):
    """To the start and back again, so that every run has all the files to change."""
    return median(piton("rewind", session, "--to", to) for to in ["c1", f"c{4 * steps}"] * 3)


def long_session(folder, server):
    workspace(folder, "long", 500)
    steps = [
        call("write", path=f"new/{n}", content="x")
        if n % 10 == 0
        else call("read", path=f"{n % 20}/{n % 20 * 25}.py")
        for n in range(2000)
    ]
    short, _ = run(server, steps[:1])
    long, _ = run(server, steps)
    for name in ("--resume", "inspect", "history"):
        beyond_launch(f"{name} at 2,000 steps", timed(name, short), timed(name, long))
    beyond_launch("rewind of all 2,000 steps", rewinding(short, 1), rewinding(long, 2000))
    few = timed("sessions")
    asyncio.run(_copy_record(short, 1000))
    print(f"sessions, 1,000 of them: {timed('sessions') - few:+.2f} s against two ({few:.2f} s)")


async def _copy_record(session, count):
    async with open_index() as index:
        record = await index.find(session)
        await index.database.store.abatch(
            [index.write(replace(record, id=f"{n:06}")) for n in range(count)]
        )


def snapshots(folder, server, files):
    workspace(folder, f"files{files}", files)
    _, (first, *_) = run(server, [bash("touch warm")])
    reading = median(run(server, [bash("echo x")] * 20)[1])
    writing = median(run(server, [bash("echo x >> grows")] * 20)[1])
    print(f"{files:,} files: a reading step takes {reading:.0f} ms")
    print(f"{files:,} files: a writing one {writing - reading:+.0f} ms, the first {first:,.0f} ms")


with tempfile.TemporaryDirectory() as scratch, ModelServer() as model:
    model.window = 10**9
    os.environ |= {"PITON_MODEL": "openai:m", "OPENAI_BASE_URL": f"{model.url}/v1"}
    long_session(Path(scratch), model)
    for count in (500, 50_000):
        snapshots(Path(scratch), model, count)
    os.chdir("/")
