"""Starting commands through the session's supervisor, and waiting for them."""

import asyncio
import codecs
import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from ..core.errors import ToolError
from ..core.text import one_line
from ..storage.folder import SessionFolder, open_private
from .job import Ending, Job

LARGEST_OUTPUT = 128_000_000
LARGEST_BACKGROUND_LOG = 8_000_000
_POLL_SECONDS = 0.05
_STREAMED_BYTES = 16_000  # in each poll; a screen cannot use more
_SUPERVISOR = Path(__file__).with_name("supervisor.py")

# Nobody can answer a pager, an editor or a password prompt.
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # accepts a prepared message, as in a merge, and aborts on an empty one
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
}


class Shell:
    def __init__(self, folder: SessionFolder, hidden_variables: Collection[str]) -> None:
        self._folder = folder
        inherited = {k: v for k, v in os.environ.items() if k not in hidden_variables}
        self._environment = inherited | _UNATTENDED
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._news = asyncio.Event()

    def job(self, name: str) -> Job:
        return Job(self._folder.jobs, name)

    async def start(
        self, name: str, command: str, directory: Path, seconds: float | None, *, background: bool
    ) -> Job:
        request = {
            "name": name,
            "command": command,
            "directory": str(directory),
            "seconds": seconds,
            "background": background,
            "largest_output": LARGEST_OUTPUT,
            "largest_log": LARGEST_BACKGROUND_LOG,
        }
        supervisor, job = self._running_supervisor(), self.job(name)
        assert supervisor.stdin
        with suppress(BrokenPipeError):
            supervisor.stdin.write(json.dumps(request).encode() + b"\n")
            supervisor.stdin.flush()
        try:
            while not job.has_started():
                if supervisor.poll() is not None:
                    said = (self._folder.path / "supervisor.log").read_text(errors="replace")
                    raise ToolError(f"Commands cannot be started: {one_line(said[-400:], 400)}")
                await self._next_news()
        except asyncio.CancelledError:
            job.forestall()
            await self.stop(job)
            raise
        return job

    async def wait(self, job: Job, on_output: Callable[[str], None]) -> Ending | None:
        """Until the command ends; None if it died unrecorded. Cancelling this stops the command."""
        position, decoder = 0, codecs.getincrementaldecoder("utf-8")("replace")
        try:
            while True:
                was_alive, ending = job.is_alive(), job.ending()
                data, position = job.read(
                    max(position, job.size() - _STREAMED_BYTES), _STREAMED_BYTES
                )
                if data:
                    on_output(decoder.decode(data))
                if ending or not was_alive:
                    return ending
                await self._next_news()
        except asyncio.CancelledError:
            await self.stop(job)
            raise

    async def stop(self, job: Job) -> None:
        job.ask_to_stop()
        while job.is_alive():
            await self._next_news()

    def close(self) -> None:
        """The supervisor leaves by itself when its last job has ended."""
        if supervisor := self._supervisor:
            assert supervisor.stdin and supervisor.stdout
            self._supervisor = None
            asyncio.get_running_loop().remove_reader(supervisor.stdout)
            supervisor.stdout.close()
            with suppress(BrokenPipeError):
                supervisor.stdin.close()

    def _running_supervisor(self) -> subprocess.Popen[bytes]:
        if self._supervisor is None or self._supervisor.poll() is not None:
            self.close()
            with open_private(self._folder.path / "supervisor.log", "w") as complaints:
                self._supervisor = subprocess.Popen(
                    [sys.executable, "-I", "-S", _SUPERVISOR, self._folder.jobs],
                    cwd="/",
                    env=self._environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    start_new_session=True,  # out of reach of Ctrl-C, and of a kill of our group
                )
            assert self._supervisor.stdout
            descriptor = self._supervisor.stdout.fileno()
            asyncio.get_running_loop().add_reader(descriptor, self._hear, descriptor)
        return self._supervisor

    def _hear(self, descriptor: int) -> None:
        if not os.read(descriptor, 4096):
            asyncio.get_running_loop().remove_reader(descriptor)
        self._news.set()

    async def _next_news(self) -> None:
        """Our own supervisor wakes us at once. The jobs of an earlier one are polled."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self._news.wait()
        self._news.clear()
