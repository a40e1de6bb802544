"""Every command, tool and front end, at the usual size and at ten times it.

    python bench/scale.py [steps] [memory] [tools] [commands]

It times the `piton` that is installed beside this Python.
"""

import asyncio
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

from rig import project, seconds_of, table

from piton.storage.opening import open_index
from support import chat_wire
from support.machine import PITON, write_files
from support.mcp_server import configure, entry
from support.script import bash, call, say
from support.terminal import Terminal

chat_wire.check = lambda body: None  # on a long history it would be most of the time

FLAGS = ["-y", "--max-steps", "9999", "Go."]
FROM_PYTHON = """
import asyncio
from piton.graph import Agent
async def main():
    async with Agent(mode="yolo", max_steps=9999) as agent:
        await (await agent.new_session()).run("Go.")
asyncio.run(main())
"""


def in_a_terminal(*, full_screen):
    def drive(finished):
        with closing(Terminal(*FLAGS, full_screen=full_screen)):
            finished.wait()

    return drive


FRONT_ENDS = {
    "One-shot": lambda finished: seconds_of(*FLAGS),
    "Line mode": in_a_terminal(full_screen=False),
    "Full screen": in_a_terminal(full_screen=True),
    "Python": lambda finished: subprocess.run([sys.executable, "-c", FROM_PYTHON], check=True),
}


def run(model, turns, front_end="One-shot", at_each=lambda step: None):
    """The milliseconds from each reply to the next request."""
    script, times, finished = [*turns, say("Done.")], [], threading.Event()

    def respond(request):
        model.requests.clear()
        if not request.tools:
            return say("Notes.")
        at_each(len(times) + 1)
        times.append((model.last_arrival, time.monotonic()))
        if len(script) == 1:
            finished.set()
        return script.pop(0)

    model.respond = respond
    FRONT_ENDS[front_end](finished)
    return [1000 * (arrived - answered) for (_, answered), (arrived, _) in pairwise(times)]


