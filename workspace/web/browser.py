"""One session of the `agent-browser` program, whose daemon holds a browser between actions."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, run

from ...core.errors import ToolError
from ...core.messages import Image
from ...core.text import without_terminal_codes
from ..images import image_at

_ACTION_SECONDS = 60
_CLOSING_SECONDS = 5
_IDLE_SECONDS = 3600  # the daemon then ends itself, in case Piton was killed
_INHERITED = set(
    "PATH HOME USER LANG TZ DISPLAY WAYLAND_DISPLAY XAUTHORITY "
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY".split()
)
_INHERITED_PREFIXES = ("AGENT_BROWSER_", "LC_", "XDG_")
_MISSING = (
    "agent-browser is not installed. Ask the user to run: "
    "npm install -g agent-browser && agent-browser install"
)


class Browser:
    def __init__(self, environment: Mapping[str, str], directory: Path) -> None:
        if (program := shutil.which("agent-browser", path=environment.get("PATH"))) is None:
            raise ToolError(_MISSING)
        self._program, self._directory = program, directory
        # Not in the session's folder, since the path of a socket must be short.
        self._folder = Path(tempfile.mkdtemp(prefix="piton-"))
        self._screenshots = self._folder / "screenshots"
        self._screenshots.mkdir()
        inherited = {
            name: value
            for name, value in environment.items()
            if name.upper() in _INHERITED or name.startswith(_INHERITED_PREFIXES)
        }
        self._environment = inherited | {
            "TMPDIR": str(self._folder),  # so that a killed browser's profile is removed too
            "AGENT_BROWSER_SESSION": "piton",
            "AGENT_BROWSER_SOCKET_DIR": str(self._folder),
            "AGENT_BROWSER_SCREENSHOT_DIR": str(self._screenshots),
            "AGENT_BROWSER_IDLE_TIMEOUT_MS": str(_IDLE_SECONDS * 1000),
            "AGENT_BROWSER_CONFIG": inherited.get("AGENT_BROWSER_CONFIG") or self._settings_file(),
        }

    async def act(self, words: list[str]) -> tuple[bool, str]:
        """Whether it succeeded, and what it printed."""
        try:
            return await self._run(words, _ACTION_SECONDS)
        except TimeoutError:
            self._end_daemon()  # it would hold up every later action
            raise ToolError(
                f"No answer in {_ACTION_SECONDS} s, so the browser was closed. Open the page anew.",
                "timeout",
            ) from None

    def take_screenshots(self) -> tuple[Image, ...]:
        """Those made since this was last called."""
        paths = sorted(self._screenshots.iterdir())
        try:
            return tuple(image_at(path, path.name) for path in paths)
        except ValueError as error:
            raise ToolError(f"{error} Take a screenshot of less of the page.") from None
        finally:
            for path in paths:
                path.unlink()

    async def close(self) -> None:
        try:
            if self._daemon() is not None:
                await self._run(["close"], _CLOSING_SECONDS)
        except OSError:  # TimeoutError is one
            self._end_daemon()
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    async def _run(self, words: list[str], seconds: float) -> tuple[bool, str]:
        process = await asyncio.create_subprocess_exec(
            self._program,
            *words,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=self._directory,
            env=self._environment,
            start_new_session=True,
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(), seconds)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # the program is a launcher, with a child
            await process.wait()
            raise
        text = without_terminal_codes(output.decode(errors="replace"))
        return process.returncode == 0, text.replace(f"saved to {self._screenshots}/", "").strip()

    def _settings_file(self) -> str:
        """One is always named: else it obeys the project's, which can name a program to run."""
        users = Path.home() / ".agent-browser" / "config.json"
        empty = self._folder / "config.json"
        empty.write_text("{}")
        return str(users if users.is_file() else empty)

    def _daemon(self) -> int | None:
        with suppress(OSError, ValueError):
            return int((self._folder / "piton.pid").read_text())
        return None

    def _end_daemon(self) -> None:
        """While busy it ignores SIGTERM, and the browser outlives it in a group of its own."""
        if (daemon := self._daemon()) is None:
            return
        for group in (*_children_of(daemon), daemon):
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        for leftover in self._folder.glob("piton.*"):
            leftover.unlink()


def _children_of(pid: int) -> list[int]:
    with suppress(FileNotFoundError):
        return list(map(int, run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()))
    return []
