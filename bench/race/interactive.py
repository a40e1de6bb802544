"""Interactive launch in tmux: until typed text shows, and until it reaches the model."""

from __future__ import annotations

import os
import subprocess
import termios
import time
from collections.abc import Callable
from statistics import median
from typing import Self

import sandbox
from peers import Peer
from trial import Trial, TrialError, trial
from wire import Json
from workloads import Options

MARK = "zq"
PATIENCE = 60  # seconds


class Screen:
    """The peer, launched in a tmux server of its own. Use `with`, which ends both."""

    def __init__(self, t: Trial, arguments: str) -> None:
        self._trial, self._env = t, t.box.env(t.env)
        self._socket = str(t.box.root / f"tmux{time.monotonic_ns()}")
        t.model.requests.clear()
        self.started = time.monotonic()
        options = ["-dP", "-F#{pane_tty}", "-x120", "-y40"]
        self.tty = self._tmux("new-session", *options, "env", *t.peer.argv(arguments)).strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc: object) -> None:
        sandbox.end_descendants()

    def _tmux(self, *words: str) -> str:
        argv, repo = ["tmux", "-S", self._socket, "-f", os.devnull, *words], self._trial.box.repo
        return subprocess.run(argv, env=self._env, cwd=repo, capture_output=True, text=True).stdout

    def text(self) -> str:
        return self._tmux("capture-pane", "-p").strip()

    def wait(self, done: Callable[[], bool], keys: str | None = None) -> float:
        """Seconds from launch until `done()`. `keys` are repeated: early ones may be dropped."""
        last = 0.0
        while not done():
            if time.monotonic() - self.started > PATIENCE:
                raise TrialError("stuck at:\n" + self.text())
            if keys and time.monotonic() - last > 0.25:
                self._tmux("send-keys", keys)
                last = time.monotonic()
            time.sleep(0.025)
        return time.monotonic() - self.started


def interactive(peer: Peer, options: Options) -> Json:
    if peer.interactive is None:
        return {}
    with trial(peer, options.timeout) as t:
        t.script([])
        runs = [_launch(t, peer.interactive) for _ in range(options.repeats + 1)][1:]
    typed, sent, rss = map(median, zip(*runs, strict=True))
    return {"g typing shows, s": typed, "g first request, s": sent, "g RSS then, MB": rss / 1e6}


def _launch(t: Trial, arguments: str) -> tuple[float, float, int]:
    with Screen(t, arguments) as screen:
        screen.wait(lambda: not _echoes(screen.tty))  # until then the terminal itself shows keys
        typed = screen.wait(lambda: MARK in screen.text(), MARK)
        time.sleep(0.2)  # an Enter straight after other keys is taken for part of a paste
        screen.wait(lambda: bool(t.main_requests()), "Enter")
        rss = sum(map(sandbox.rss, sandbox.descendants()))
        return typed, t.main_requests()[0].arrived - screen.started, rss


def _echoes(tty: str) -> bool:
    try:
        fd = os.open(tty, os.O_RDONLY | os.O_NOCTTY)
    except OSError as error:
        raise TrialError("it exited at once") from error
    try:
        return bool(termios.tcgetattr(fd)[3] & termios.ECHO)
    finally:
        os.close(fd)
