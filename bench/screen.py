"""The full screen under load, on a real terminal device: python bench/screen.py"""

import asyncio
import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from rig import project

from piton.graph import Agent
from support.machine import PITON
from support.script import call, say

STEPS = 2500  # two messages each
PARAGRAPH = "The **parser** keeps a `stack`, and pops it at each closing tag. " * 4
CODE = "value = parse(token, strict=True)  # why\n" * 30
ANSWER = f"{PARAGRAPH}\n\n```python\n{CODE}```\n\n"


class Terminal:
    def __init__(self, device, process):
        self.device, self.process = device, process

    def wait_for(self, text):
        seen, started = b"", time.monotonic()
        while text.encode() not in seen:
            assert select.select([self.device], [], [], 30)[0], seen[-2000:]
            seen = seen[-200:] + os.read(self.device, 1 << 16)
        return time.monotonic() - started

    def idle(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.device], [], [], left)[0]:
                os.read(self.device, 1 << 16)

    def type(self, text):
        os.write(self.device, text.encode())

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def launched(*arguments):
    device, other_end = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    with subprocess.Popen([PITON, *arguments], **streams) as process:
        try:
            yield Terminal(device, process)
        finally:
            with suppress(ProcessLookupError):
                process.kill()


def key_latencies(terminal):
    latencies = []
    for number in range(100):
        terminal.idle(0.07)
        terminal.type(key := chr(0x4E00 + number))  # each is on the screen for the first time
        latencies.append(1000 * terminal.wait_for(key))
    return f"{statistics.median(latencies):.0f} ms; 95th percentile {sorted(latencies)[94]:.0f} ms"


async def long_session(model):
    Path("a.txt").write_text("".join(f"line {n}\n" for n in range(STEPS + 1)))
    steps = iter(
        [*(call("read", path="a.txt", offset=n, limit=1) for n in range(STEPS)), say("Finale")]
    )
    model.respond = lambda request: (
        model.requests.clear() or next(steps) if request.tools else say("Notes")
    )
    async with Agent(max_steps=2 * STEPS, context_window=16_000) as agent:
        await (await agent.new_session()).run("Go.")


with project() as model:
    os.environ["TERM"] = "xterm-256color"
    asyncio.run(long_session(model))
    model.respond = lambda request: say(ANSWER * 10, piece=4, delay=0.005)  # 200 tokens a second
    with launched() as terminal:
        empty = terminal.wait_for("checkpoint")
        terminal.idle(1)
        print(f"An empty session is ready in {empty:.2f} s. A key: {key_latencies(terminal)}")
    with launched("-c") as terminal:
        print(f"{2 * STEPS:,} messages open {terminal.wait_for('Finale') - empty:.2f} s later")
        terminal.idle(3)
        before = terminal.cpu_seconds()
        terminal.idle(10)
        print(f"Idle CPU: {(terminal.cpu_seconds() - before) / 10:.1%}")
        terminal.type("Talk.\r")
        terminal.wait_for("parser")
        print(f"A key during a stream: {key_latencies(terminal)}")
