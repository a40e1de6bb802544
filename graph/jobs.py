"""A session's background jobs: `session.jobs`."""

import asyncio
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

from ..context.budget import USUAL_OUTPUT_BYTES
from ..core.errors import UsageError
from ..core.events import Emit, ToolEnded, ToolOutput, ToolStarted
from ..core.messages import Said
from ..core.text import storable, without_terminal_codes
from ..nodes.services import Services
from ..tools.reporting import how_it_ended, new_output, report, state_of
from ..workspace.job import Job
from ..workspace.shell import Placement

_TAIL_BYTES = 4000


@dataclass(frozen=True)
class JobInfo:
    id: str
    command: str
    state: str  # "running", or how it ended
    log: Path


class Jobs:
    def __init__(self, services: Services) -> None:
        self._services = services

    def all(self) -> list[JobInfo]:
        jobs = [(self._job(name), command) for name, command in self._services.record.jobs.items()]
        return [JobInfo(job.name, command, state_of(job), job.log) for job, command in jobs]

    def running(self) -> list[JobInfo]:
        return [job for job in self.all() if job.state == "running"]

    def tail(self, job_id: str) -> str:
        job = self._job(job_id)
        data, _ = job.read(max(job.size() - _TAIL_BYTES, 0), _TAIL_BYTES)
        return without_terminal_codes(data.decode(errors="replace")).rstrip()

    async def run(self, command: str, show: Emit, *, is_shared: bool) -> None:
        """The user's own command: unasked, outside any jail, and with no time limit."""
        services, name = self._services, f"{self._services.record.id}-{secrets.token_hex(3)}"
        show(ToolStarted(name, "bash", command))
        started, shell = time.monotonic(), services.shell
        job = await shell.start(
            name, command, services.places.start, Placement(), seconds=None, background=False
        )
        try:
            await shell.wait(job, lambda text: show(ToolOutput(name, without_terminal_codes(text))))
        finally:
            failure, status = how_it_ended(job.ending())
            text = report(await new_output(job, USUAL_OUTPUT_BYTES // 2), status)
            show(ToolEnded(name, "bash", command, text, time.monotonic() - started, failure))
        if is_shared:
            note = storable(f"[The user ran: {command}]\n{text}")
            services.interjections.append(Said(note, by="piton"))

    async def stop(self, job_id: str) -> None:
        await self._services.shell.stop(self._job(job_id))

    async def stop_all(self) -> None:
        await asyncio.gather(*(self.stop(job.id) for job in self.running()))

    def _job(self, job_id: str) -> Job:
        if job_id not in self._services.record.jobs:
            raise UsageError(f"There is no job {job_id!r}. /bg lists them.")
        return self._services.shell.job(job_id)
