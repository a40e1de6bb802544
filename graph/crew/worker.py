"""What sees one delegating call through, whether to a task or to a member of a team."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NamedTuple

from ...core.briefs import Attempt, agent_started_by
from ...core.errors import PitonError, UsageError
from ...core.events import Done, Question
from ...core.messages import Result, Usage
from ...nodes.services import Services
from ..session import Session
from .driving import Driver
from .roster import Roster

MOST_ATTEMPTS = 3
_MOST_FILES_NAMED = 30


class Opened(NamedTuple):
    """One attempt's sub-agent."""

    session: Session
    services: Services
    attempt: Attempt
    driver: Driver


class Worker(ABC):
    """After `run` it has a `report`, or else it waits: for its `questions`, or for a resume."""

    def __init__(
        self,
        roster: Roster,
        parent: Services,
        call: str,
        first: Attempt,
        slots: asyncio.Semaphore,  # for the sub-agents that may run at once
        earlier: list["Worker"],  # whose scopes overlap its own
    ) -> None:
        self.id, self.brief = agent_started_by(call), first.brief
        self.report: Result | None = None
        self.questions: list[Question] = []
        self.is_resting = False  # a member of a team with nothing to do
        self._roster, self._parent, self._call, self._first = roster, parent, call, first
        self._slots, self._earlier = slots, earlier

    async def run(self) -> None:
        try:
            await self._work()
        except UsageError as error:  # its role's model cannot be used, or its task not be claimed
            self.report, self.is_resting = Result(str(error), "failed"), True
            await self._parent.board.release(self._first.brief.board_id, self.id, "failed")

    @abstractmethod
    async def _work(self) -> None: ...

    def _must_wait(self, done: Done) -> bool:
        self.questions = list(done.pending)
        if done.error and done.error.kind in ("storage", "internal"):
            raise PitonError(done.error.message)
        pausing = self._roster.root.pausing
        if done.status == "paused" and not pausing.request:
            where = done.notices[-1].removeprefix("Paused ").removesuffix(".")
            pausing.request = f"since the agent {done.session} paused {where}"
        is_out_of_money = done.status == "limit" and self._parent.out_of_money
        return bool(done.status in ("needs_approval", "paused") or is_out_of_money)

    async def _reported(self, opened: Opened, text: str, remark: str | None = None) -> Result:
        opened.driver.tell("done")
        files = [change.path for change in opened.session.changes()]
        changed = f"changed {', '.join(files[:_MOST_FILES_NAMED])}" if files else ""
        facts = filter(None, [f"agent {opened.session.id}", changed, remark])
        records = [
            await self._parent.journal.index.get(self._id_of(n + 1)) for n in range(MOST_ATTEMPTS)
        ]
        usage = sum((record.usage for record in records if record), Usage())
        return Result(f"{text}\n[{'; '.join(facts)}]", usage=usage, is_lasting=len(text) < 4000)

    def _id_of(self, number: int) -> str:
        return self.id if number == 1 else f"{self.id}r{number}"

    @asynccontextmanager
    async def _opened(self, number: int) -> AsyncIterator[Opened]:
        roster, agent_id = self._roster, self._id_of(number)
        if_new = replace(self._first, number=number)
        session, services = await roster.open(self._parent, agent_id, if_new)
        attempt = services.record.attempt
        assert attempt
        roster.at_work[agent_id] = services
        try:
            yield Opened(session, services, attempt, Driver(roster, self._call, session, services))
        finally:
            del roster.at_work[agent_id]
            await session.close(keep_jobs=False if attempt.failure else None)


async def give_up(opened: Opened, done: Done) -> None:
    """Record why it failed, and its merit: todos done, files changed, then calls that worked."""
    await opened.session.debugger.settle()
    session, error = opened.session, done.error
    results = [m for m in await session.messages() if isinstance(m, Result)]
    opened.attempt.failure = f"{error.kind}: {error.message}" if error else "stopped: Cancelled."
    if calls := ", ".join(f"{r.tool} ({r.failure or 'ok'})" for r in results[-5:]):
        opened.attempt.failure += f" Its last calls: {calls}."
    todos_done = sum(todo["status"] == "done" for todo in await session.todos())
    opened.attempt.merit = todos_done, len(session.changes()), sum(not r.failure for r in results)
    await opened.services.journal.save()
