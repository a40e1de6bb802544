"""Killing Piton at random moments, and checking its first promise. Linux only.

Every call appends its own number to a file, so a repeat is plain to see. The model knows nothing
but its request: it makes the calls after the last that it sees, so a lost step is repeated too.
"""

import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from .machine import git, write_files
from .model_server import ModelServer
from .script import ScriptedCall, Turn, call, say, together

_CALLS = 36  # in a run
_FILLER = "printf 'filler %s\\n' $(seq 120)"  # so that a small window needs compaction


def chaos(folder, kills, seed, database_url=None, as_a_team=False):
    """Returns counts of what happened, having asserted that nothing went wrong."""
    rng, counts = random.Random(seed), Counter()
    command = [sys.executable, Path(__file__).with_name("launcher.py")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1) as launcher:
        while counts["kills"] < kills:
            counts["runs"] += 1
            with ModelServer() as server:
                run = (_TeamRun if as_a_team else _Run)(
                    folder / str(counts["runs"]), server, launcher, database_url
                )
                run.to_the_end(rng, counts, kills)
                run.check(counts)
    return counts


class _Run:
    options = ()
    share_of_new_messages = 0.1

    def __init__(self, folder, server, launcher, database_url):
        self.folder, self.repo, self.server, self.launcher = (
            folder,
            folder / "repo",
            server,
            launcher,
        )
        write_files(self.repo, {f"edited{n}": "END\n" for n in range(3)} | {"appended": ""})
        git(self.repo, "init", "-q")
        self.variables = {"PITON_HOME": str(folder / "home"), "OPENAI_BASE_URL": f"{server.url}/v1"}
        self.variables |= {"PITON_DATABASE_URL": database_url} if database_url else {}
        self.results = {}
        self.changed_results = []
        server.respond = self._respond

    def _respond(self, request, first=0, calls=_CALLS):
        made = max(map(int, re.findall(r"number-(\d+)", request.text)), default=first)
        if not request.tools:
            return say(f"Done up to number-{made}.", piece=4, delay=0.004)
        for message in request.messages:
            if message["role"] == "tool" and " hidden: recall " not in message["content"]:
                was = self.results.setdefault(message["tool_call_id"], message["content"])
                self.changed_results += [was] if was != message["content"] else []
        if made >= first + calls:
            return say("Finished.")
        numbers = range(made + 1, min(made + 1 + made % 3, first + calls) + 1)
        return Turn(calls=tuple(map(_call, numbers)), piece=40, delay=0.001)

    def to_the_end(self, rng, counts, kills):
        start = ["--model", "openai:m", "--context-window", "6000", "-y", *self.options, "Go."]
        arguments = start
        while True:
            how = rng.choice(["KILL"] * 6 + ["KILL, commands too"] * 3 + ["TERM", "INT"])
            code = self._launch(
                arguments, how, rng.uniform(0.02, 0.3) if counts["kills"] < kills else 100
            )
            if code == 0:
                assert json.loads((self.folder / "out").read_text())["response"] == "Finished."
                return
            errors = (self.folder / "err").read_text()
            if "No session to continue" in errors:  # killed before it had taken the task
                assert not self.server.requests
                arguments = start
                continue
            assert code in (-signal.SIGKILL, -signal.SIGTERM, 130), (code, errors)
            counts["kills"] += how.startswith("KILL")
            counts[how] += 1
            arguments = ["-c", "Carry on."] if rng.random() < self.share_of_new_messages else ["-c"]

    def _launch(self, arguments, how, delay):
        files = {"output": str(self.folder / "out"), "errors": str(self.folder / "err")}
        request = {
            "arguments": ["--json", *arguments],
            "folder": str(self.repo),
            "variables": self.variables,
        }
        print(json.dumps(request | files), file=self.launcher.stdin)
        pid, deadline = int(self.launcher.stdout.readline()), time.monotonic() + delay
        while time.monotonic() < deadline and _state(pid) != "Z":
            time.sleep(0.002)
        for victim in [pid, *(_descendants(pid) if "commands" in how else [])]:
            with suppress(ProcessLookupError):
                os.kill(victim, signal.Signals["SIG" + how.partition(",")[0]])
        print(file=self.launcher.stdin)
        return int(self.launcher.stdout.readline())

    def check(self, counts):
        assert not self.server.problems
        assert not self.changed_results
        text = "".join(path.read_text() for path in self.repo.glob("*ed*") if path.name[0] != ".")
        effects = Counter(map(int, re.findall(r"number-(\d+)", text)))
        assert max(effects.values()) == 1, f"repeated: {effects.most_common(3)}"
        for call_id, result in self.results.items():
            has_happened = int(call_id.removeprefix("call")) in effects
            if result.startswith(("Changed", "The change was made")) or result.endswith("[exit 0]"):
                assert has_happened, result
            elif result.startswith(("Not run", "Interrupted before")):
                assert not has_happened, result
                counts["not run"] += 1
            else:
                assert "outcome unknown" in result or "stopped before it finished" in result, result
                counts["outcome unknown"] += "unknown" in result
        counts["effects"] += len(effects)
        counts["requests"] += len(self.server.requests)
        counts["summaries"] += sum(not request.tools for request in self.server.requests)


class _TeamRun(_Run):
    """Three workers at once, each with its own hundred numbers."""

    options = ("--workflow", "team")
    share_of_new_messages = 0  # one would drop the workers, and the model would start others

    def _respond(self, request):
        if worker := re.search(r"Work from (\d+)", request.messages[1]["content"]):
            return super()._respond(request, int(worker[1]), _CALLS // 3)
        if "tasks" not in request.tools:
            return super()._respond(request)
        if request.results:
            assert all(result.startswith("Finished.") for result in request.results), (
                request.results
            )
            return say("Finished.")
        return together(*(call("task", prompt=f"Work from {first}") for first in (0, 100, 200)))


def _call(number):
    if number % 4 == 0:
        arguments = {
            "path": f"edited{number // 100}",
            "old_string": "END",
            "new_string": f"number-{number}\nEND",
        }
        return ScriptedCall("edit", arguments, f"call{number}")
    command = f"sleep 0.01; echo number-{number} >> appended; sleep 0.01; {_FILLER}"
    return ScriptedCall("bash", {"command": command}, f"call{number}")


def _state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def _descendants(pid):
    children = []
    with suppress(OSError):
        for listed in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listed.read_text().split())
    return [each for child in children for each in (child, *_descendants(child))]
