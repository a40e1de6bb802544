"""Starting commands, on the machine or in the jail, and waiting for them."""

import asyncio
import codecs
import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import ToolError
from ..storage.folder import SessionFolder
from .jail import Jail
from .jail.jail import SUPERVISOR, without_credentials
from .jail.layout import Layout, Mount, identity_of
from .job import Ending, Job
from .launcher import Launcher
from .repository import CAREFUL_GIT
from .survey import Survey

LARGEST_OUTPUT = 128_000_000
LARGEST_BACKGROUND_LOG = 8_000_000
_POLL_SECONDS = 0.05
_STREAMED_BYTES = 16_000  # in each poll; a screen cannot use more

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


@dataclass(frozen=True)
class Placement:
    jailed: bool = False
    only_reads: bool = False


class Shell:
    """One supervisor serves all commands in a place, so that those in a jail share its loopback."""

    def __init__(self, folder: SessionFolder) -> None:
        self.jail: Jail | None = None
        self.environment: dict[str, str] = {}
        self._folder = folder
        self._layout: Layout | None = None  # of the last jail that was used
        self._launchers: dict[str, tuple[Launcher, object]] = {}  # each with what it was built from
        self._jobs: dict[str, Job] = {}
        self._spent: list[Job] = []
        self._news = asyncio.Event()

    def configure(
        self, jail: Jail | None, survey: Survey, hidden_variables: Collection[str]
    ) -> None:
        if jail:
            self._layout = jail.layout
        self.jail, self._survey = jail, survey
        hidden = {*hidden_variables, "CDPATH"}  # which would send `cd` where the policy cannot see
        self.environment = {k: v for k, v in os.environ.items() if k not in hidden} | _UNATTENDED

    def job(self, name: str) -> Job:
        return self._jobs.setdefault(name, Job(self._folder.jobs, name))

    def release(self, job: Job) -> None:
        """Its files go when the next command starts, by which time its result is stored."""
        self._spent.append(self._jobs.pop(job.name))

    async def start(
        self,
        name: str,
        command: str,
        directory: Path,
        placement: Placement,
        *,
        seconds: float | None,
        background: bool,
    ) -> Job:
        while self._spent:
            self._spent.pop().discard()
        job = self.job(name)
        launcher = await self._launcher_for(placement, job)
        launcher.send(
            {
                "name": name,
                "command": command,
                "directory": str(directory),
                "variables": CAREFUL_GIT if placement.only_reads else {},
                "seconds": seconds,
                "background": background,
                "largest_output": LARGEST_OUTPUT,
                "largest_log": LARGEST_BACKGROUND_LOG,
            }
        )
        try:
            while not job.has_started():
                if launcher.has_died:
                    raise ToolError(f"Commands cannot be started: {launcher.last_words()}")
                await self.next_news()
        except asyncio.CancelledError:
            job.forestall()
            await self.stop(job)
            raise
        return job

    async def wait(self, job: Job, on_output: Callable[[str], None]) -> Ending | None:
        """Until the command ends; None if it died unrecorded. Cancelling this stops the command."""
        position = 0
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        try:
            while True:
                was_alive = job.is_alive()
                ending = job.ending()
                start = max(position, job.size() - _STREAMED_BYTES)
                data, position = job.read(start, _STREAMED_BYTES)
                if data:
                    on_output(decoder.decode(data))
                if ending or not was_alive:
                    return ending
                await self.next_news()
        except asyncio.CancelledError:
            await self.stop(job)
            raise

    async def stop(self, job: Job) -> None:
        job.ask_to_stop()
        while job.is_alive():
            await self.next_news()

    def close(self) -> None:
        if self._layout and not any(map(Job.is_alive, self._jobs.values())):
            self._layout.tidy()
        while self._launchers:
            _, (launcher, _) = self._launchers.popitem()
            launcher.dismiss()

    async def _launcher_for(self, placement: Placement, job: Job) -> Launcher:
        place, mounts = "host", []
        if placement.jailed:
            assert self.jail
            place = "reading-jail" if placement.only_reads else "jail"
            findings = await asyncio.to_thread(self._survey.look)
            mounts = self.jail.layout.mounts(findings, writable=not placement.only_reads)
        launcher, built_from = self._launchers.get(place, (None, None))
        wanted = identity_of(mounts)
        if launcher is None or launcher.has_died or built_from != wanted:
            if launcher:
                launcher.dismiss()
                job.is_in_new_jail = place == "jail" and any(map(Job.is_alive, self._jobs.values()))
            launcher = self._launch(place, mounts)
            self._launchers[place] = launcher, wanted
        return launcher

    def _launch(self, place: str, mounts: list[Mount]) -> Launcher:
        python = [sys.executable]
        environment = self.environment
        if self.jail and place != "host":
            python = [*self.jail.command(mounts, _UNATTENDED), self.jail.python]
            environment = without_credentials(environment)
        command = [*python, "-I", "-S", str(SUPERVISOR), str(self._folder.jobs)]
        return Launcher(command, environment, self._folder.path / f"{place}.log", self._news.set)

    async def next_news(self) -> None:
        """Our own supervisor wakes us at once. The jobs of an earlier one are polled."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self._news.wait()
        self._news.clear()
