"""The installed command on a real terminal, in a tmux server of its own."""

import os
import shlex
import subprocess
import tempfile

from piton.app.cli.common import command_help

from .machine import PITON, needs, wait_until

_COMMANDS = [(name,) for name in command_help()]


class Terminal:
    def __init__(self, *arguments, columns=100, rows=40, full_screen=False):
        needs("tmux")
        self._folder = tempfile.TemporaryDirectory(prefix="tmux")  # a socket's path must be short
        arguments += () if full_screen or arguments[:1] in _COMMANDS else ("--no-tui",)
        command = f"{shlex.join([PITON, *arguments])}; echo exit code $?; exec cat"
        size = ["-x", str(columns), "-y", str(rows)]
        self._tmux("new-session", "-d", *size, "sh", "-c", f"trap : INT QUIT; {command}")

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-S", f"{self._folder.name}/s", "-f", os.devnull, *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    def text(self, *, styled=False):
        """With the scrollback, and with wrapped lines joined."""
        return self._tmux("capture-pane", "-pJ", "-S", "-", *(["-e"] if styled else [])).rstrip()

    def sees(self, text, times=1):
        wait_until(lambda: self.text().count(text) >= times, explain=self.text)

    def ends_with(self, text):
        wait_until(lambda: self.text().endswith(text), explain=self.text)

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", line)
        self.press("Enter")

    def send(self, line):
        """Type at the prompt, once it is there."""
        self.ends_with("\n>")
        self.type(line)
        self.sees(line)

    def close(self):
        self._tmux("kill-server")
        self._folder.cleanup()
