"""Runs a session's commands, and holds them to their limits even after Piton has been killed.

Piton starts it as a detached script, so it uses the standard library alone. It reads one JSON
request a line on stdin, and prints a job's name on stdout whenever that job's files change state.
It leaves once stdin is closed and its last job has ended. In the folder given as its argument:

    NAME.log     the output. A background job's loses its older half when full, and then starts
                 with a line that says how many bytes are gone.
    NAME.status  locked while any process of the job lives; JSON once the command itself has ended.
    NAME.stop    created by anyone who wants the job stopped.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

GRACE_SECONDS = 3  # between TERM and KILL
_TICK_SECONDS = 0.05
_PR_SET_CHILD_SUBREAPER = 36
_MARK = "PITON_JOB"

_starting = threading.Lock()
_leaders: set[int] = set()  # reaped by their own jobs, which need their exit status


class Job:
    def __init__(self, folder: str, request: dict[str, Any]) -> None:
        self.request = request
        self.name = request["name"]
        self.stem = os.path.join(folder, self.name)
        self.status = self.log = self.output = self.cwd = -1  # descriptors, once they are open
        self.output_is_open = True
        self.size = self.dropped = 0
        self.in_background = request["background"]
        self.deadline = request["seconds"] and time.monotonic() + request["seconds"]
        self.ended_by: str | None = None
        self.kill_at: float | None = None
        self.asked_to_end: set[int] = set()

    def run(self) -> None:
        try:
            self.claim()
            try:
                self.start()
            except (OSError, ValueError) as error:
                if os.path.isdir(self.request["directory"]):
                    self.keep(f"Could not start the command: {error}\n".encode())
                else:
                    self.ended_by = "directory"
                self.report({"exit": 126, "ended_by": self.ended_by})
            else:
                if self.in_background:
                    self.announce()
                self.watch()
        finally:
            for descriptor in (self.log, self.output, self.cwd, self.status):
                if descriptor >= 0:
                    os.close(descriptor)
            self.announce()

    def claim(self) -> None:
        """The status file is locked before it has its name, and only one process can name it."""
        self.status = os.open(f"{self.stem}.new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(self.status, fcntl.LOCK_EX)
        self.log = os.open(f"{self.stem}.log", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            os.link(f"{self.stem}.new", f"{self.stem}.status")
        finally:
            os.unlink(f"{self.stem}.new")

    def start(self) -> None:
        self.output, output_end = os.pipe()
        self.cwd, cwd_end = os.pipe()  # on which bash, as it ends, says which folder it is in
        prelude, prelude_end = os.pipe()
        cwd_end, prelude = _moved_up(cwd_end), _moved_up(prelude)
        os.set_blocking(self.output, False)
        os.set_blocking(self.cwd, False)
        # Read by bash as it starts, so that the command itself is passed as it was written.
        os.write(prelude_end, b"unset BASH_ENV; trap '{ pwd -P >&%d; } 2>/dev/null' EXIT" % cwd_end)
        os.close(prelude_end)
        own = {"BASH_ENV": f"/dev/fd/{prelude}", _MARK: self.name}
        try:
            with _starting:
                self.process = subprocess.Popen(
                    ["bash", "-c", self.request["command"]],
                    cwd=self.request["directory"],
                    env={**os.environ, **self.request["variables"], **own},
                    stdin=subprocess.DEVNULL,
                    stdout=output_end,
                    stderr=output_end,
                    pass_fds=[cwd_end, prelude],
                    start_new_session=True,  # so it has no terminal to wait on
                )
                _leaders.add(self.process.pid)
        finally:
            for descriptor in (output_end, cwd_end, prelude):
                os.close(descriptor)

    def watch(self) -> None:
        while self.process.poll() is None or (self.ended_by and self.survivors()):
            self.tick()
        _leaders.discard(self.process.pid)
        self.drain()
        status: dict[str, Any] = {"exit": self.process.returncode, "ended_by": self.ended_by}
        with suppress(BlockingIOError):
            status["directory"] = os.fsdecode(os.read(self.cwd, 8192)).removesuffix("\n") or None
        status["left_running"] = [_describe(pid) for pid in self.survivors()]
        self.report(status)
        if status["left_running"]:  # they carry on as a background job
            self.in_background, self.deadline = True, None
            self.announce()
            while self.survivors():
                self.tick()
            self.drain()

    def tick(self) -> None:
        """Wait a moment, keeping any output, and end the job if there is a reason to."""
        if not self.output_is_open:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_TICK_SECONDS)
                if self.process.pid not in _leaders:  # it ended earlier, so that did not wait
                    time.sleep(_TICK_SECONDS)
        elif select.select([self.output], [], [], _TICK_SECONDS)[0]:
            self.drain()
        self.ended_by = self.ended_by or self.reason_to_end()
        if self.ended_by:
            self.end()

    def reason_to_end(self) -> str | None:
        if os.path.lexists(f"{self.stem}.stop"):
            return "stop"
        if self.deadline and time.monotonic() > self.deadline:
            return "time"
        if self.is_full():
            return "size"
        return None

    def is_full(self) -> bool:
        return not self.in_background and self.size >= self.request["largest_output"]

    def end(self) -> None:
        self.kill_at = self.kill_at or time.monotonic() + GRACE_SECONDS
        is_late = time.monotonic() > self.kill_at
        group = self.process.pid
        strays = [pid for pid in self.survivors() if pid > 0 and _group_of(pid) != group]
        for target in (-group, *strays):
            if is_late or target not in self.asked_to_end:
                self.asked_to_end.add(target)
                with suppress(OSError):
                    os.kill(target, signal.SIGKILL if is_late else signal.SIGTERM)

    def survivors(self) -> list[int]:
        """The pids of the job's orphans, even under `setsid`. Where the system does not hand us
        orphans, its process group if that still lives, as the negative number that `kill` takes."""
        group = self.process.pid
        mark = f"{_MARK}={self.name}".encode()
        orphans = [
            pid
            for pid in _living_orphans()
            if _group_of(pid) == group or mark in _proc(pid, "environ").split(b"\0")
        ]
        with suppress(OSError):
            os.killpg(group, 0)
            return orphans or [-group]
        return orphans

    def drain(self) -> None:
        with suppress(BlockingIOError):
            for _ in range(16):  # a pipe's worth at most, so that the limits are looked at
                data = os.read(self.output, 1 << 16)
                if not data:
                    self.output_is_open = False
                    return
                self.keep(data)

    def keep(self, data: bytes) -> None:
        if self.is_full():
            return
        try:
            self.size += os.write(self.log, data)
            if self.in_background and self.size > self.request["largest_log"]:
                self.drop_older_half()
        except OSError:
            self.ended_by = self.ended_by or "disk"

    def drop_older_half(self) -> None:
        half = self.request["largest_log"] // 2
        newest = os.pread(self.log, half, os.lseek(self.log, 0, os.SEEK_END) - half)
        self.dropped = self.dropped + self.size - half
        self.size = half
        shorter = os.open(f"{self.stem}.new", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        os.close(self.log)
        self.log = shorter
        os.write(shorter, b"[%d earlier bytes dropped]\n%s" % (self.dropped, newest))
        os.replace(f"{self.stem}.new", f"{self.stem}.log")

    def report(self, status: dict[str, Any]) -> None:
        os.write(self.status, json.dumps(status).encode() + b"\n")

    def announce(self) -> None:
        with suppress(OSError):  # Piton may be gone
            os.write(sys.stdout.fileno(), f"{self.name}\n".encode())


def _moved_up(descriptor: int) -> int:
    """Above the numbers that scripts use for their own files."""
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 100)
    os.close(descriptor)
    return moved


def _living_orphans() -> list[int]:
    children: list[int] = []
    with _starting, suppress(OSError):
        for thread in os.listdir("/proc/self/task"):
            children += map(int, _proc("self", f"task/{thread}/children").split())
        children = [pid for pid in children if pid not in _leaders and not _reaped(pid)]
    return children


def _reaped(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == pid
    except ChildProcessError:
        return True


def _group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def _describe(pid: int) -> str:
    command = _proc(pid, "cmdline").replace(b"\0", b" ").decode(errors="replace").strip()
    return command[:100] or "a child process"


def _proc(pid: int | str, name: str) -> bytes:
    with suppress(OSError), open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()
    return b""


def main(folder: str) -> None:
    if sys.platform == "linux":  # orphans become our children, so that they can be found
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A command's `pkill python` must not leave the others unwatched. Unlike ignoring the signal,
    # a handler is not passed on to them.
    signal.signal(signal.SIGTERM, lambda *_: None)
    for line in sys.stdin:
        if line.endswith("\n"):  # or Piton died while it wrote
            threading.Thread(target=Job(folder, json.loads(line)).run).start()


if __name__ == "__main__":
    main(sys.argv[1])