def source_files(count):
    code = "def f{0}(x):\n    return f{1}(x) + {0}\n\n" + "# Words of explanation.\n" * 60
    write_files(Path(), {f"{n // 25}/m{n}.py": code.format(n, n // 2) for n in range(count)})


def work(steps):
    return [
        call("write", path=f"new/{n}", content="x") if n % 10 == 0 else bash(f"cat {n % 20}/m*0.py")
        for n in range(steps)
    ]


def megabytes_in_use():
    """By the process that has a session of this PITON_HOME open."""
    [lock] = Path(os.environ["PITON_HOME"], "locks").glob("session-*")
    held = (line.split() for line in Path("/proc/locks").read_text().splitlines())
    pid = next(row[4] for row in held if row[5].endswith(f":{lock.stat().st_ino}"))
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


class Pacer:
    """A new session that takes turns with a long one, since the machine's speed drifts."""

    STEPS = 60

    def __init__(self, front_end):
        self._may_go, self._has_gone = threading.Semaphore(0), threading.Semaphore(0)
        self.gaps = ThreadPoolExecutor().submit(self._run, front_end)
        self._has_gone.acquire()

    def step(self):
        self._may_go.release()
        self._has_gone.acquire()

    def _run(self, front_end):
        def wait(step):
            self._has_gone.release()
            self._may_go.acquire()

        with project() as model:
            source_files(500)
            gaps = run(model, work(self.STEPS - 1), front_end, wait)
        self._has_gone.release()
        return gaps


def steps():
    starts = (1200, 2000)  # at the first, the window is nearly full

    def row(front_end):
        pacers = {}

        def take_turns(step):
            if step in starts:
                pacers[step] = Pacer(front_end)
            if pacers and step < max(pacers) + Pacer.STEPS:
                pacers[max(pacers)].step()

        with project() as model:
            source_files(500)
            gaps = run(model, work(starts[-1] + Pacer.STEPS), front_end, take_turns)
        early = (median(pacers[start].gaps.result()[10:]) for start in starts)
        late = (median(gaps[start + 10 : start + Pacer.STEPS - 2]) for start in starts)
        return front_end, *(f"{a / b:.2f}" for a, b in zip(late, early, strict=True))

    table(["Over step 20", *(f"Step {start:,}" for start in starts)], map(row, FRONT_ENDS))


def memory():
    large = [
        turn if n % 10 == 0 else call("read", path="large", offset=n % 10)
        for n, turn in enumerate(work(2000))
    ]

    def growth(front_end, turns):
        megabytes = []
        with project() as model:
            source_files(500)
            write_files(Path(), {"large": "Words of explanation, at some length.\n" * 1000})

            def sample(step):
                megabytes.extend([megabytes_in_use()] if step in (200, 2000) else [])

            run(model, turns, front_end, sample)
        return " to ".join(f"{each:.0f}" for each in megabytes)

    rows = ((name, growth(name, work(2000)), growth(name, large)) for name in FRONT_ENDS)
    table(["MB, step 200 to 2,000", "Results of 4 KB", "Of 16 KB"], rows)


def tool_calls(times):
    files, big = f"{5000 * times:,} files", f"a file of {times} MB"
    return {
        "The first command that writes": bash("touch first"),
        f"A command that writes, {files}": bash("touch second"),
        f"`ls`, {files}": call("ls"),
        f"`find`, {files}": call("find", pattern="**/m4321.py"),
        f"`grep`, {files}": call("grep", pattern=r"f4321\("),
        f"`repo_map`, {files}": call("repo_map"),
        f"`repo_map` again, {files}": call("repo_map", tokens=500),
        f"`read`, {big}": call("read", path="big.txt", offset=15_000 * times),
        f"`edit`, {big}": call("edit", path="big.txt", old_string="END", new_string="FIN"),
        "`write`": call("write", path="small.txt", content="x"),
        "`delete`": call("delete", path="small.txt"),
        f"`bash`, {10 * times} MB of output": bash(
            f"for n in $(seq {10 * times}); do cat log; done"
        ),
        f"`find_tools`, {30 * times} MCP tools": call("find_tools", query="echo"),
        f"An MCP call, {30 * times} tools, {files}": call("mcp__s__echo", text="hi"),
    }


def tools():
    for times in (1, 10):
        calls, columns = tool_calls(times), []
        with project() as model:
            source_files(5000 * times)
            lines = [f"line {n:9} of a large text file, with some words\n" for n in range(20_000)]
            Path("log").write_text("".join(lines))
            for number, front_end in enumerate(FRONT_ENDS):
                home = Path(os.environ["PITON_HOME"]).with_name(f"home{number}")
                home.mkdir()
                os.environ["PITON_HOME"] = str(home)
                configure(home / "mcp.json", s=entry("--many", str(30 * times)))
                Path("big.txt").write_text("".join(lines) * times + "END\n")
                columns.append([f"{gap:,.0f}" for gap in run(model, calls.values(), front_end)])
        table(["ms", *FRONT_ENDS], zip(calls, *columns, strict=True))


async def copy_latest_session(count):
    async with open_index() as index:
        latest = (await index.all())[0]
        await index.database.store.abatch(
            [index.write(replace(latest, id=f"{n:06}")) for n in range(count)]
        )
    return latest.id


def launch(model):
    arrivals = []
    model.respond = lambda request: arrivals.append(time.monotonic()) or say("Done.")
    started = time.monotonic()
    subprocess.run([PITON, "Go."], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return arrivals[0] - started


def command_times(times):
    with project() as model:
        source_files(500)
        run(model, work(200 * times))
        session = asyncio.run(copy_latest_session(100 * times))
        seconds = {"A one-shot's launch": median(launch(model) for _ in range(5))}
        for line in [
            *["--help", "config", "sessions", "pending", "tasks", "memory", "mcp"],
            *["graph", "--resume ID", "inspect ID", "history ID", "diff ID", "sessions show ID"],
            *["sessions export ID -", "fork ID"],
        ]:
            arguments = line.replace("ID", session).split()
            seconds[f"`{line}`"] = median(seconds_of(*arguments) for _ in range(5))
        there_and_back = ["c1", f"c{800 * times}"] * 3
        seconds["`rewind ID`"] = median(
            seconds_of("rewind", session, "--to", to) for to in there_and_back
        )
    return seconds


def commands():
    usual, large = command_times(1), command_times(10)
    unit = large["A one-shot's launch"]
    heading = ["s", "200 steps, 100 sessions", "2,000 steps, 1,000 sessions", "Of a launch"]
    rows = ((k, f"{usual[k]:.2f}", f"{large[k]:.2f}", f"{large[k] / unit:.2f}") for k in usual)
    table(heading, rows)


for part in (steps, memory, tools, commands):
    if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
        part()
